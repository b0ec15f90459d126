"""The milter door under Sendmail, which delivers to Dovecot."""

import re
import smtplib
from contextlib import ExitStack

import pytest

from nbfilterd.mail.identity import identity
from tests.support import mail
from tests.support.doors import door, message
from tests.support.dovecot import PASSWORD
from tests.support.mail_servers import sendmail
from tests.support.recipes import FORGED, arrival, marked, recipe, signed_odd_mail, stamps


def sendmail_before(host, milter_port):
    return sendmail(host.dovecot.lmtp_port, recipe("sendmail/milter.mc", milter=milter_port))


@pytest.fixture(scope="module")
def mta(host):
    with sendmail_before(host, host.ports["milter"]) as server:
        yield server


@pytest.mark.parametrize(
    ("raw", "user", "expected"),
    [
        (mail.spam(1, FORGED), "Ada", ("Junk", [b"spam", b"YES"])),
        (mail.spam(1) + (b"x" * 900 + b"\n") * 24_000, "ada", ("Junk", [b"spam", b"YES"])),
        (mail.ham(1, FORGED), "ada", ("INBOX", [b"ham"])),
        (mail.unfamiliar(), "ada", ("Unsure", [b"unsure"])),
        (mail.spam(1, FORGED), "newcomer", ("INBOX", [b"unsure"])),
    ],
    ids=["spam", "large", "ham", "unsure", "untrained"],
)
def test_mail_is_filed_and_forged_stamps_are_gone(host, mta, raw, user, expected):
    mta.send(sent := marked(raw), user)
    folder, copy = arrival(host, user, sent)
    assert (folder, stamps(copy)) == expected, copy[:900]


def test_one_session_carries_several_messages_and_an_abandoned_one(host, mta):
    sent = [marked(raw) for raw in (mail.spam(2), mail.ham(2), mail.spam(3))]
    with mta.client() as smtp:
        for raw in sent:
            smtp.ehlo_or_helo_if_needed()
            assert (smtp.mail("")[0], smtp.rcpt("newcomer@example.test")[0], smtp.rset()[0]) == (250, 250, 250)
            smtp.sendmail("", "ada@example.test", raw)
    assert [arrival(host, "ada", raw)[0] for raw in sent] == ["Junk", "INBOX", "Junk"]


def test_mail_from_a_user_who_logged_in_is_not_stamped(host, mta):
    with mta.client() as smtp:
        smtp.login("bob@example.test", PASSWORD)
        smtp.sendmail("bob@example.test", "ada@example.test", sent := marked(mail.spam(5, FORGED)))
    folder, copy = arrival(host, "ada", sent)
    assert (folder, stamps(copy)) == ("INBOX", [])


def test_the_message_is_as_sendmail_would_deliver_it_without_us(host, mta):
    signed, _ = signed_odd_mail()
    mta.send(signed, "ada")
    with sendmail(host.dovecot.lmtp_port, "") as plain:
        plain.send(signed, "bob")
        copies = [arrival(host, user, signed)[1] for user in ("ada", "bob")]
    ours, theirs = (copy[copy.index(b"DKIM-Signature") :] for copy in copies)
    assert (b"X-Nbfilterd: " in copies[0], ours) == (True, theirs)


def test_a_refusal_the_queue_id_and_a_daemon_that_is_down(host):
    with ExitStack() as stack:
        with door("milter", {"reject_above": 0.9}) as milter:
            server = stack.enter_context(sendmail_before(host, milter.address.port))
            with pytest.raises(smtplib.SMTPDataError, match="as spam"):
                server.send(message("spam"), "ada")
            server.send(sent := marked(mail.ham(4)), "ada")
            envelope = milter.service.envelope
            _, stored = arrival(host, "ada", sent)
            assert re.search(rb"ESMTP id (\w+)", stored)[1].decode() == envelope.queue_id
            assert identity(milter.service.judged[-1][1]) == identity(stored)
        server.send(sent := marked(mail.spam(4)), "ada")
        folder, copy = arrival(host, "ada", sent)
    assert (folder, stamps(copy)) == ("INBOX", [])
