"""Whatever the server offers and wherever the work is cut short, one live copy is left and other mail survives."""

from contextlib import closing

import pytest

from nbfilterd.doors.imap import client
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam
from tests.support.mailbox import Mailbox

CHANGES = "UID (MOVE|COPY|STORE|EXPUNGE)|EXPUNGE|CLOSE|APPEND"


@pytest.mark.parametrize(
    ("hidden", "commands", "left_behind"),
    [
        ([], ['UID MOVE 2 "Junk"'], []),
        (["MOVE"], ['UID COPY 2 "Junk"', r"UID STORE 2 +FLAGS.SILENT (\Deleted)", "UID EXPUNGE 2"], []),
        (["MOVE", "UIDPLUS", "NAMESPACE"], ['UID COPY 2 "Junk"', r"UID STORE 2 +FLAGS.SILENT (\Deleted)"], ["INBOX"]),
    ],
)
def test_only_what_is_offered_is_used(box, hidden, commands, left_behind):
    box.append("INBOX", ham(), flags=[r"\Deleted"])
    box.deliver(spam())
    with ImapProxy(box.server.imap_port, hidden) as proxy:
        box.configure(port=proxy.port)
        box.sort()
        box.sort()
    assert proxy.sent(CHANGES) == commands
    assert (box.where(spam()), box.where(spam(), deleted=True)) == (["Junk"], left_behind)
    assert box.where(ham(), deleted=True) == ["INBOX"]
    assert box.learned() == {}


@pytest.mark.parametrize("executed", [False, True])
@pytest.mark.parametrize("command", ["UID FETCH", "SELECT", "UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE"])
def test_a_cut_at_any_command_leaves_one_copy(box, command, executed):
    box.append("INBOX", ham(), flags=[r"\Deleted"])
    box.deliver(spam(0), spam(1))
    with ImapProxy(box.server.imap_port, [] if command == "UID MOVE" else ["MOVE"]) as proxy:
        box.configure(port=proxy.port)
        proxy.trap(command, executed=executed, cut=True)
        assert box.sort(expect=1).stderr.count("\n") == 1
        box.sort()
    assert box.where(spam(0)) == box.where(spam(1)) == ["Junk"]
    assert (box.where(spam(0), deleted=True), box.where(ham(), deleted=True)) == ([], ["INBOX"])
    assert box.learned() == {}


def test_a_rescue_counts_though_we_never_saw_our_move_end(box):
    box.deliver(spam())
    with ImapProxy(box.server.imap_port) as proxy:
        box.configure(port=proxy.port)
        proxy.trap("UID MOVE", executed=True, cut=True)
        box.sort(expect=1)
        box.move(spam(), "Junk", "INBOX")
        box.sort()
    assert (box.where(spam()), box.learned(rescued=spam())) == (["INBOX"], {"rescued": "ham correction"})


def test_a_refused_move_waits_and_gives_way_to_the_user(box):
    box.deliver(spam(0), spam(1), spam(2))
    with ImapProxy(box.server.imap_port) as proxy:
        box.configure(port=proxy.port)
        proxy.refused = "UID MOVE"
        assert "Quota exceeded" in box.sort(expect=1).stderr
        box.flag(spam(1), "INBOX", add=[r"\Seen"])
        box.move(spam(2), "INBOX", "Archive")
        proxy.refused = None
        box.sort()
    assert [box.where(spam(number)) for number in range(3)] == [["Junk"], ["INBOX"], ["Archive"]]
    assert box.learned() == {}


def test_a_full_mailbox_keeps_its_one_copy(dovecot_version, trained):
    quota = {
        "2.3": "mail_plugins = quota; plugin {; quota = count:all; quota_vsizes = yes; quota_rule = *:messages=2; }",
        "2.4": "mail_plugins = quota; quota all {; message_count = 2; }",
    }
    with (
        dovecot(version=dovecot_version, extra=quota) as server,
        ImapProxy(server.imap_port, ["MOVE"]) as proxy,
        closing(Mailbox(server, trained)) as box,
    ):
        box.configure(port=proxy.port)
        box.sort()
        box.deliver(ham(), spam())
        assert "OVERQUOTA" in box.sort(expect=1).stderr
        assert box.where(spam()) == ["INBOX"]
        box.flag(ham(), "INBOX", add=[r"\Deleted"])
        box.client.expunge()
        box.sort()
        assert box.where(spam()) == ["Junk"]


def test_a_quiet_account_costs_no_fetch_and_no_search(box):
    box.deliver(*map(ham, range(5)), spam())
    box.sort()
    with ImapProxy(box.server.imap_port) as proxy:
        box.configure(port=proxy.port)
        box.sort()
    assert proxy.sent("EXAMINE")
    assert not proxy.sent("UID")


def test_a_huge_folder_is_searched_in_spans(box, monkeypatch):
    monkeypatch.setattr(client, "_MESSAGES_PER_SEARCH", 3)
    box.deliver(*map(spam, range(8)))
    box.sort()
    assert len(box.listing("Junk")) == 8
