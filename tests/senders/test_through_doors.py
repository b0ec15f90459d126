"""The sender rules in the real daemon: what each door knows of the client, and of the users' own mail."""

import re
import select
import smtplib
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support import mail
from tests.support.daemon import Site
from tests.support.dns import dns_server, key_record, signed, silent_server
from tests.support.milter_client import MilterClient, inserted, packets
from tests.support.postfix import postfix
from tests.support.recipes import marked, recipe
from tests.support.senders import sent_by
from tests.support.servers import free_ports, wait_until
from tests.support.spamd import Door

GOOD, BAD, LISTED = "192.0.2.1", "198.51.100.7", "203.0.113.2"
RECORDS = """
txt-record=example.test,"v=spf1 ip4:192.0.2.1 -all"
txt-record=_dmarc.example.test,"v=DMARC1; p=reject"
txt-record=s1._domainkey.example.test,"{key}"
host-record=2.113.0.203.bl.example,127.0.0.2
server=/slow.example/127.0.0.1#{silent}
"""
CONFIG = """
[users]
default_domain = "example.test"
[senders]
verify = true
blocklists = ["bl.example"]
resolvers = ["{dns}"]
verify_seconds = 20
[daemon]
workers = 1
[milter]
listen = "127.0.0.1:{milter}"
[lmtp]
listen = "127.0.0.1:{lmtp}"
deliver = "maildir:{home}/delivered"
[smtp]
listen = "127.0.0.1:{smtp}"
deliver = "maildir:{home}/delivered"
"""
CASES = [
    (BAD, sent_by("bob@example.test", mail.ham()), "spam forged"),
    (GOOD, sent_by("bob@example.test", mail.spam()), "unsure internal"),
    (BAD, signed(sent_by("bob@example.test", mail.spam()), "example.test"), "unsure internal"),
    (LISTED, sent_by("a@far.example", mail.ham()), "unsure blocklist"),
]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    ports, site = dict(zip(("milter", "lmtp", "smtp"), free_ports(3), strict=True)), Site(tmp_path_factory.mktemp("s"))
    with ExitStack() as stack:
        silent = stack.enter_context(silent_server())
        dns = stack.enter_context(dns_server(RECORDS.format(key=key_record(), silent=silent.getsockname()[1])))
        spamd = Door(site.train(), CONFIG.format(dns=dns.address, home=site.home, **ports))
        stack.enter_context(site.serving())
        yield SimpleNamespace(site=site, ports=ports, spamd=spamd, silent=silent)


def stamped(text):
    return " ".join(re.search(r"(\w+); score=.*reason=(\w+)", text).groups())


def delivered(host):
    (path,) = wait_until(lambda: list(host.site.home.glob("delivered/**/new/*")))
    text = path.read_text()
    path.unlink()
    return stamped(text)


@pytest.mark.parametrize("door", ["milter", "lmtp", "smtp"])
def test_behind_postfix(host, door):
    name = {"milter": "milter.cf", "lmtp": "lmtp.cf", "smtp": "smtp-master.cf"}[door]
    settings = {"master" if door == "smtp" else "main": recipe(f"postfix/{name}", back=free_ports(1)[0], **host.ports)}
    with ExitStack() as stack:
        after = host.ports["lmtp"]
        if door == "milter":  # a second site delivers, and leaves the stamp as it is
            (after,) = free_ports(1)
            lmtp = f'[lmtp]\nlisten = "127.0.0.1:{after}"\ndeliver = "maildir:{host.site.home}/delivered"'
            stack.enter_context(
                Site(host.site.home / "next", f'users.opted_out = ["ada@example.test"]\n{lmtp}').serving()
            )
        mta = stack.enter_context(postfix(after, **settings))
        for client, raw, expected in CASES:
            with mta.client() as smtp:
                smtp.ehlo()
                smtp.docmd("XCLIENT", f"ADDR={client}")
                smtp.ehlo()
                smtp.sendmail("bob@example.test", ["ada@example.test"], marked(raw.replace(b"\r", b"")))
            assert delivered(host) == expected


def test_xforward_holds_for_one_message(host):
    with smtplib.SMTP("127.0.0.1", host.ports["smtp"], "client.test") as smtp:
        smtp.ehlo()
        assert smtp.docmd("XFORWARD", f"HELO=a+2Eexample ADDR=IPv6:::ffff:{BAD}")[0] == 250
        for expected in ("spam forged", "ham score"):
            smtp.sendmail("bob@example.test", ["ada"], marked(CASES[0][1]))
            assert delivered(host) == expected


@pytest.mark.parametrize(("client", "raw", "expected"), CASES, ids=range(len(CASES)))
def test_spamd_and_the_commands_read_our_received_line(host, client, raw, expected):
    trace = f"Return-Path: <bob@example.test>\nReceived: from x (x [{client}]) by mx.example.test with ESMTP; now\n"
    raw = trace.encode() + raw
    report = host.site.classify(raw)
    assert f"{report['verdict']} {report['reason']}" == " ".join(host.spamd.ask(raw)) == expected
    assert stamped(host.site.run("filter", input=raw).stdout) == expected


def test_mail_that_waits_for_the_dns_holds_up_no_other(host):
    host.silent.settimeout(30)
    with ExitStack() as stack:
        links = [stack.enter_context(MilterClient(("127.0.0.1", host.ports["milter"]))) for _ in range(50)]
        for number, milter in enumerate(links):
            milter.link.sendall(b"".join(packets(marked(sent_by(f"a@{number}.slow.example", mail.ham())))))
        host.silent.recv(512)
        assert host.spamd.ask(mail.spam()) == ("spam", "score")
        assert select.select([milter.link for milter in links], [], [], 0)[0] == []


def test_users_own_mail_at_the_milter_makes_correspondents(host):
    def send(to, headers=""):
        raw = marked(sent_by("cy@example.test", mail.ham(0, headers)))
        assert inserted(milter.send(raw, [to], login=b"cy")) == {}

    with MilterClient(("127.0.0.1", host.ports["milter"])) as milter:
        send("eve@evil.example", "Auto-Submitted: auto-replied\n")
        milter.send(marked(mail.ham()), ["eve@evil.example"])
        send("Hidden@far.example")
    host.spamd.wait_for("unsure", sent_by("hidden@far.example", mail.spam()), "cy")
    assert host.spamd.ask(sent_by("hidden@far.example", mail.spam()), "ada")[0] == "spam"
    assert host.spamd.ask(sent_by("eve@evil.example", mail.spam()), "cy")[0] == "spam"
