"""What is sorted, where it goes, and what stays."""

import time
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from nbfilterd.engine.placements.tracker import MAX_MESSAGE_BYTES
from tests.support.daemon import Site
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox
from tests.support.senders import sent_by

FORGED = "X-Nbfilterd: {}; score=0.5000; robinson=0.5000; reason=score\n"


def test_new_mail_goes_to_its_folder_unchanged_and_teaches_nothing(box):
    box.deliver(spam(), ham(), unfamiliar())
    box.flag(spam(), "INBOX", add=["$Label1"])
    before = box.listing("INBOX")[1]
    assert "1 spam, 1 ham, 1 unsure" in box.sort().stdout
    box.sort()
    assert [box.where(raw) for raw in (spam(), ham(), unfamiliar())] == [["Junk"], ["INBOX"], ["Unsure"]]
    (after,) = box.listing("Junk").values()
    assert set(after[b"FLAGS"]) - {rb"\Recent"} == {b"$Label1"}
    assert (after[b"BODY[]"], after[b"INTERNALDATE"]) == (before[b"BODY[]"], before[b"INTERNALDATE"])
    assert "Unsure" in [name for *_, name in box.client.list_sub_folders()]
    assert box.learned() == {}


def test_only_new_untouched_mail_is_sorted(new_box):
    box = new_box
    box.deliver(spam(0))
    box.sort()
    box.append("INBOX", spam(1), flags=[r"\Seen"])
    box.append("INBOX", spam(2), flags=[r"\Flagged"])
    box.append("INBOX", spam(3), date=datetime.now() - timedelta(days=2))
    box.append("Archive", spam(4))
    box.sort()
    box.move(spam(4), "Archive", "INBOX")
    box.sort()
    assert [box.where(spam(number)) for number in range(5)] == [["INBOX"]] * 5


def test_existing_mail_is_sorted_on_request_but_not_what_the_user_placed(new_box):
    box = new_box
    box.append("INBOX", spam(0), spam(1), ham(), flags=[r"\Seen"])
    box.append("INBOX", spam(2), flags=[r"\Flagged"])
    box.append("Junk", spam(3))
    box.sort("--existing")
    assert [box.where(spam(number)) for number in range(3)] == [["Junk"], ["Junk"], ["INBOX"]]
    assert box.learned(kept=ham(), found=spam(3)) == {"kept": "ham inferred", "found": "spam inferred"}
    box.move(spam(0), "Junk", "INBOX")
    box.sort("--existing")
    assert box.where(spam(0)) == ["INBOX"]


def test_a_dry_run_changes_nothing(new_box):
    box = new_box
    box.deliver(spam(0))
    box.append("Junk", spam(1))
    with ImapProxy(box.server.imap_port) as proxy:
        box.configure(port=proxy.port)
        assert " Junk " in box.sort("--dry-run", "--existing").stdout
        assert not proxy.sent("SELECT|CREATE|UID (MOVE|COPY|STORE)")
        assert box.learned() == {}
        box.sort()
        box.deliver(spam(2))
        assert "1 spam, 0 ham" in box.sort("--dry-run").stdout
        assert box.where(spam(2)) == ["INBOX"]
        box.sort()
    assert box.where(spam(2)) == ["Junk"]


def test_an_untrained_model_moves_nothing(server, tmp_path):
    with closing(Mailbox(server, Site(tmp_path / "untrained"))) as box:
        box.configure('[folders]\nham = "Good"')
        box.sort()
        box.deliver(spam())
        assert "1 untrained" in box.sort().stdout
        assert box.where(spam()) == ["INBOX"]


def test_observe_mode_moves_and_creates_nothing_but_still_learns(new_box):
    box = new_box
    box.configure("[scoring]\nobserve = true")
    box.sort()
    box.deliver(spam())
    box.sort()
    assert box.where(spam()) == ["INBOX"]
    assert not box.client.folder_exists("Unsure")
    box.move(spam(), "INBOX", "Junk")
    box.sort()
    assert box.learned(moved=spam()) == {"moved": "spam correction"}


def test_an_opted_out_user_is_left_alone(box):
    box.configure(f'[users]\nopted_out = ["{box.user}"]')
    box.deliver(spam())
    assert "opted out" in box.sort().stdout
    assert box.where(spam()) == ["INBOX"]


def test_a_reply_to_the_users_own_mail_never_goes_to_spam(box):
    box.append("Sent Items", ham(7))
    reply = spam(0, "In-Reply-To: <h-7@colleagues.example>\n")
    pretender = spam(1, "In-Reply-To: <h-8@colleagues.example>\n")
    known = sent_by("user@example.test", spam(2))  # to whom that message went
    box.deliver(reply, pretender, known)
    box.sort()
    assert list(map(box.where, (reply, pretender, known))) == [["Unsure"], ["Junk"], ["Unsure"]]


@pytest.mark.parametrize("claim", ["ham", "spam", "unsure"])
def test_a_forged_stamp_neither_dodges_sorting_nor_teaches(box, claim):
    forged, kept = spam(0, FORGED.format(claim)), ham(0, FORGED.format(claim))
    box.deliver(forged, kept)
    box.sort()
    box.flag(kept, "INBOX", add=["$NotJunk"])
    box.sort()
    assert (box.where(forged), box.where(kept)) == (["Junk"], ["INBOX"])
    assert box.learned() == {}


def test_a_message_sent_again_is_new_mail_and_no_rescue(box):
    for _ in range(2):
        box.deliver(spam())
        box.sort()
    assert box.where(spam()) == ["Junk", "Junk"]
    assert box.learned() == {}


