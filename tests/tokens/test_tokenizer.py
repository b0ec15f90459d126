import pickle
from zlib import crc32

import numpy as np
import pytest
from msgspec.structs import astuple

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.tokens.spec import VERSION, TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import FEATURE_SPACE
from tests.support.composing import HEAD, attachment, clues, html, multipart, part

TOKENIZER = Tokenizer(TokenizerSpec())
PHISH = (
    b'From: "service@bank.example.org" <x@mail.example.com>\nReply-To: y@example.net\nSubject: Act now!\n'
    + multipart(
        "mixed",
        html('Pay, pay today: <a href="http://192.0.2.7/login">www.example.org</a><img src="//cdn.example.com/a.gif">'),
        attachment(b"MZ", "application/octet-stream", "Invoice.pdf.exe"),
    )
)


def tokens(raw):
    return TOKENIZER.tokenize(read_excerpt(raw))


def test_clues():
    assert clues(PHISH) >= {
        *("pay", "pay today", "today :", "act", "subject:act", "subject:now !"),
        *("from:service", "reply-to:", "from:@example.com", "from:name shows another domain"),
        *("reply-to:in another than the sender's domain", "url:login", "image:example.com", "image:to the sender"),
        *("link:to an IP address", "link:shows another domain", "attachment:.exe", "attachment:invoice.pdf.exe"),
        "part:application/octet-stream base64",
    }


@pytest.mark.parametrize("name", [b"Example.org", b"Ada.Lovelace", b"ada.li@example.org"])
def test_an_honest_sender_raises_no_suspicion(name):
    head = b'From: "%b" <news@mail.example.org>\nReply-To: help@example.org\n' % name
    preview = '<div style="display:none">This week: pears' + "&zwnj;&nbsp;" * 400 + "</div>"
    found = clues(head + html(f'{preview}<a href="https://t.example.org/1">example.org</a> می\u200cخواهم'))
    assert "link:shows its own domain" in found
    assert not [clue for clue in found if "another" in clue or clue.startswith("flaw:")]


def test_the_arrays_keep_their_promises():
    found, spellings = tokens(PHISH), TOKENIZER.spell(read_excerpt(PHISH))
    assert [array.dtype for array in astuple(found)] == [np.uint32, np.uint32, np.uint32, np.float32]
    assert found.clues.tolist() == sorted(spellings.clues)
    assert " ".join(spellings.clues[key] for key in found.words.tolist()) == "act now pay pay today www example org"
    assert set(found.features.tolist()) == set(spellings.features)
    assert found.features.max() < FEATURE_SPACE
    assert found.values @ found.values == pytest.approx(1)


def test_tokens_cross_to_another_process_as_they_are():
    before, after = astuple(tokens(PHISH)), astuple(pickle.loads(pickle.dumps(tokens(PHISH))))
    assert [(it.dtype, it.tolist()) for it in after] == [(it.dtype, it.tolist()) for it in before]


def test_other_tokens_need_another_version():
    found = tokens(PHISH)
    assert (VERSION, crc32(found.clues.astype("<u4")), crc32(found.features.astype("<u4"))) == (
        2,
        560696769,
        3792552015,
    )


def test_an_empty_message_has_no_words():
    found = TOKENIZER.tokenize(Excerpt())
    assert len(found.words) == 0
    assert np.isfinite(found.values).all()


def test_dates_are_no_tokens():
    def dated(day, stamp):
        lines = f"Date: {day}\nReceived: from a by b; {day}\nX-Note: seen {day}\nX-Sent-Time: {stamp}\n"
        lines += f"In-Reply-To: <a@example.org>; from a friend, written long ago on {day}\n"
        lines += f"DKIM-Signature: v=1; t={stamp}; d=example.org; x={stamp}; b=abc\n"
        return tokens(lines.encode() + HEAD + part("hi"))

    first, second = (
        dated("Mon, 3 Mar 2025 10:00:00 +0000 (UTC)", 1740996000),
        dated("9 Nov 2002 23:59 -0800", 1036915140),
    )
    assert all(map(np.array_equal, astuple(first), astuple(second), strict=True))


def test_long_provider_headers_crowd_out_nothing():
    padding = b"".join(b"ARC-Seal: i=1; b=%b\nX-Provider-%d: %b\n" % (b"Ab" * 400, n, b"Cd/" * 300) for n in range(100))
    padded = TOKENIZER.spell(read_excerpt(padding + PHISH))
    assert set(padded.clues.values()) >= clues(PHISH)
    assert 'headers:"bank"' in padded.features.values()


def test_authentication_counts_only_from_the_named_host():
    raw = (
        b"Authentication-Results: MX.example.net (v2); spf=fail (said; dmarc=pass) smtp.mailfrom=a; dkim=none\n"
        b"Authentication-Results: mx.example.net.example.com; dkim=pass\n"
        b"ARC-Authentication-Results: i=1; mx.example.net; dkim=pass\n" + PHISH
    )
    assert clues(raw) == clues(PHISH)
    assert clues(raw, authentication_host="mx.example.net") - clues(PHISH) == {"auth:spf=fail", "auth:dkim=none"}
