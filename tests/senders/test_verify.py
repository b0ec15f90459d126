"""`verify = true`, against a real DNS server on loopback."""

import asyncio
import subprocess

import pytest

from nbfilterd.common.domain import Envelope, Label
from nbfilterd.config.senders import Senders
from nbfilterd.senders.verification import verify
from tests.support import mail
from tests.support.dns import dns_server, key_record, signed, silent_server
from tests.support.senders import Office, sent_by
from tests.support.servers import require

GOOD, BAD, LISTED = "192.0.2.1", "198.51.100.7", "203.0.113.2"


@pytest.fixture(scope="module")
def dns():
    with silent_server() as silent:
        records = f"""
txt-record=example.org,"v=spf1 mx include:_spf.example.org -all"
txt-record=_spf.example.org,"v=spf1 ip6:2001:db8::/32 -all"
mx-host=example.org,mx.example.org
host-record=mx.example.org,{GOOD}
txt-record=_dmarc.example.org,"v=DMARC1; p=reject"
txt-record=s1._domainkey.example.org,"{key_record()}"
txt-record=_dmarc.strict.example.org,"v=DMARC1; p=none; adkim=s; aspf=s"
host-record=2.113.0.203.bl.example,127.0.0.2
address=/refusing.example/127.255.255.254
server=/slow.example/slow._domainkey.example.org/127.0.0.1#{silent.getsockname()[1]}
"""
        with dns_server(records) as server:
            yield server


def own_mail(sender="bob@example.org"):
    return sent_by(sender, mail.ham())


def received(client, protocol="ESMTP", helo="out.example"):
    by = f"by mx.example.org (Postfix) with {protocol} id 4F\n\tfor <ada@example.org>; Mon, 4 Jan 2027 10:00:00 +0000"
    return f"Received: from {helo} (unknown [{client}])\n\t{by}\n".encode()


def found(dns, raw, client="", sender="bob@example.org", **settings):
    settings = Senders(verify=True, resolvers=(dns.address,), **{"verify_seconds": 20, **settings})
    checks = asyncio.run(verify(raw, Envelope(sender=sender, client=client, helo="out.example"), settings))
    return " ".join(f"{check.method}={check.result}" for check in checks)


def test_dkim_spf_and_dmarc(dns):
    raw = signed(own_mail(), "example.org")
    assert found(dns, raw, GOOD) == "dkim=pass spf=pass dmarc=pass"
    assert found(dns, raw.replace(b"\r\n", b"\n"), BAD) == "dkim=pass spf=fail dmarc=pass"
    assert found(dns, raw + b"P.S. Pay me.\r\n", BAD) == "dkim=fail spf=fail dmarc=fail"
    assert found(dns, own_mail(), "2001:db8::7") == "dkim=none spf=pass dmarc=pass"
    assert found(dns, own_mail("a@hq.example.org"), BAD, "") == "dkim=none spf=none dmarc=fail"
    assert found(dns, signed(own_mail("a@strict.example.org"), "example.org"), GOOD) == "dkim=pass spf=pass dmarc=fail"
    assert found(dns, own_mail("a@far.example"), BAD, "a@far.example") == "dkim=none spf=none dmarc=none"


def test_the_client_comes_from_our_own_received_line_only(dns):
    lmtp = b"Received: from mx.example.org ([127.0.0.1])\n\tby imap.example.org with LMTP id x; now\n"
    assert "spf=pass" in found(dns, b"Return-Path: <bob@example.org>\n" + lmtp + received(GOOD) + own_mail(), "", None)
    assert "spf=fail" in found(dns, received(BAD, helo=f"[{GOOD}]") + received(GOOD) + own_mail())
    for exim in (f"out.example ([{BAD}] helo=[{GOOD}])", f"[{BAD}] (port=25 helo=[{GOOD}])"):
        assert "spf=fail" in found(dns, f"Received: from {exim} by mx.example.org with esmtp\n".encode() + own_mail())


def test_our_own_users_and_programs_fail_nothing(dns):
    assert found(dns, received(BAD, "ESMTPSA") + own_mail(), BAD) == "dkim=none"
    assert found(dns, own_mail(), "127.0.0.1") == found(dns, own_mail(), "10.1.2.3") == "dkim=none"
    assert found(dns, own_mail()) == "dkim=none"


def test_what_the_dns_does_not_say_is_unknown(dns):
    assert "dmarc" not in found(dns, signed(own_mail(), "example.org", "slow"), BAD, verify_seconds=0.3)
    assert found(dns, own_mail("a@slow.example"), BAD, "a@slow.example", verify_seconds=0.3) == "dkim=none"


def test_a_signature_that_we_cannot_vouch_for_neither_passes_nor_fails(dns):
    partly = signed(own_mail(), "example.org", length=True) + b"P.S. Pay me.\r\n"
    padded = signed(own_mail(), "example.org") + b" " * 600_000 + b"x\r\n"
    assert found(dns, partly, BAD) == found(dns, padded, BAD) == "spf=fail"


def test_blocklists_and_the_cache(dns):
    lists = {"blocklists": ("refusing.example", "bl.example")}
    assert "dnsbl" not in found(dns, own_mail(), BAD, **lists)
    assert [found(dns, own_mail(), LISTED, **lists).count("dnsbl=fail") for _ in range(3)] == [1, 1, 1]
    assert dns.log().count("query[A] 2.113.0.203.bl.example") == 1


def test_opendkim_finds_the_same(dns, tmp_path):
    (tmp_path / "keys").write_text(f"s1._domainkey.example.org {key_record()}\n")
    (tmp_path / "conf").write_text(f"Mode v\nTestPublicKeys {tmp_path}/keys\nNameservers 127.0.0.1@{dns.port}\n")
    body = own_mail() + b"two  spaces \t\n\n\n"
    forms = [(head, rest) for head in (b"simple", b"relaxed") for rest in (b"simple", b"relaxed")]
    changes = [(b"", b""), (b"two  spaces", b"two spaces"), (b"\r\nTo:", b" \r\nTo:"), (b"two", b"ten")]
    ours, theirs = [], []
    for raw in (signed(body, "example.org", canonicalize=form).replace(*it) for form in forms for it in changes):
        (tmp_path / "mail").write_bytes(raw)
        command = [require("opendkim", "opendkim"), "-x", tmp_path / "conf", "-t", tmp_path / "mail"]
        theirs.append(b"succeeded" in subprocess.run(command, capture_output=True, check=True).stdout)
        ours.append("dkim=pass" in found(dns, raw))
    assert (ours, sum(ours)) == (theirs, 8)


def test_a_rescue_is_verified_too_so_a_forgery_cannot_borrow_it(dns, site):
    engine = Office(site, f'[senders]\nverify = true\nresolvers = ["{dns.address}"]\nverify_seconds = 20').engine
    engine.learn(signed(sent_by("bob@example.org", mail.unfamiliar()), "example.org"), Label.HAM, "ada")
    raw = sent_by("bob@example.org", mail.spam())
    assert [engine.classify(each, "ada").verdict for each in (signed(raw, "example.org"), raw)] == ["ham", "spam"]


def test_neither_padding_nor_the_clients_name_gets_a_forgery_past_dmarc(dns):
    assert "dmarc=fail" in found(dns, (b"X-Pad: " + b"x" * 900 + b"\n") * 300 + own_mail(), BAD)
    assert "dmarc=fail" in found(dns, received(BAD).replace(b"unknown", b"mail.example.by") + own_mail())
