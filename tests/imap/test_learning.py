"""What a user's moves teach. Each `sort` is a start after downtime."""

from contextlib import closing
from datetime import datetime, timedelta

import pytest

from nbfilterd.common.domain import Role
from nbfilterd.engine.placements import day_one
from nbfilterd.store.placements import placements
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox
from tests.support.moving import refile

SPAM, HAM = "spam correction", "ham correction"
STAMPED_SPAM = "X-Nbfilterd: spam; score=0.9990; robinson=0.9990; reason=score\n"


def test_moves_into_and_out_of_spam_are_lessons(box):
    mail = {"missed": ham(), "rescued": spam(), "filed": spam(1), "bad": unfamiliar(), "good": unfamiliar(1)}
    box.deliver(*mail.values())
    box.sort()
    box.move(mail["missed"], "INBOX", "Junk")
    box.move(mail["rescued"], "Junk", "INBOX")
    box.move(mail["filed"], "Junk", "Brand new")
    box.move(mail["bad"], "Unsure", "Courrier indésirable")
    box.move(mail["good"], "Unsure", "INBOX")
    box.sort()
    box.sort()
    assert box.learned(**mail) == {"missed": SPAM, "rescued": HAM, "filed": HAM, "bad": SPAM, "good": HAM}
    assert box.where(mail["rescued"]) == box.where(mail["good"]) == ["INBOX"]
    kinds = box.site.stats(box.user)["corrections"]
    assert kinds == {"spam_judged_ham": 1, "ham_judged_spam": 2, "spam_judged_unsure": 1, "ham_judged_unsure": 1}


def test_other_moves_teach_nothing(box):
    targets = ["Trash", "Deleted Items", "Spam", "Unsure", "Sent", "Drafts", "EXPUNGED", "Trash.Old", "Old.Spam"]
    box.deliver(ham(), spam(99), *map(spam, range(len(targets))))
    box.sort()
    for number, target in enumerate(targets):
        box.move(spam(number), "Junk", target)
    box.move(ham(), "INBOX", "Archive")
    box.flag(spam(99), "Junk", add=[r"\Deleted", r"\Seen", "$Junk"])
    box.sort()
    assert box.learned() == {}


def test_a_move_by_copy_flag_and_expunge_is_one_lesson_at_every_stage(box):
    box.deliver(ham())
    box.sort()
    with box.holding(ham(), "INBOX") as (client, uid):
        for step in (lambda: client.copy(uid, "Junk"), lambda: client.delete_messages(uid), client.expunge):
            step()
            box.sort()
            assert box.learned(moved=ham()) == {"moved": SPAM}


def test_renaming_a_folder_teaches_nothing(box):
    box.deliver(spam(), unfamiliar())
    box.append("Lists", ham())
    box.sort()
    for old, new in [("Junk", "Stuff"), ("Unsure", "Later"), ("Lists", "Junk E-mail"), ("Later", "Sooner")]:
        box.client.select_folder("INBOX")
        box.client.rename_folder(old, new)
        box.sort()
    box.move(spam(), "Stuff", "INBOX")
    box.sort()
    assert box.learned() == {}


@pytest.mark.parametrize("hidden", [[], ["CONDSTORE", "QRESYNC"]])
def test_junk_keywords(box, hidden):
    mail = {"marked": ham(), "routine": ham(1), "cleared": spam(), "ours": spam(1)}
    with ImapProxy(box.server.imap_port, hidden) as proxy:
        box.configure(port=proxy.port)
        box.deliver(*mail.values())
        box.sort()
        box.flag(mail["marked"], "INBOX", add=["$Junk"])
        box.flag(mail["routine"], "INBOX", add=["$NotJunk"])
        box.flag(mail["cleared"], "Junk", add=["$NotJunk"])
        box.flag(mail["ours"], "Junk", add=["$Junk"])
        box.sort()
        assert box.learned(**mail) == {"marked": SPAM, "cleared": HAM}
        box.flag(mail["marked"], "INBOX", add=["$NotJunk"], remove=["$Junk"])
        for source, target in [("Junk", "INBOX"), ("INBOX", "Archive")]:  # the client leaves $Junk on it
            box.move(mail["ours"], source, target)
            box.sort()
    assert box.learned(**mail) == {"marked": HAM, "cleared": HAM, "ours": HAM}


