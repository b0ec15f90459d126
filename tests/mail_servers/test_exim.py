"""The Exim recipe: Exim asks the spamd door, and delivers to Dovecot, whose Sieve rule files the mail."""

from contextlib import contextmanager

import pytest

from tests.support import mail
from tests.support.doors import door, message
from tests.support.mail_servers import exim
from tests.support.recipes import FORGED, arrival, is_read_alike, marked, recipe, signed_odd_mail, stamps
from tests.support.servers import free_ports


def exim_before(host, spamd_port):
    return exim(host.dovecot.home / "run/lmtp", spamd_port, recipe("exim/acl.conf"))


@pytest.fixture(scope="module")
def mta(host):
    with exim_before(host, host.ports["spamd"]) as server:
        yield server


@contextmanager
def scripted(host, **tables):
    with door("spamd", **tables) as spamd, exim_before(host, spamd.address.port) as server:
        yield server


def outcome(host, user, raw):
    folder, copy = arrival(host, user, raw)
    return folder, sorted(stamps(copy))


@pytest.mark.parametrize(
    ("raw", "user", "expected"),
    [
        (mail.spam(1, FORGED), "Ada", ("Junk", [b"YES", b"spam"])),
        (mail.spam(1) + (b"x" * 900 + b"\n") * 12_000, "ada", ("Junk", [b"YES", b"spam"])),
        (mail.ham(1, FORGED), "ada", ("INBOX", [b"ham"])),
        (mail.unfamiliar(), "ada", ("Unsure", [b"unsure"])),
        (mail.spam(1, FORGED), "newcomer", ("INBOX", [b"unsure"])),
    ],
    ids=["spam", "large", "ham", "unsure", "untrained"],
)
def test_mail_is_filed_and_forged_stamps_are_gone(host, mta, raw, user, expected):
    mta.send(sent := marked(raw), user)
    assert outcome(host, user, sent) == expected


def test_several_recipients_get_the_shared_models_verdict(host, mta):
    mta.send(sent := marked(mail.spam(2)), "ada", "bob")
    assert [b"reason=untrained" in arrival(host, user, sent)[1] for user in ("ada", "bob")] == [True, True]


def test_a_copy_that_is_also_for_somebody_who_opted_out_is_not_filed(host):
    with scripted(host, users={"default_domain": "example.test", "opted_out": ["out"]}) as server:
        server.send(sent := marked(b"") + message("spam"), "out", "ada")
        assert outcome(host, "out", sent) == ("INBOX", [b"spam"])


def test_a_strict_dkim_signature_still_verifies(host, mta):
    signed, verifies = signed_odd_mail()
    mta.send(signed, "ada")
    _, copy = arrival(host, "ada", signed)
    assert (len(stamps(copy)), copy.endswith(signed), verifies(copy)) == (2, True, True)


def test_the_door_sees_the_message_that_is_stored(host):
    with door("spamd") as spamd, exim_before(host, spamd.address.port) as server:
        server.send(sent := marked(mail.ham(3)), "ada")
        _, stored = arrival(host, "ada", sent)
    ((user, scanned),) = spamd.service.judged
    assert (user, is_read_alike(scanned, stored)) == ("ada", True)


def test_no_verdict_outlives_its_message_on_one_connection(host):
    (port,) = free_ports(1)
    sent = [marked(b"") + message(verdict) for verdict in ("spam", "ham", "spam", "ham", "spam", "ham")]
    settings, users = {"listen": f"127.0.0.1:{port}"}, {"default_domain": "example.test", "opted_out": ["out"]}
    recipients = ["ada", "out", "ada", "ada", "ada", "ada"]
    with exim_before(host, port) as server, server.client() as smtp:
        waiting = zip(recipients, sent, strict=True)

        def send(count):
            for _ in range(count):
                user, raw = next(waiting)
                smtp.sendmail("", f"{user}@example.test", raw)

        with door("spamd", settings, users=users):
            send(3)
        send(1)
        with door("spamd", settings):
            send(1)
            smtp.login("bob", "any")
            send(1)
        found = [outcome(host, *each) for each in zip(recipients, sent, strict=True)]
    assert found == [("Junk", [b"YES", b"spam"]), ("INBOX", [])] * 3


def test_in_observe_mode_nothing_is_filed_and_another_filters_flag_stays(host):
    with scripted(host, scoring={"observe": True}) as server:
        server.send(flagged := marked(b"X-Spam-Flag: YES\n") + message("ham"), "ada")
        server.send(spam := marked(b"") + message("spam"), "ada")
        assert outcome(host, "ada", flagged) == ("INBOX", [b"YES", b"ham"])
        assert outcome(host, "ada", spam) == ("INBOX", [b"spam"])


def test_the_configs_folders_are_obeyed(host):
    name = "Courrier à vérifier, mis de côté par le filtre"
    with scripted(host, folders={"unsure": "INBOX", "spam": name}) as server:
        server.send(spam := marked(b"") + message("spam"), "ada")
        server.send(unsure := marked(b"") + message("unsure"), "ada")
        assert arrival(host, "ada", unsure)[0] == "INBOX"
        assert arrival(host, "ada", spam, [name])[0] == name
