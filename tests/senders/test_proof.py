"""Who sent it: the From address, and what the trusted server's Authentication-Results prove of it."""

import authres
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilterd.config import Config
from nbfilterd.config.text import Text
from nbfilterd.mail.authentication import checks, server_name
from nbfilterd.mail.provenance import MAX_FIELD
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.senders.sender import identify

HOSTS = ("MX.example.org", "dmarc.icloud.com", "dkim-verifier.icloud.com", "protection.outlook.com")


def sender(*results, author="Ann <ann@news.bank.example>", hosts=HOSTS):
    fields = "".join(f"Authentication-Results: {value}\n" for value in results)
    excerpt = read_excerpt(f"{fields}From: {author}\n\nHello\n".encode())
    return identify(excerpt, Config(text=Text(authentication_host=hosts)))


@pytest.mark.parametrize(
    ("proof", "results"),
    [
        ("proven", ["mx.example.org; dmarc=pass header.from=news.bank.example"]),
        ("proven", ["mx.example.org 1;\n\tDKIM = Pass (2048-bit key; unprotected) header.i=@Bank.example"]),
        ("proven", ["mx.example.org/4F3A21; spf=pass smtp.remote-ip=2001:db8::1 smtp.mailfrom=a=b@bank.example"]),
        ("proven", ['"mx.example.org"; dkim/1=pass header.b=ab/+c= header.d="bank.example";']),
        ("proven", ["(a (nested) remark) mx.example.org; dmarc=pass (p=none (really))"]),
        ("proven", ["spf=none (sender IP is 192.0.2.1) smtp.mailfrom=x.example;dmarc=pass action=none;compauth=pass"]),
        ("proven", ["dmarc.icloud.com; dmarc=none", "dkim-verifier.icloud.com; dkim=pass header.d=bank.example"]),
        ("proven", ["mx.example.org; dkim=fail header.d=bank.example; dkim=pass header.d=bank.example"]),
        ("proven", ["mx.example.org; spf=fail smtp.mailfrom=bank.example; dkim=pass header.d=bank.example"]),
        ("failed", ["mx.example.org; dmarc=fail (p=reject)", "mx.example.org; dmarc=pass"]),
        ("failed", ["mx.example.org; spf=none smtp.mailfrom=ü(@x.example); dmarc=fail"]),
        ("failed", ["mx.example.org; dkim=none", "mx.example.org; spf=fail smtp.mailfrom=bank.example"]),
        ("failed", ["mx.example.org; dkim=none; spf=fail smtp.mailfrom=bank.example", "mx.example.org; dmarc=pass"]),
        ("proven", ["mx.example.org; dkim=none; spf=pass smtp.mailfrom=bank.example", "mx.example.org; dmarc=pass"]),
        ("unknown", []),
        ("unknown", ["mx.example.org; none"]),
        ("unknown", ["mx.example.org; spf=fail smtp.mailfrom=bank.example"]),
        ("unknown", ["mx.example.org; dkim=temperror; spf=fail smtp.mailfrom=bank.example; dmarc=temperror"]),
        ("unknown", ["mx.example.org.evil.example; dmarc=pass", "a.mx.example.org; dmarc=pass"]),
        ("unknown", ["mx.example.org; dkim=pass header.d=evil.example; dmarc=pass header.from=evil.example"]),
        ("unknown", ["mx.example.org; dkim=none", "mx.example.org; dkim=pass header.d=bank.example"]),
        ("unknown", ["mx.example.org; spf=none (of (x) ; dkim=pass header.d=bank.example )"]),
        ("unknown", ['mx.example.org; spf=none (of "); dmarc=pass ("@evil.example)']),
        ("unknown", ['mx.example.org; spf=pass smtp.mailfrom="; dmarc=pass @bank.example"@evil.example']),
        ("unknown", ["mx.example.org; spf=none smtp.helo==?utf-8?q?=3B_dmarc=3Dpass?="]),
    ],
)
def test_proof(proof, results):
    assert sender(*results).proof == proof


@pytest.mark.parametrize(
    ("kept", "rest"),
    [
        ("; dkim=pass header.d=bank.example", ".evil.example; dmarc=fail"),
        ('; spf=none smtp.mailfrom="; dmarc=pass ;', '"@evil.example; dmarc=fail'),
    ],
)
def test_a_field_that_a_sender_has_swollen_proves_nothing(kept, rest):
    start = "mx.example.org; dkim=permerror header.s=".ljust(MAX_FIELD - len(kept), "s")
    assert sender(start + kept + rest).proof == "failed"
    assert sender(f"mx.example.org{'; dkim=fail' * 50}; dmarc=fail", "mx.example.org; dmarc=pass").proof == "failed"


def test_a_field_without_a_name_counts_only_at_microsoft():
    assert sender("dmarc=pass", hosts="mx.example.org").proof == "unknown"
    assert sender("; dmarc=pass", "dmarc=pass", hosts="").proof == "unknown"


@pytest.mark.parametrize(
    "author",
    [
        "Eve@Evil.example",
        "boss@bank.example <eve@evil.example>",
        '"Boss <boss@bank.example>" <eve@evil.example>',
        '"Boss, \\"boss@bank.example\\"" <eve@evil.example.>',
        "eve@evil.example (Boss (the) <boss@bank.example>)",
        "<eve@evil.example> =?utf-8?q?=3Cboss@bank.example=3E?=",
        "=?utf-8?q?=22?= <eve@evil.example>",
        "Doe, Eve" + " padding" * 300 + "\n <eve@evil.example>",
        "Staff: eve@evil.example;",
    ],
)
def test_a_display_name_never_gives_the_address(author):
    assert sender(author=author).address == "eve@evil.example"


def test_one_authors_proof_does_not_cover_another():
    for author in ("a@evil.example, b@bank.example", "a@evil.example\nFrom: b@bank.example"):
        assert sender("mx.example.org; dmarc=pass", author=author).proof == "failed"


WORDS = st.text("abcxyz", min_size=1, max_size=5)
COMMENTS = st.recursive(st.sampled_from(["", "; dkim=pass", "\\)", "a"]), lambda inner: inner.map("x ({}) y".format))
CLAUSES = st.tuples(st.sampled_from(["pass", "fail", "none"]), COMMENTS, WORDS).map(
    lambda parts: "dkim={} ({}) header.d={}.example".format(*parts)
)


@given(WORDS, st.lists(CLAUSES, min_size=1, max_size=3))
def test_well_formed_fields_read_as_authres_reads_them(host, clauses):
    value = f"{host}; {'; '.join(clauses)}"
    theirs = authres.AuthenticationResultsHeader.parse(f"Authentication-Results: {value}")
    assert server_name(value) == theirs.authserv_id
    assert [check[:3] for check in checks(value)] == [(it.method, it.result, it.header_d) for it in theirs.results]


@given(st.text('ab@<>()",;:=\\ ?./ü\0', max_size=40))
def test_no_field_raises(text):
    assert sender(f"mx.example.org; {text}", text, author=text).proof in ("unknown", "failed")
