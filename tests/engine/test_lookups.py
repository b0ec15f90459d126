"""Lookup tables in memory follow the store, and need no store to answer."""

from concurrent.futures import ThreadPoolExecutor

from nbfilterd.engine.judging.lookups import LoadedLookups, StoredLookups
from nbfilterd.engine.upkeep.undo import erase_user
from nbfilterd.store import lookups, sent
from nbfilterd.store.lookups import LookupTable
from tests.support import mail
from tests.support.spamd import Door


def remember(engine, user, *texts):
    with engine.store.writing() as connection:
        sent.remember(connection, sent.MESSAGE_IDS, user, texts)


def senders(found, text):
    return sorted(user for users in found.find(sent.MESSAGE_IDS, sent.digests([text])).values() for user in users)


def test_only_changed_keys_are_read_again(engine, monkeypatch):
    remember(engine, "ada", "one", "two")
    loaded = LoadedLookups().catch_up(engine.store)
    before, asked, read = loaded.whole(sent.MESSAGE_IDS), [], LookupTable.read
    assert loaded.catch_up(engine.store).whole(sent.MESSAGE_IDS) is before
    monkeypatch.setattr(LookupTable, "read", lambda *given: asked.append(given[2:]) or read(*given))
    remember(engine, "bob", "two")
    loaded.catch_up(engine.store)
    assert asked == [(set(sent.digests(["two"])),)]
    for found in (loaded, StoredLookups(engine.store), LoadedLookups().catch_up(engine.store)):
        assert [senders(found, text) for text in ("one", "two", "three")] == [["ada"], ["ada", "bob"], []]
        assert found.whole(sent.MESSAGE_IDS) != before


def test_a_process_follows_erasing_and_a_log_that_it_has_lost(engine, monkeypatch):
    monkeypatch.setattr(lookups, "MAX_LOG_ROWS", 2)
    remember(engine, "ada", "one")
    loaded = LoadedLookups().catch_up(engine.store)
    for number in range(4):
        remember(engine, "bob", str(number))
    assert senders(loaded.catch_up(engine.store), "0") == ["bob"]
    erase_user(engine, "bob")
    assert len(loaded.catch_up(engine.store).whole(sent.MESSAGE_IDS)) == 1


def test_no_change_is_missed_among_many_writers(engine):
    loaded = LoadedLookups().catch_up(engine.store)
    with ThreadPoolExecutor(4) as writers:
        writes = [writers.submit(remember, engine, "ada", str(number)) for number in range(40)]
        while not all(write.done() for write in writes):
            loaded.catch_up(engine.store)
    assert len(loaded.catch_up(engine.store).whole(sent.MESSAGE_IDS)) == 40


def test_a_store_that_is_away_changes_no_verdict(site):
    door = Door(site.train())
    remember(site.engine(), "ada", "asked@example.test")
    real, made_up = (b"In-Reply-To: <%b@example.test>\n" % name + mail.spam(7) for name in (b"asked", b"made-up"))
    with site.serving() as daemon:
        before = [door.ask(raw) for raw in (real, made_up)]
        assert before == [("unsure", "reply"), ("spam", "score")]
        (site.home / "store.db").rename(site.home / "away.db")
        daemon.wait_for_log("store-away")
        assert [door.ask(raw) for raw in (real, made_up)] == before