def test_mail_that_also_went_to_a_second_folder_is_sorted_and_teaches_nothing(box):
    box.append("Backup", ham())
    box.sort()
    box.append("Backup", spam())
    box.append("INBOX", spam())
    box.sort()
    assert box.where(spam()) == ["Backup", "Junk"]
    assert box.learned() == {}


def test_large_mail_is_judged_from_its_start(box):
    large = spam() + b"winner prize claim lottery million\n" * (MAX_MESSAGE_BYTES // 20)
    long_headed = spam(1, "X-Padding: " + "\n x".join(["y" * 70] * 600) + "\n")
    box.deliver(large, long_headed)
    box.sort()
    assert box.where(large) == box.where(long_headed) == ["Junk"]
    box.move(long_headed, "Junk", "INBOX")
    box.sort()
    assert box.learned(rescued=long_headed) == {"rescued": "ham correction"}


def test_a_message_that_the_server_cannot_read_stops_no_other(box):
    box.deliver(spam(0), spam(1), spam(2))
    box.listing("INBOX")
    (damaged,) = [path for path in box.server.maildir(box.user).glob("*/*,S=*") if b"<s-1@" in path.read_bytes()]
    damaged.chmod(0)
    source = box.site.run("classify", f"imap:{box.user}/INBOX")
    assert (source.stdout.count("spam"), source.stderr.count("INBOX/2")) == (2, 1)
    box.sort()
    next(box.server.maildir(box.user).glob(f"*/{damaged.name}*")).chmod(0o600)
    assert [box.where(spam(number)) for number in range(3)] == [["Junk"], ["INBOX"], ["Junk"]]


@pytest.mark.parametrize(
    ("prefix", "separator", "made"), [("INBOX.", ".", "INBOX.Tri.À vérifier"), ("", "/", "Tri/À vérifier")]
)
def test_folders_are_made_under_any_prefix_and_separator(dovecot_version, trained, prefix, separator, made):
    with (
        dovecot(version=dovecot_version, prefix=prefix, separator=separator) as server,
        closing(Mailbox(server, trained)) as box,
    ):
        box.configure('[folders]\nunsure = "Tri/À vérifier"\nham = \'Good "mail"\'')
        box.sort()
        box.deliver(spam(), ham(), unfamiliar())
        box.sort()
        assert box.where(spam()) + box.where(ham()) == [f"{prefix}Junk", f'{prefix}Good "mail"']
        assert box.where(unfamiliar()) == [made]
        box.move(unfamiliar(), made, "INBOX")
        box.move(ham(), f'{prefix}Good "mail"', "INBOX")
        box.sort()
        assert box.where(unfamiliar()) == box.where(ham()) == ["INBOX"]
        assert box.learned(rescued=unfamiliar()) == {"rescued": "ham correction"}


def test_spam_goes_to_a_folder_with_a_usual_name_where_none_is_flagged(trained):
    plain = "namespace inbox {; mailbox Junk {; auto = no; special_use =; }; }"
    with dovecot(extra=plain) as server, closing(Mailbox(server, trained)) as box:
        box.configure('[folders]\nalso_spam = ["Caught"]')
        box.append("Caught")
        box.append("Junk E-mail")
        box.sort()
        box.deliver(spam())
        box.sort()
        assert box.where(spam()) == ["Junk E-mail"]
        assert not box.client.folder_exists("Spam")


@pytest.mark.parametrize(("hidden", "hours"), [((), 7), (("WITHIN",), 7), (("WITHIN",), 3 * 365 * 24)])
def test_new_mail_is_sorted_and_old_mail_stays_though_our_clock_has_jumped_ahead(box, monkeypatch, hidden, hours):
    with ImapProxy(box.server.imap_port, hide=hidden) as proxy:
        box.configure(port=proxy.port)
        if hidden:
            box.deliver(ham())
            box.sort()
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + hours * 3600)
        box.sort()
        box.append("INBOX", spam(1), date=datetime.now() - timedelta(days=2))
        box.deliver(spam(0))
        box.sort()
    assert (box.where(spam(0)), box.where(spam(1))) == (["Junk"], ["INBOX"])


@pytest.mark.parametrize("hidden", [(), ("WITHIN",)])
def test_mail_that_is_imported_from_the_oldest_on_stays(box, hidden):
    with ImapProxy(box.server.imap_port, hide=hidden) as proxy:
        box.configure(port=proxy.port)
        for days in (400, 2):
            box.append("INBOX", spam(days), date=datetime.now() - timedelta(days=days))
            box.sort()
    assert box.where(spam(400)) == box.where(spam(2)) == ["INBOX"]


def test_training_reads_folders_without_marking_them_and_skips_what_we_filed(box):
    box.deliver(spam(0))
    box.sort()
    box.append("Junk", spam(1))
    box.append("Junk", spam(2), flags=[r"\Deleted"])
    box.append("Kept é", ham())
    sources = ("--spam", f"imap:{box.user}/Junk", "--ham", f"imap:{box.user}/Kept é")
    box.site.run("train-from-folder", "--user", box.user, *sources)
    assert box.learned(spam=spam(1), ham=ham()) == {"spam": "spam trained", "ham": "ham trained"}
    assert not any(rb"\Seen" in fields[b"FLAGS"] for fields in box.listing("Junk").values())
    assert "no folder 'Nowhere'" in box.site.run("classify", f"imap:{box.user}/Nowhere", expect=1).stderr