@pytest.mark.parametrize("hidden", [[], ["CONDSTORE", "QRESYNC"]])
def test_a_bare_keyword_is_a_correction_only_on_mail_that_was_read(box, hidden):
    mail = {"marked": ham(), "cleared": spam(), "confirmed": ham(2), "guessed": ham(1), "passed": spam(1)}
    with ImapProxy(box.server.imap_port, hidden) as proxy:
        box.configure(port=proxy.port)
        box.deliver(*mail.values())
        box.append("INBOX", ham(3), flags=["Junk"])
        box.sort()
        box.flag(mail["guessed"], "INBOX", add=["Junk"])
        box.flag(mail["confirmed"], "INBOX", add=["Junk"])
        box.flag(mail["passed"], "Junk", add=["NonJunk"])
        box.sort()
        box.flag(mail["guessed"], "INBOX", add=[r"\Seen"])
        box.flag(mail["passed"], "Junk", add=[r"\Seen"])
        box.sort()
        box.move(mail["guessed"], "INBOX", "Archive")
        box.sort()
        assert box.learned() == {}
        box.flag(mail["confirmed"], "INBOX", add=["$Junk"])
        box.flag(mail["marked"], "INBOX", add=[r"\Seen", "Junk"])
        box.flag(mail["cleared"], "Junk", add=[r"\Seen", "NonJunk"])
        box.sort()
    assert box.learned(**mail) == {"marked": SPAM, "cleared": HAM, "confirmed": SPAM}


@pytest.mark.parametrize("hidden", [[], ["CONDSTORE", "QRESYNC"]])
def test_mail_that_is_read_flagged_or_answered_is_ham_until_it_is_junked(box, hidden):
    mail = {name: ham(number) for number, name in enumerate(["read", "flagged", "answered", "unread", "filed"])}
    with ImapProxy(box.server.imap_port, hidden) as proxy:
        box.configure(port=proxy.port)
        box.deliver(*list(mail.values())[:-1], spam(), unfamiliar())
        box.append("Lists", mail["filed"])
        box.sort()
        for name, flag in [("read", r"\Seen"), ("flagged", r"\Flagged"), ("answered", r"\Answered")]:
            box.flag(mail[name], "INBOX", add=[flag])
        box.flag(mail["filed"], "Lists", add=[r"\Seen", "NonJunk"])
        box.flag(spam(), "Junk", add=[r"\Seen"])
        box.flag(unfamiliar(), "Unsure", add=[r"\Seen"])
        box.sort()
        assert box.learned(**mail) == dict.fromkeys(["read", "flagged", "answered", "filed"], "ham inferred")
        box.move(mail["read"], "INBOX", "Junk")
        box.sort()
    assert box.learned(**mail)["read"] == SPAM


def test_mail_first_seen_in_spam_is_a_guess_unless_we_filed_it(box):
    mail = {"guessed": spam(), "ours": spam(1, STAMPED_SPAM), "corrected": ham()}
    box.site.run("learn", "--ham", "--user", box.user, input=mail["corrected"])
    box.append("Junk", *mail.values())
    box.sort()
    assert box.learned(**mail) == {"guessed": "spam inferred", "corrected": HAM}
    box.move(mail["ours"], "Junk", "INBOX")
    box.sort()
    assert box.learned(**mail)["ours"] == HAM


def test_day_one_learns_once_from_the_newest_spam_and_read_mail(new_box):
    box, week_ago = new_box, datetime.now() - timedelta(days=7)
    box.configure("[folders]\nfirst_lessons = 2")
    box.append("Junk", spam(0), date=week_ago)
    box.append("Junk", spam(1), spam(2), spam(3, STAMPED_SPAM))
    box.append("INBOX", ham(0), flags=[r"\Seen"], date=week_ago)
    box.append("INBOX", ham(1), flags=[r"\Seen"])
    box.append("INBOX", ham(2))
    box.append("Clients", ham(3), flags=[r"\Seen"])
    for folder in ("Trash", "Sent"):
        box.append(folder, ham(4), flags=[r"\Seen"])
    box.sort()
    box.flag(ham(0), "INBOX", add=["$Label1"])
    box.sort()
    learned = box.learned(s1=spam(1), s2=spam(2), h1=ham(1), h3=ham(3))
    assert learned == {"s1": "spam inferred", "s2": "spam inferred", "h1": "ham inferred", "h3": "ham inferred"}


