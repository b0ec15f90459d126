"""What hosted servers do: throttle, cut results short, and count our commands."""

import time

import pytest

from nbfilterd.doors.imap import connect, faults, pace
from nbfilterd.doors.imap.connect import connected
from nbfilterd.doors.imap.faults import Setbacks, Throttled
from nbfilterd.doors.imap.observer import Observer
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam
from tests.support.servers import wait_until

MICROSOFT = "NO Request is throttled. Suggested Backoff Time: 20 milliseconds"
GMAIL = "* BYE [OVERQUOTA] Account exceeded command or bandwidth limits."
UNFAMILIAR = ["NO [UNAVAILABLE] Server error, please come back", "* BYE Enough for today"]
SERVERS = {
    "all": [],
    "no CONDSTORE": ["CONDSTORE", "QRESYNC"],
    "no LIST-STATUS": ["LIST-STATUS"],
    "neither": ["CONDSTORE", "QRESYNC", "LIST-STATUS"],
    "nor IDLE": ["CONDSTORE", "QRESYNC", "LIST-STATUS", "IDLE"],
}


@pytest.fixture
def proxy(box, request, monkeypatch):
    monkeypatch.setattr(faults, "FIRST_THROTTLE_SECONDS", 0.01)
    monkeypatch.setattr(connect, "MAX_COMMAND_PAUSE_SECONDS", 0.05)
    with ImapProxy(box.server.imap_port, SERVERS[getattr(request, "param", "all")]) as running:
        box.configure(port=running.port)
        yield running


def make_work(box):
    box.deliver(ham())
    box.sort()
    box.deliver(*map(spam, range(5)))
    box.move(ham(), "INBOX", "Junk")


def is_all_done(box):
    return len(box.listing("Junk")) == 6 and box.learned(moved=ham()) == {"moved": "spam correction"}


@pytest.mark.parametrize("refusal", [MICROSOFT, GMAIL, *UNFAMILIAR])
@pytest.mark.parametrize("command", ["UID FETCH", r"UID FETCH.*<0\.2097152>"])
def test_nothing_is_given_up_while_fetches_fail(box, proxy, command, refusal):
    make_work(box)
    proxy.refused, proxy.refusal = command, refusal
    box.sort(expect=None)
    assert len(box.listing("INBOX")) == 5
    assert len(proxy.sent("AUTHENTICATE")) <= 5
    proxy.refused = None
    box.sort()
    assert is_all_done(box)


@pytest.mark.parametrize("refusal", [MICROSOFT, GMAIL])
@pytest.mark.parametrize("command", ["LIST", "STATUS", "EXAMINE", "UID SEARCH", "UID FETCH", "UID MOVE"])
def test_a_command_waits_out_a_short_throttle(box, proxy, command, refusal):
    make_work(box)
    proxy.refused, proxy.refusal, proxy.refusals_left = command, refusal, 2
    box.sort()
    assert proxy.refusals_left == 0
    assert is_all_done(box)


def test_day_one_is_made_up_for_when_the_server_gives_mail_again(new_box):
    new_box.append("Junk", spam())
    with ImapProxy(new_box.server.imap_port) as proxy:
        new_box.configure(port=proxy.port)
        proxy.refused, proxy.refusal = "UID FETCH", UNFAMILIAR[0]
        new_box.sort()
        proxy.refused = None
        new_box.sort()
    assert new_box.learned(found=spam()) == {"found": "spam inferred"}


def test_a_copy_that_cannot_be_read_is_not_made_again(box):
    box.deliver(spam())
    with ImapProxy(box.server.imap_port, ["MOVE"]) as proxy:
        box.configure(port=proxy.port)
        proxy.trap("UID COPY", executed=True, cut=True)
        box.sort(expect=1)
        proxy.refused, proxy.refusal = "UID FETCH.*BODY", UNFAMILIAR[0]
        box.sort(expect=1)
        proxy.refused = None
        box.sort()
    assert (box.where(spam()), box.learned()) == (["Junk"], {})


@pytest.mark.parametrize("refusal", [MICROSOFT, GMAIL])
def test_the_daemon_backs_off_and_catches_up(box, proxy, refusal):
    make_work(box)
    proxy.commands.clear()
    proxy.refused, proxy.refusal = "UID FETCH", refusal
    with box.site.serving() as daemon:
        daemon.wait_for_log("state=throttled")
        proxy.refused = None
        wait_until(lambda: is_all_done(box))
        daemon.wait_for_log("state=watching")
    assert len(proxy.sent("AUTHENTICATE")) <= 3
    assert "unreadable" not in daemon.log()


def test_pauses_double_and_are_as_long_as_the_server_asks():
    setbacks = Setbacks()
    assert [setbacks.pause_after(Throttled(GMAIL)) for _ in range(9)] == [4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert Setbacks().pause_after(Throttled(MICROSOFT.replace("20", "92500"))) == 92.5


def test_results_that_are_cut_short_are_completed(box, proxy):
    make_work(box)
    proxy.message_limit = 2
    assert box.site.run("classify", f"imap:{box.user}/INBOX").stdout.count("spam") == 5
    box.sort()
    assert is_all_done(box)


def add_folders(box):
    """Nineteen in all, and each with the keywords that make a check of its flags dearest."""
    for folder in ("INBOX", "Junk", "Sent", *(f"Folder {number}" for number in range(14))):
        box.append(folder, ham(50), flags=["$Junk", "Junk", "$NotJunk", "NonJunk", r"\Deleted"])
        box.append(folder, ham(51))
    assert len(box.client.list_folders()) == 19


@pytest.mark.parametrize("proxy", SERVERS, indirect=True)
def test_an_idle_account_keeps_to_its_budget_and_misses_nothing(box, proxy, monkeypatch):
    """An hour's looks and waits, on a clock that skips the waiting."""
    box.deliver(spam(0), spam(1), ham(0))
    add_folders(box)
    box.sort()
    box.move(ham(0), "INBOX", "Folder 3")
    box.append("Folder 5", ham(1))
    engine, clock, real, times = box.site.engine(), [0.0], time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + clock[0])
    with connected(engine.config.account(box.user)) as client:
        observer = Observer(engine.config.account(box.user), engine, client, lambda: None)
        observer.catch_up()
        proxy.commands.clear()

        def look_and_wait():
            before = client.commands_sent
            was_busy = observer.catch_up()
            waits = pace.waits_after(client.commands_sent - before, 3600, client.has_capability("IDLE"))
            assert was_busy or sum(waits) <= 120
            for seconds in waits:
                client.wait_for_news(0, client.socket().fileno(), lambda: None)
                times.extend([clock[0]] * (len(proxy.commands) - len(times)))
                clock[0] += seconds
            return was_busy

        while clock[0] < 3600:
            assert not look_and_wait()
        assert max(sum(start <= each < start + 60 for each in times) for start in times) <= 20
        assert len(times) / clock[0] * 86400 < 15_000
        box.move(spam(0), "Junk", "Folder 7")
        assert look_and_wait()
        with box.holding(spam(1), "Junk") as (user, uid):
            user.copy(uid, "Folder 9")
        box.flag(ham(0), "Folder 3", add=["$Junk"])
        box.flag(ham(1), "Folder 5", add=[r"\Seen"])
        for _ in range(100):
            look_and_wait()
    learned = box.learned(moved=spam(0), copied=spam(1), marked=ham(0), read=ham(1))
    assert learned.pop("read") == "ham inferred"
    assert learned == {"moved": "ham correction", "copied": "ham correction", "marked": "spam correction"}
