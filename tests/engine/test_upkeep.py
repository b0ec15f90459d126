import time
import unicodedata

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, update

from nbfilterd.common.domain import DAY, Label, Origin, Outcome, StoreUnavailable
from nbfilterd.config.site import Storage
from nbfilterd.engine.upkeep.expiry import expire, expired
from nbfilterd.engine.upkeep.rebuild import check, is_outdated, rebuild
from nbfilterd.engine.upkeep.undo import erase_user, undo
from nbfilterd.store import schema, settings, tables
from nbfilterd.store.lessons import Lesson
from tests.support import mail, models
from tests.support.senders import write

SPAM, HAM = Label.SPAM, Label.HAM


def test_undo_gives_back_the_very_model(engine):
    mail.train(engine, count=15)
    before, since = models.everything(engine), time.time()
    engine.learn(mail.spam(1001), HAM)
    engine.learn(mail.ham(1002), SPAM)
    engine.learn(mail.ham(1002), HAM)
    engine.learn(mail.unfamiliar(), SPAM)
    undone = undo(engine, "", since)
    assert sorted(each.restored is None for each in undone) == [False, False, True]
    assert models.everything(engine) == before


def test_folders_do_not_teach_an_undone_lesson_again(engine):
    engine.learn(mail.ham(), SPAM, "ada", Origin.TRAINED)
    undo(engine, "ada", 0)
    assert engine.learn(mail.ham(), SPAM, "ada", Origin.TRAINED) is Outcome.WITHDRAWN
    assert engine.learn(mail.ham(), HAM, "ada", Origin.TRAINED) is Outcome.LEARNED, "the right label is welcome"
    assert engine.learn(mail.ham(), SPAM, "ada") is Outcome.RELABELLED


def test_undo_and_erasure_reach_what_a_trusted_user_taught_everyone(any_site):
    any_site.configure('[users]\ntrusted = ["ada"]')
    engine = mail.train(any_site.engine(), count=12)
    before = models.everything(engine)
    for take_back in (lambda: undo(engine, "ada", 0), lambda: erase_user(engine, "ada")):
        engine.learn(mail.unfamiliar(), SPAM, "ada")
        assert models.everything(engine) != before
        take_back()
        assert models.everything(engine) == before


def test_erasing_a_user_leaves_no_row_of_theirs(engine):
    for user in ("ada", "bob"):
        engine.learn(b"X-Nbfilterd: ham; score=0.0; robinson=0.0; reason=score\n" + mail.spam(), SPAM, user)
        engine.learn(mail.spam(), HAM, user)
        write(engine, user, "", "<a@example.test>")
    assert erase_user(engine, "ada") == 1
    with engine.store.reading() as connection:
        users = [set(connection.execute(select(t.c.user)).scalars()) for t in tables.lasting() if "user" in t.c]
    assert [found for found in users if found] == [{"bob"}] * 6
    assert models.counts(engine, "ada")[:2] == (0, 0)


def lessons_aged(days, label, origin=Origin.TRAINED):
    return [Lesson("", f"{label}{origin}{age}".encode(), label, origin, -age * DAY) for age in days]


def days_ago(days):
    return -days * DAY


def test_age_spares_the_newest_500_of_each_class_and_corrections_last_longer():
    spam, ham = lessons_aged(range(1000, 1510), SPAM), lessons_aged(range(3000, 3400), HAM)
    corrections = lessons_aged([1600, 2000], SPAM, Origin.CORRECTION)
    gone = expired([*spam, *corrections, *ham], 10_000, Storage(), days_ago)
    assert set(gone) == {*spam[500:], corrections[1]}


def test_number_takes_the_oldest_and_corrections_last():
    spam, ham = lessons_aged(range(100), SPAM), lessons_aged(range(200, 220), HAM)
    corrections = lessons_aged(range(300, 310), SPAM, Origin.CORRECTION)
    assert set(expired([*spam, *ham, *corrections], 100, Storage(), days_ago)) == set(spam[70:])


