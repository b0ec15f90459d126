"""A clock that jumps, either way, destroys nothing."""

import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from nbfilterd.common.domain import DAY, Label, Origin, Role
from nbfilterd.engine.deliveries import moves
from nbfilterd.engine.placements.lease import Lease
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.store import lessons, revocations
from nbfilterd.store.stays import Mover
from tests.support import mail
from tests.support.senders import write

YEARS = 3 * 366 * DAY


@pytest.fixture
def set_clock(monkeypatch):
    """Puts the clock so many seconds off."""
    real = time.time
    monkeypatch.setattr("nbfilterd.engine.upkeep.expiry.KEPT_OF_EACH_CLASS", 2)
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def teach(engine, *numbers):
    for number in numbers:
        engine.learn(mail.spam(number), Label.SPAM, origin=Origin.TRAINED)
    return [engine.prepare(mail.spam(number)).identity for number in numbers]


def oldest_first(engine):
    with engine.store.reading() as connection:
        return lessons.newest(connection, "")[::-1]


def rows(site):
    return site.run("db", "export").stdout.splitlines()[-1]


@pytest.mark.parametrize("error", [YEARS, -YEARS])
def test_nothing_expires_or_changes_places_for_a_wrong_clock(any_site, engine, set_clock, error):
    taught = teach(engine, *range(5))
    write(engine, "ada", "", "<a@example.test>")
    set_clock(error)
    before = rows(any_site)
    assert expire(engine) == {}
    assert rows(any_site) == before
    taught += teach(engine, 5, 6, 7)
    assert expire(any_site.engine()) == {}
    set_clock(120)
    taught += teach(engine, 8, 9, 10)
    assert expire(engine) == {}
    assert [lesson.identity for lesson in oldest_first(engine)] == taught
    assert all(0 <= time.time() - lesson.learned_at < 600 for lesson in oldest_first(engine))


def test_lessons_do_expire_as_time_passes(site, set_clock):
    site.configure("[store]\nlesson_days = 20")
    teach(engine := site.engine(), *range(5))
    lost = []
    for days in (7, 14, 400, 405, 407):
        set_clock(days * DAY)
        lost.append(expire(engine))
    assert lost == [{}, {}, {}, {}, {"": 3}]


def test_a_store_that_began_under_a_fast_clock_comes_right(site, set_clock):
    set_clock(YEARS)
    taught = teach(engine := site.engine(), 1, 2)
    set_clock(0)
    taught += teach(engine, 3)
    assert "clock is behind" in site.run("undo", "--since=1h", expect=1).stderr
    set_clock(9 * DAY)
    taught += teach(engine, 4)
    assert [lesson.identity for lesson in oldest_first(engine)] == taught
    assert oldest_first(engine)[-1].learned_at <= time.time()


def test_the_backup_just_made_is_the_newest_whatever_the_date(site, monkeypatch):
    site.configure("[store]\nbackups = 2")
    made = [Path(site.train(count=2).run("db", "backup").stdout.strip()) for _ in range(2)]

    class Earlier(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(days=30)

    monkeypatch.setattr("nbfilterd.store.backup.datetime", Earlier)
    made += [Path(site.run("db", "backup").stdout.strip()) for _ in range(2)]
    assert sorted(made[0].parent.iterdir()) == made[2:]


def test_a_lease_taken_under_a_fast_clock_does_not_last_for_years(engine, set_clock):
    set_clock(YEARS)
    assert engine.store.lease("imap ada", "a machine that has since been restarted 1", 45)
    set_clock(0)
    Lease(engine, "ada").take()
    assert not engine.store.lease("imap ada", "another", 45)


def test_a_fast_clock_neither_puts_off_a_move_for_years_nor_revives_a_session(engine, set_clock):
    with engine.store.writing() as connection:
        revocations.add(connection, "ended", until=time.time() + DAY)
    set_clock(YEARS)
    with engine.store.writing() as connection:
        revocations.add(connection, "another")
        moves.ask(connection, "ada", [b"message"], Role.SPAM, Mover.PAGE)
    set_clock(0)
    assert moves.due_users(engine) == ["ada"]
    with engine.store.reading() as connection:
        assert revocations.counts(connection, ["ended"]) == [1]
