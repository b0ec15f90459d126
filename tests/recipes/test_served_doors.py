"""The doors of the real daemon, with its workers and its store."""

import smtplib
import subprocess

import pytest

from tests.support import mail
from tests.support.daemon import Site
from tests.support.doors import send, without_stamp
from tests.support.faults import faulty, with_fault
from tests.support.milter_client import MilterClient, inserted
from tests.support.servers import free_ports, require, temporary_home, wait_until

CONFIG = """
daemon = {{ deadline_seconds = {deadline} }}
milter = {{ listen = "unix:{home}/milter" }}
spamd = {{ listen = "unix:{home}/spamd" }}
lmtp = {{ listen = "unix:{home}/lmtp", deliver = "maildir:{home}/lmtp-mail" }}
smtp = {{ listen = "127.0.0.1:{port}", deliver = "maildir:{home}/smtp-mail" }}
"""


@pytest.fixture
def site():
    with temporary_home("doors-") as home:
        site = Site(home).train()
        (site.port,) = free_ports(1)
        site.configure(CONFIG.format(home=home, port=site.port, deadline=30))
        yield site


def spamc(site, raw, *options):
    command = [require("spamc", "spamc"), "-F", "/dev/null", "-x", "-s", "99999999", "-U", site.home / "spamd"]
    return subprocess.run([*command, *options], input=raw, capture_output=True, timeout=60).stdout


def through_each_door(site, raw):
    """The X-Nbfilterd values, and the Maildir++ directories that were used. No door may change the message."""
    raw = raw.replace(b"\n", b"\r\n")
    with MilterClient(site.home / "milter") as milter:
        values = [inserted(milter.send(raw))["X-Nbfilterd"]]
    for kind, address in ((smtplib.LMTP, [str(site.home / "lmtp")]), (smtplib.SMTP, ["127.0.0.1", site.port])):
        with kind(*address, local_hostname="client.test", timeout=60) as client:
            client.ehlo()
            assert send(client, raw, "ada") == [250]
    files = list(site.home.glob("*-mail/**/new/*"))
    for copy in [spamc(site, raw), *(path.read_bytes() for path in files)]:
        assert without_stamp(copy) == raw
        values.append(copy[: copy.index(b"\r")].decode().removeprefix("X-Nbfilterd: "))
    assert len(values) == 4
    return set(values), {path.parent.parent.name for path in files}


def test_a_50_mb_message_is_scored_alike_at_every_door(site):
    with site.serving():
        (value,), directories = through_each_door(site, mail.spam() + (b"x" * 999 + b"\n") * 52_500)
    assert (value[:5], directories) == ("spam;", {".Spam"})


def test_mail_whose_scoring_never_ends_reaches_the_inbox(site):
    site.configure(CONFIG.format(home=site.home, port=site.port, deadline=0.2))
    with site.serving(faulty(site)):
        (value,), directories = through_each_door(site, with_fault("hang", mail.spam() + b"x\n" * 800_000))
    assert (value.endswith("reason=error"), directories) == (True, {"lmtp-mail", "smtp-mail"})


def test_after_sigkill_the_sockets_need_no_clean_up(site):
    with site.serving() as daemon:
        daemon.kill()
    assert (site.home / "milter").is_socket()
    with site.serving():
        assert through_each_door(site, mail.spam())[1] == {".Spam"}


def test_tell_teaches_one_user_and_no_other(site):
    site.configure(site.config_path.read_text() + "users = { share = false }")
    raw = mail.unfamiliar()
    with site.serving():
        before = spamc(site, raw, "-c", "-u", "bob")
        assert b"successfully" in spamc(site, raw, "-L", "spam", "-u", "Ada")
        assert b"already" in spamc(site, raw, "-L", "spam", "-u", "ada")
        assert site.lessons("ada") == (1, 0)
        wait_until(lambda: spamc(site, raw, "-c", "-u", "ada") != before)
        assert spamc(site, raw, "-c", "-u", "bob") == before
        assert b"successfully" in spamc(site, raw, "-L", "forget", "-u", "ada")
        assert site.lessons("ada") == (0, 0)


def test_a_rescue_from_spam_teaches_even_before_the_watch_has_seen_the_message(site):
    template, maildir = f"{site.home}/vmail/{{local}}", site.home / "vmail/ada"
    for leaf in ("cur", "new", "tmp"):
        (maildir / leaf).mkdir(parents=True)
    lmtp = f'lmtp = {{ listen = "unix:{site.home}/lmtp", deliver = "maildir:{template}" }}'
    site.configure(f'{lmtp}\nmaildir = {{ watch = "{template}" }}')
    with site.serving(), smtplib.LMTP(str(site.home / "lmtp"), local_hostname="client.test") as client:
        client.sendmail("", "ada", mail.spam().replace(b"\n", b"\r\n"))
        (filed,) = maildir.glob(".Spam/new/*")
        filed.rename(maildir / "cur" / f"{filed.name}:2,")
        wait_until(lambda: site.lessons("ada") == (0, 1))