def test_old_mail_that_was_trained_as_ham_is_corrected_by_a_move(new_box, monkeypatch):
    box = new_box
    monkeypatch.setitem(day_one.FIRST_LOOK, Role.INBOX, 1)
    box.configure("[folders]\nfirst_lessons = 0")
    box.append("INBOX", spam(), ham(), date=datetime.now() - timedelta(minutes=1))
    box.site.run("train-from-folder", "--user", box.user, "--ham", f"imap:{box.user}/INBOX")
    box.sort()
    box.move(spam(), "INBOX", "Junk")
    box.sort()
    assert box.learned(moved=spam(), kept=ham()) == {"moved": SPAM, "kept": "ham trained"}


def test_a_new_uidvalidity_loses_no_mail_or_move_and_brings_back_no_forgotten_lesson(new_box):
    box = new_box
    box.deliver(spam(9))
    box.append("Junk", spam(8))
    box.sort()
    box.deliver(spam(0), spam(1), spam(2), ham())
    box.sort()
    box.move(spam(0), "Junk", "INBOX")
    with box.holding(ham(), "INBOX") as (client, uid):
        client.copy(uid, "Junk")
    box.sort()
    for raw in (spam(0), spam(8), ham()):
        box.site.run("forget", "--user", box.user, input=raw)
    box.deliver(spam(3))
    box.move(spam(1), "Junk", "INBOX")
    box.renumber("INBOX")
    box.renumber("Junk")
    box.sort()
    assert [number for number in (0, 1, 2, 3, 9) if box.where(spam(number)) == ["INBOX"]] == [0, 1, 9]
    assert box.learned(rescued=spam(1)) == {"rescued": HAM}


def test_expired_placements_cause_no_move_and_no_lesson(box):
    box.append("INBOX", spam(0), spam(1), ham())
    box.sort()
    box.move(spam(0), "Junk", "INBOX")
    box.sort()
    box.site.run("forget", "--user", box.user, input=spam(0))
    with box.site.engine().store.writing() as connection:
        connection.execute(placements.delete())
    box.flag(spam(0), "INBOX", add=["$Label1"])
    box.renumber("Junk")
    box.sort()
    assert (box.where(spam(0)), box.learned()) == (["INBOX"], {})


def test_all_mail_and_other_namespaces_are_never_opened(dovecot_version, trained):
    place = {"2.3": "location = maildir:~/gone", "2.4": "mail_path = ~/gone"}[dovecot_version]
    extra = r"""namespace inbox {; mailbox Everything {; auto = create; special_use = \All; }; }
        namespace lazy {; prefix = Gone.; separator = .; PLACE; }""".replace("PLACE", place)
    with (
        dovecot(version=dovecot_version, extra=extra) as server,
        ImapProxy(server.imap_port) as proxy,
        closing(Mailbox(server, trained)) as box,
    ):
        box.configure(port=proxy.port)
        box.append("Everything", ham(), flags=[r"\Seen"])
        box.sort()
        box.deliver(spam())
        box.sort()
        box.append("Gone.Old", spam(1))
        box.move(spam(), "Junk", "Gone.Old")
        box.sort()
        assert not proxy.sent(".*(Everything|Gone)")
        assert box.learned() == {}


def test_a_refiled_message_stays_and_teaches_nothing_more(box):
    box.deliver(spam(), unfamiliar())
    box.sort()
    engine = box.site.engine()
    assert not refile(engine, box.user, spam(), Role.ORDINARY)
    assert not refile(engine, box.user, unfamiliar(), Role.SPAM)
    assert not refile(engine, box.user, unfamiliar(), Role.SPAM)
    assert not refile(engine, box.user, unfamiliar(), Role.UNSURE)
    assert not refile(engine, box.user, ham(), Role.SPAM)
    box.sort("--existing")
    assert (box.where(spam()), box.where(unfamiliar()), box.learned()) == (["INBOX"], ["Unsure"], {})


def test_a_refiling_that_was_cut_short_is_finished_by_the_next_pass(box):
    box.deliver(unfamiliar())
    box.sort()
    with ImapProxy(box.server.imap_port, ["MOVE"]) as proxy:
        box.configure(port=proxy.port)
        engine = box.site.engine()
        proxy.trap("UID COPY", executed=True, cut=True)
        assert "IMAP account" in refile(engine, box.user, unfamiliar(), Role.SPAM)
        box.sort()
    assert (box.where(unfamiliar()), box.learned()) == (["Junk"], {})
