"""The shipped IMAPSieve recipe, on mdbox, with only its paths changed."""

from contextlib import closing

import pytest

from nbfilterd.common.batches import batches
from tests.support.daemon import Site
from tests.support.mail import ham, spam
from tests.support.mailbox import Mailbox
from tests.support.recipes import dovecot_with_recipe
from tests.support.servers import require

MDBOX = {"2.3": "mail_location = mdbox:~/mdbox", "2.4": "mail_driver = mdbox; mail_path = ~/mdbox"}
MAILBOXES = {"Junk": r"\Junk", "Müll": r"\Junk", "Weg": r"\Trash"}
APART = "[users]\nshare = false"  # the tests share a daemon, and teach it opposite things
STAMP = "X-Nbfilterd: {}; score=0.5000; robinson=0.5000; reason=score{}\n"


def stamped(verdict, number, folder=""):
    return spam(number, STAMP.format(verdict, folder and f"; folder={folder}"))


@pytest.fixture(scope="module")
def reporting(dovecot_version):
    require("spamc", "spamc")
    with dovecot_with_recipe(dovecot_version, "96-nbfilterd-learn.conf", MDBOX, mailboxes=MAILBOXES) as server:
        yield server
        assert "Error" not in server.log()


@pytest.fixture(scope="module")
def served(reporting, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("imapsieve")).train()
    site.configure(f'[spamd]\nlisten = "unix:{reporting.recipes}/spamd.sock"\nmode = "0666"\n{APART}')
    with site.serving():
        yield site


@pytest.fixture
def box(reporting, served):
    with closing(Mailbox(reporting, served)) as box:
        yield box


def labels(box, **mail):
    return {name: lesson.split()[0] for name, lesson in box.learned(**mail).items()}


def test_moves_teach_the_users_model(box):
    mail = {"missed": ham(0) + b"notes on the agenda\n" * 150_000, "rescued": stamped("spam", 0)}
    box.deliver(mail["missed"], ham(1))
    box.append("Junk", *(stamped("spam", number) for number in range(6)))
    box.move(mail["missed"], "INBOX", "Junk")
    box.move(ham(1), "INBOX", "Archive")
    box.move(mail["rescued"], "Junk", "INBOX")
    for number, folder in enumerate(["Trash", "Spam", "Deleted Items", "Éléments supprimés", "Weg"], 1):
        box.move(spam(number), "Junk", folder)
    assert labels(box, **mail) == {"missed": "spam", "rescued": "ham"}
    assert box.where(mail["missed"]) == ["Junk"]


@pytest.mark.parametrize("folder", ["Müll", "Courrier indésirable", "Спам", "INBOX.Junk-E-Mail"])
def test_a_spam_folder_is_known_by_its_use_or_its_name(box, folder):
    box.deliver(ham())
    box.move(ham(), "INBOX", folder)
    assert labels(box, it=ham()) == {"it": "spam"}
    box.move(ham(), folder, "INBOX")
    assert labels(box, it=ham()) == {"it": "ham"}


def test_a_folder_that_the_config_names_is_known_by_the_stamp(box):
    box.append("Tri.Later", raw := stamped("unsure", 0, "Tri/Later"))
    assert labels(box) == {}
    box.move(raw, "Tri.Later", "INBOX")
    assert labels(box, it=raw) == {"it": "ham"}


def test_a_rescue_by_way_of_the_trash_teaches(box):
    box.append("Junk", raw := stamped("spam", 0))
    box.deliver(ham())
    for each, folder in ((raw, "Junk"), (ham(), "INBOX")):
        box.move(each, folder, "Weg")
        box.move(each, "Weg", "INBOX")
    assert labels(box, it=raw) == {"it": "ham"}


def test_moves_by_append_teach_and_other_appends_do_not(box):
    mail = {"missed": stamped("ham", 0), "bare": spam(1), "rescued": stamped("spam", 2), "doubt": stamped("unsure", 3)}
    box.append("Junk", mail["missed"], mail["bare"], stamped("spam", 4))
    box.append("INBOX", mail["rescued"], mail["doubt"], stamped("ham", 5), ham(0))
    box.append("Sent", stamped("spam", 6))
    assert labels(box, **mail) == {"missed": "spam", "bare": "spam", "rescued": "ham", "doubt": "ham"}
    box.append("Archive", mail["missed"], mail["bare"])
    box.append("Junk", mail["rescued"], mail["doubt"])
    assert labels(box, **mail) == {"missed": "ham", "bare": "ham", "rescued": "spam", "doubt": "spam"}


@pytest.mark.parametrize(("junk", "not_junk"), [("$Junk", "$NotJunk"), ("Junk", "NonJunk"), ("junk", "NotJunk")])
def test_keywords_teach(box, junk, not_junk):
    mail = {"marked": ham(0), "cleared": stamped("spam", 0), "read": stamped("unsure", 1, "INBOX")}
    box.deliver(ham(0), ham(1), mail["read"], unread := stamped("unsure", 2, "INBOX"))
    box.append("Junk", mail["cleared"], stamped("spam", 3))
    box.flag(ham(0), "INBOX", add=[junk])
    box.flag(ham(1), "INBOX", add=[r"\Seen", not_junk, "Junky"])
    box.flag(mail["read"], "INBOX", add=[r"\Seen", not_junk])
    box.flag(unread, "INBOX", add=[not_junk])
    box.flag(mail["cleared"], "Junk", add=[not_junk])
    box.flag(spam(3), "Junk", add=[junk])
    assert labels(box, **mail) == {"marked": "spam", "cleared": "ham", "read": "ham"}
    box.flag(ham(0), "INBOX", add=[r"\Seen", not_junk], remove=[junk])
    assert labels(box, **mail)["marked"] == "ham"


def test_a_mass_move_is_held_although_it_is_reported_one_by_one(box):
    box.append("INBOX", *map(ham, range(104)))
    box.client.create_folder("Spam")
    for source, target in (("INBOX", "Spam"), ("Spam", "INBOX")):
        box.client.select_folder(source)
        for uids in batches(box.client.search(), 10):
            box.client.move(uids, target)
        assert labels(box) == {}
    box.move(ham(0), "INBOX", "Spam")
    assert labels(box, it=ham(0)) == {"it": "spam"}


def test_our_own_imap_doors_move_teaches_nothing(box, served):
    served.configure(f"{APART}\n[folders]\nfirst_lessons = 0\nspam = 'Junk'\n{box.account()}")
    box.sort()
    box.deliver(spam())
    box.sort()
    assert (box.where(spam()), labels(box)) == (["Junk"], {})


def test_with_the_daemon_down_a_move_goes_through(dovecot_version, site):
    with (
        dovecot_with_recipe(dovecot_version, "96-nbfilterd-learn.conf") as server,
        closing(Mailbox(server, site)) as box,
    ):
        box.deliver(ham())
        box.move(ham(), "INBOX", "Junk")
        box.append("INBOX", spam())
        assert (box.where(ham()), box.where(spam())) == (["Junk"], ["INBOX"])
