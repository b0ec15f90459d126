"""Long refits leave the lock free, and take in what was taught meanwhile."""

import time
from threading import Event, Thread

import pytest

from nbfilterd.common.domain import Label
from nbfilterd.common.parallel import in_this_process
from nbfilterd.engine.upkeep import removal
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.engine.upkeep.rebuild import check, is_outdated, rebuild
from nbfilterd.engine.upkeep.undo import erase_user, undo
from nbfilterd.store import settings
from tests.support import mail, models
from tests.support.daemon import Site

SPAM, HAM = Label.SPAM, Label.HAM


@pytest.fixture(autouse=True)
def _no_patience(monkeypatch):
    monkeypatch.setattr("nbfilterd.store.backends.LOCK_WAIT_SECONDS", 0.2)


def interrupted_by(*steps):
    """A mapper that takes one of these steps each time that a refit has many lessons to read."""
    waiting = list(steps)

    def mapper(work, items):
        items = list(items)
        if waiting and len(items) > 20:
            waiting.pop(0)()
        return in_this_process(work, items)

    mapper.waiting = waiting
    return mapper


def meddle(engine):
    """Every kind of change to lessons, by several users."""
    engine.learn(mail.unfamiliar(1), SPAM, "newcomer")
    engine.learn(mail.spam(1003), HAM)
    engine.forget(mail.ham(1039))
    since = time.time()
    engine.learn(mail.spam(1030).replace(b"\n\n", b"\nList-Id: other\n\n", 1), HAM)
    undo(engine, "", since)
    erase_user(engine, "bob")


@pytest.mark.parametrize(
    "job",
    [
        rebuild,
        lambda engine, mapper: undo(engine, "ada", 0, mapper=mapper),
        lambda engine, mapper: erase_user(engine, "ada", mapper),
        lambda engine, mapper: expire(engine, mapper=mapper),
    ],
    ids=["rebuild", "undo", "erase", "expire"],
)
def test_others_teach_during_a_refit_and_nothing_of_it_is_lost(any_site, job):
    any_site.configure("[store]\nmax_shared_lessons = 100")
    other = mail.train(any_site.engine(), count=52)
    for number, user in enumerate(("ada", "bob"), 5):
        other.learn(mail.unfamiliar(number), SPAM, user)
    seen = []
    mapper = interrupted_by(lambda: (meddle(other), seen.append(models.counts(other))))
    job(any_site.engine(), mapper)
    assert [models.counts(other)] == seen
    assert check(other) == []
    assert any_site.lessons("newcomer") == (1, 0)


def test_a_change_of_options_catches_up_in_rounds_and_switches_at_the_end(any_site, tmp_path, monkeypatch):
    monkeypatch.setattr("nbfilterd.engine.upkeep.rebuild._FEW_LESSONS", 10)
    other, fresh = mail.train(any_site.engine()), Site(tmp_path / "fresh", '[text]\nstemmer = "porter"').engine()
    any_site.configure('[text]\nstemmer = "porter"')

    def teach(engine):
        engine.learn_all(list(map(mail.unfamiliar, range(100, 130))), SPAM, "")

    def last_step():
        assert is_outdated(changed)
        other.forget(mail.unfamiliar(100))

    mapper = interrupted_by(lambda: teach(other), last_step)
    rebuild(changed := any_site.engine(), mapper)
    teach(mail.train(fresh))
    fresh.forget(mail.unfamiliar(100))
    assert mapper.waiting == []
    assert models.counts(other) == models.counts(fresh)
    assert check(changed) == []


def test_a_few_lessons_leave_a_large_model_by_subtraction(any_site, monkeypatch):
    monkeypatch.setattr(removal, "_REFIT_RATIO", 10)
    monkeypatch.setattr(removal, "refit", None)
    engine = mail.train(any_site.engine())
    before, since = models.counts(engine), time.time()
    engine.learn(mail.spam(1001), HAM)
    engine.learn(mail.unfamiliar(), SPAM)
    assert len(undo(engine, "", since)) == 2
    assert models.counts(engine) == before
    assert check(engine) == []


def test_a_command_rebuilds_another_releases_store_but_mail_does_not_wait_for_a_rebuild(site):
    engine = mail.train(site.engine())
    with engine.store.writing() as connection:
        settings.put(connection, settings.TOKENIZER, '{"version": 0}')
    is_begun, may_end = Event(), Event()

    def hold_the_turn():
        with engine.store.sole_turn():
            is_begun.set()
            may_end.wait(60)

    (other := Thread(target=hold_the_turn)).start()
    is_begun.wait()
    try:
        assert "X-Nbfilterd: unsure" in site.run("filter", input=mail.spam()).stdout
    finally:
        may_end.set()
        other.join()
    assert "X-Nbfilterd: spam" in site.run("filter", input=mail.spam()).stdout