def test_expired_lessons_stay_gone_and_bookkeeping_is_bounded(engine):
    mail.train(engine, count=52)
    engine.config = replace(engine.config, store=replace(engine.config.store, max_shared_lessons=100, max_placements=5))
    for number in range(8):
        write(engine, "ada", "", f"<{number}@example.test>")
    assert expire(engine, routine=True) == {}, "not yet worth a refit"
    assert expire(engine) == {"": 4}
    assert engine.learn(mail.spam(1000), SPAM, origin=Origin.TRAINED) is Outcome.WITHDRAWN
    assert check(engine) == []

    def remembered():
        with engine.store.reading() as connection:
            return connection.execute(select(func.count()).select_from(schema.sent)).scalar()

    assert remembered() == 8, "today's records always stay"
    with engine.store.writing() as connection:
        connection.execute(update(schema.sent).values(seen_at=schema.sent.c.seen_at - 2 * DAY))
    expire(engine)
    assert remembered() == 5
    expire(engine, now=time.time() + 2000 * DAY)
    assert remembered() == 0


def test_rebuilding_an_unchanged_store_gives_the_same_models(any_site):
    any_site.configure("[users]\nshare = false")
    engine = mail.train(any_site.engine())
    engine.learn(mail.spam(1), HAM, "ada")
    engine.learn(mail.unfamiliar(), SPAM, "ada")
    before = [models.everything(engine, user) for user in ("", "ada")]
    assert rebuild(engine) == {"": 80, "ada": 2}
    assert [models.everything(engine, user) for user in ("", "ada")] == before


def test_every_process_follows_the_stores_text_options_until_a_rebuild(any_site):
    running = mail.train(any_site.engine())
    prepared, before = running.prepare(mail.unfamiliar()), models.counts(running)
    any_site.configure('[text]\nstemmer = "porter"')
    changed = any_site.engine()
    assert is_outdated(changed)
    assert changed.classify(mail.spam()) == running.classify(mail.spam())
    rebuild(changed)
    assert not is_outdated(changed)
    assert models.counts(running) == models.counts(changed) != before
    with running.teaching("") as session:
        session.learn(prepared, SPAM, Origin.CORRECTION)  # tokenized before the switch
    assert check(changed) == []


def test_a_store_from_another_tokenizer_is_not_scored_until_it_is_rebuilt(any_site):
    old = mail.train(any_site.engine())
    with old.store.writing() as connection:
        settings.put(connection, settings.TOKENIZER, '{"version": 0, "long_gone": true}')
    engine = any_site.engine()
    with pytest.raises(StoreUnavailable, match="db rebuild"):
        engine.classify(mail.spam())
    rebuild(engine)
    assert engine.classify(mail.spam()).verdict == "spam"


@pytest.mark.parametrize("harm", [{"label": "ham"}, {"shared_coefficient": 12345}, {"excerpt": b"rot"}])
def test_check_finds_a_model_that_is_not_its_lessons_and_rebuild_mends_it(any_site, harm):
    engine = mail.train(any_site.engine(), count=5)
    with engine.store.writing() as connection:
        one = schema.lessons.c.identity == engine.prepare(mail.spam(1000)).identity
        connection.execute(update(schema.lessons).where(one).values(**harm))
    assert "the shared model" in any_site.run("db", "check", expect=1).stderr
    any_site.run("db", "rebuild")
    any_site.run("db", "check")


def test_a_store_from_a_python_with_another_unicode_is_rebuilt(site):
    """A sign that was not yet assigned parted words, and is now a token: the old counts could never be taken out."""
    engine = site.train().engine()
    with engine.store.writing() as connection:
        ours = settings.get(connection, settings.TOKENIZER)
        settings.put(connection, settings.TOKENIZER, ours.replace(unicodedata.unidata_version, "14.0.0"))
    assert is_outdated(engine)
    assert site.classify(mail.spam())["verdict"] == "spam"
    assert not is_outdated(engine)
