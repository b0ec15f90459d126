"""Gmail's folders, laid out in Dovecot. All Mail holds all but Spam and Trash; the tests keep it so, as Gmail would."""

from contextlib import closing

import pytest

from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox

ALL, SPAM, TRASH = "[Gmail]/Alle Nachrichten", "[Gmail]/Spam", "[Gmail]/Trash"


@pytest.fixture(scope="module")
def server():
    with dovecot(separator="/", mailboxes={ALL: r"\All", SPAM: r"\Junk", TRASH: r"\Trash"}) as running:
        yield running


@pytest.fixture
def gmail(server, trained):
    with closing(Mailbox(server, trained)) as box:
        box.configure()
        box.sort()
        yield box


def copy(box, raw, source, target):
    with box.holding(raw, source) as (client, uid):
        client.copy(uid, target)


def remove(box, raw, folder):
    box.flag(raw, folder, add=[r"\Deleted"])
    box.client.expunge()


def test_archiving_from_spam_or_unsure_is_a_correction(gmail):
    gmail.deliver(spam(0), spam(1), unfamiliar(0), unfamiliar(1), ham())
    for raw in (unfamiliar(0), unfamiliar(1), ham()):
        copy(gmail, raw, "INBOX", ALL)
    gmail.sort()
    gmail.move(spam(0), SPAM, ALL)
    remove(gmail, unfamiliar(0), "Unsure")
    remove(gmail, ham(), "INBOX")
    gmail.sort()
    learned = gmail.learned(spam=spam(0), unsure=unfamiliar(0))
    assert learned == {"spam": "ham correction", "unsure": "ham correction"}


def test_leaving_for_anywhere_else_is_no_archiving(gmail):
    gmail.deliver(spam(0), spam(1), unfamiliar(0), unfamiliar(1))
    for raw in (unfamiliar(0), unfamiliar(1)):  # these linger there, as Gmail is slow to catch up
        copy(gmail, raw, "INBOX", ALL)
    gmail.sort()
    remove(gmail, spam(0), SPAM)
    gmail.move(unfamiliar(0), "Unsure", TRASH)
    gmail.move(unfamiliar(1), "Unsure", SPAM)
    gmail.sort()
    copy(gmail, spam(1), SPAM, ALL)
    gmail.move(spam(1), SPAM, "Samples/Spam")
    gmail.sort()
    assert gmail.learned(junked=unfamiliar(1)) == {"junked": "spam correction"}


def test_all_mail_is_opened_only_for_what_went_missing(gmail):
    with ImapProxy(gmail.server.imap_port) as proxy:
        gmail.configure(port=proxy.port)
        gmail.deliver(spam(), ham())
        gmail.sort()
        gmail.move(spam(), SPAM, "INBOX")
        gmail.sort()
    assert not proxy.sent(".*Nachrichten")
