"""An IMAP server that is not Dovecot: sorted and learned from over IMAP, and as the LMTP door's next hop."""

from contextlib import closing

import pytest

from tests.support.doors import door, message
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mail_servers import cyrus
from tests.support.mailbox import Mailbox
from tests.support.recipes import is_read_alike, marked, signed_odd_mail, stamps
from tests.support.servers import wait_until


@pytest.fixture(scope="module", params=["INBOX.", ""], ids=["debian", "upstream"])
def server(request):
    with cyrus(request.param) as running:
        running.prefix = request.param
        yield running


@pytest.fixture
def box(server, site):
    with closing(Mailbox(server, site.train())) as box:
        box.configure()
        yield box


def labels(box, **mail):
    return {name: lesson.split()[0] for name, lesson in box.learned(**mail).items()}


def test_mail_is_sorted_and_moves_teach(box, server):
    junk, unsure = server.prefix + "Junk", server.prefix + "Unsure"
    box.sort()
    box.deliver(spam(0), spam(1), ham(0), ham(1), unfamiliar())
    box.sort()
    assert [box.where(raw) for raw in (spam(0), ham(0), unfamiliar())] == [[junk], ["INBOX"], [unsure]]
    assert labels(box) == {}
    box.move(spam(0), junk, "INBOX")
    box.move(spam(1), junk, server.prefix + "Trash")
    box.move(ham(0), "INBOX", junk)
    box.flag(ham(1), "INBOX", add=[r"\Seen", "$Junk"])
    box.move(unfamiliar(), unsure, server.prefix + "Projects")
    box.sort()
    mail = {"rescued": spam(0), "missed": ham(0), "marked": ham(1), "kept": unfamiliar()}
    assert labels(box, **mail) == {"rescued": "ham", "missed": "spam", "marked": "spam", "kept": "ham"}
    assert box.where(spam(0)) == ["INBOX"]


def test_day_one_learns_from_the_folders(box, server):
    box.append(server.prefix + "Junk", spam())
    box.append("INBOX", ham(), flags=[r"\Seen"])
    box.sort()
    assert labels(box, spam=spam(), ham=ham()) == {"spam": "spam", "ham": "ham"}


def test_a_subfolder_with_accents_is_made_and_subscribed(box, server):
    box.configure('[folders]\nunsure = "Tri/À vérifier"')
    box.sort()
    box.deliver(unfamiliar())
    box.sort()
    name = "INBOX.Tri.À vérifier" if server.prefix else "Tri/À vérifier"
    assert box.where(unfamiliar()) == [name]
    assert name in [name for _, _, name in box.client.list_sub_folders()]


def test_a_folder_that_somebody_else_shares_teaches_nothing(box, server):
    box.sort()
    with closing(Mailbox(server, box.site)) as other:
        other.append(server.prefix + "Junk", spam())
        other.client.setacl(server.prefix + "Junk", box.user, "lrs")
        box.sort()
        other.append(server.prefix + "Junk", spam(1))
        assert any(other.user in name for _, _, name in box.client.list_folders())
    box.deliver(spam(2))
    box.sort()
    assert (box.where(spam(2)), labels(box)) == ([server.prefix + "Junk"], {})


def test_the_daemon_sorts_new_mail_and_catches_up_after_a_restart(box, server):
    box.sort()
    with box.site.serving():
        box.deliver(spam(0))
        wait_until(lambda: box.where(spam(0)) == [server.prefix + "Junk"])
        server.restart()
        box.client.shutdown()
        box.client = server.login(box.user)
        box.deliver(spam(1))
        wait_until(lambda: box.where(spam(1)) == [server.prefix + "Junk"])


def test_the_lmtp_door_delivers_whole_copies_and_passes_refusals_on(server):
    (signed, verifies), plain = signed_odd_mail(), marked(ham())
    with door("lmtp", {"deliver": f"lmtp:127.0.0.1:{server.lmtp_port}"}) as lmtp:
        assert lmtp.send(signed, "ada@example.test", "strict@example.test") == [250, 250]
        assert lmtp.send(plain, "bob@example.test") == [250]
        assert lmtp.send(marked(b"") + message(body=b"\0\r\n"), "ada@example.test") == [554]
    for user, ours in {"ada": [b"ham"], "strict": [b"spam", b"YES"]}.items():
        (copy,) = server.messages(user)
        assert (stamps(copy[: copy.index(b"DKIM")]), verifies(copy)) == (ours, True)
    assert is_read_alike(plain, *server.messages("bob"))
