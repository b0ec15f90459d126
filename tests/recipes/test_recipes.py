"""The files in config/, with real Postfix, Dovecot and Sieve around the real daemon."""

import re
import smtplib
from contextlib import suppress

import pytest

from tests.support import mail
from tests.support.doors import door, message, without_stamp
from tests.support.postfix import postfix
from tests.support.recipes import FORGED, arrival, marked, recipe, signed_odd_mail, stamps
from tests.support.servers import free_ports, wait_until


@pytest.fixture(scope="module", params=["milter", "lmtp", "smtp"])
def mta(request, host):
    settings = {
        "milter": {"main": host.recipe("postfix/milter.cf")},
        "lmtp": {"main": host.recipe("postfix/lmtp.cf")},
        "smtp": {"master": host.recipe("postfix/smtp-master.cf")},
    }[request.param]
    with postfix(host.dovecot.lmtp_port, **settings) as server:
        server.door = request.param
        yield server


def test_spam_and_ham_are_filed_and_forged_stamps_are_gone(host, mta):
    for raw, folder, ours in [
        (mail.spam(1, FORGED), "Junk", [b"spam", b"YES"]),
        (mail.ham(1, FORGED), "INBOX", [b"ham"]),
    ]:
        mta.send(sent := marked(raw), "Ada")
        found, copy = arrival(host, "ada", sent)
        assert (found, stamps(copy)) == (folder, ours)


def test_install_day_hides_no_mail(host, mta):
    mta.send(sent := marked(mail.spam(2, FORGED)), "newcomer")
    folder, copy = arrival(host, "newcomer", sent)
    assert (folder, b"reason=untrained" in copy) == ("INBOX", True)


def test_only_lmtp_gives_several_recipients_their_own_verdicts(host, mta):
    mta.send(sent := marked(mail.spam(3)), "ada", "newcomer")
    assert arrival(host, "newcomer", sent)[0] == "INBOX"
    assert arrival(host, "ada", sent)[0] == ("Junk" if mta.door == "lmtp" else "INBOX")


def test_a_strict_dkim_signature_over_odd_8_bit_mail_still_verifies(host, mta):
    signed, verifies = signed_odd_mail()
    mta.send(signed, "ada")
    _, copy = arrival(host, "ada", signed)
    assert b"X-Nbfilterd: " in copy
    assert copy.endswith(signed)
    assert verifies(copy)


def test_one_session_with_a_login_halfway(host):
    with postfix(host.dovecot.lmtp_port, main=host.recipe("postfix/milter.cf")) as server, server.client() as smtp:
        sent = [marked(mail.spam(number)) for number in (4, 5, 6)]
        for raw in sent:
            if raw is sent[-1]:
                assert smtp.docmd("XCLIENT LOGIN=bob")[0] == 220
                smtp.ehlo()
            smtp.sendmail("", "ada@example.test", raw)
        assert [stamps(arrival(host, "ada", raw)[1]) for raw in sent] == [[b"spam", b"YES"]] * 2 + [[]]


def test_a_chrooted_milter_socket_a_refusal_and_a_daemon_that_is_down(host):
    main = re.sub(r"inet:[\d.:]+", "unix:nbfilterd/milter.sock", host.recipe("postfix/milter.cf"))
    with postfix(host.dovecot.lmtp_port, main=main) as server:
        settings = {"listen": f"unix:{server.home}/queue/nbfilterd/milter.sock", "owner": ":postfix"}
        with door("milter", settings | {"reject_above": 0.9}), pytest.raises(smtplib.SMTPDataError, match="as spam"):
            server.send(message("spam"), "ada")
        server.send(sent := marked(mail.spam(7)), "ada")
        folder, copy = arrival(host, "ada", sent)
    assert (folder, stamps(copy)) == ("INBOX", [])


def test_postfix_keeps_mail_while_the_next_hop_is_dead(host):
    with (
        door("lmtp", {"deliver": f"lmtp:127.0.0.1:{free_ports(1)[0]}"}) as lmtp,
        postfix(lmtp.address.port) as server,
    ):
        server.send(message(), "ada")
        wait_until(lambda: "status=" in server.log())
        assert re.search(r"status=deferred .* 451 4\.4\.1", server.log())


@pytest.mark.parametrize(("subject", "folder"), [("unsure", "Unsure"), ("error", "INBOX")])
def test_sieve_tells_unsure_mail_from_our_own_failure(host, subject, folder):
    with door("lmtp", {"deliver": f"lmtp:127.0.0.1:{host.dovecot.lmtp_port}"}) as lmtp:
        assert lmtp.send(sent := marked(b"") + message(subject), "bob@example.test") == [250]
    assert arrival(host, "bob", sent)[0] == folder


def test_dovecot_serves_what_was_written_straight_into_its_maildir(host):
    with host.dovecot.login("carol") as client:
        client.select_folder("Junk")
    deliver = f"maildir:{host.dovecot.home}/mail/{{local}}/Maildir"
    with door("lmtp", {"deliver": deliver}, folders={"unsure": "Filter/À voir"}) as lmtp:
        assert lmtp.send(message("unsure"), "carol") + lmtp.send(message("spam"), "carol") == [250, 250]
    with host.dovecot.login("carol") as client:
        assert "Filter.À voir" in [name for _, _, name in client.list_sub_folders()]
    for folder, subject in {"Filter.À voir": "unsure", "Junk": "spam"}.items():
        assert list(map(without_stamp, host.dovecot.messages("carol", folder))) == [message(subject)]


@pytest.mark.parametrize("verdict", ["spam", "unsure"])
def test_sieve_moves_no_mail_in_observe_mode(host, verdict):
    sent = marked(b"X-Spam-Flag: YES\n") + message(verdict)
    with door("lmtp", {"deliver": f"lmtp:127.0.0.1:{host.dovecot.lmtp_port}"}, scoring={"observe": True}) as lmtp:
        assert lmtp.send(sent, "bob@example.test") == [250]
    folder, copy = arrival(host, "bob", sent)
    assert (folder, stamps(copy)) == ("INBOX", [verdict.encode(), b"YES"])


@pytest.mark.parametrize("limit", ["message_size_limit", "hopcount_limit"])
def test_what_postfix_has_accepted_is_not_bounced_for_having_grown(host, limit):
    def padded(steps):
        if limit == "hopcount_limit":
            return marked(b"Received: by relay.test\n" * steps + mail.ham(9))
        return marked(mail.ham(9) + (b"x" * 48 + b"\n") * steps)

    limits = "message_size_limit = 2000\nhopcount_limit = 30"
    (back,) = free_ports(1)
    with (
        door("smtp", {"deliver": f"smtp:127.0.0.1:{back}"}) as smtp,
        postfix(
            host.dovecot.lmtp_port,
            main=limits,
            master=recipe("postfix/smtp-master.cf", smtp=smtp.address.port, back=back),
        ) as server,
    ):
        for steps in range(31, 0, -1):
            with suppress(smtplib.SMTPResponseException):
                server.send(largest := padded(steps), "ada")
                break
        assert 1 < steps < 31
        wait_until(lambda: server.log().count("status=") > 1 or "status=bounced" in server.log())
        assert "status=bounced" not in server.log()
        assert arrival(host, "ada", largest)[1].endswith(largest)
