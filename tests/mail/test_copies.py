"""Every copy of a message gives one Excerpt, however it was saved or delivered."""

import base64

import pytest
from msgspec.structs import replace

from nbfilterd.mail.attached import attached_messages
from nbfilterd.mail.identity import identity
from nbfilterd.mail.reader import read_excerpt
from tests.support.composing import HEAD, attachment, html, multipart, part
from tests.support.dovecot import dovecot
from tests.support.postfix import postfix
from tests.support.servers import wait_until

MESSAGE = (
    b"Received: from laptop ([192.0.2.1])\n\tby out.example.org (Postfix) with ESMTPSA; 3 Mar 2025 10:00:00 +0000\n"
    b"Received: from app by laptop with HTTP; 3 Mar 2025 09:59:00 +0000\n"
    + b"References: %b\n" % (b"<0123456789@example.org>" * 50)
    + HEAD
    + multipart(
        "mixed",
        part("From here on\n>From there\n a NUL \0 too", "text/plain"),
        html('<p>Something <a href="https://example.com/long">unbroken</a></p>' * 60),
        attachment(bytes(range(256)), "image/png", "chart.png"),
    )
)


def split_as_postfix_does(line):
    return line if len(line) <= 998 else line[:998] + b"\n" + split_as_postfix_does(b" " + line[998:])


COPIES = {
    "CRLF": MESSAGE.replace(b"\n", b"\r\n"),
    "mboxo": MESSAGE.replace(b"\nFrom here", b"\n>From here") + b"\n",
    "mboxrd": MESSAGE.replace(b"\n>From ", b"\n>>From ").replace(b"\nFrom here", b"\n>From here"),
    "mutt": MESSAGE.replace(HEAD, HEAD + b"Status: RO\nX-Status: A\nContent-Length: 5\nLines: 3\nX-UID: 7\n"),
    "Thunderbird": b"X-Account-Key: a1\nX-UIDL: 9\nX-Mozilla-Status: 0001\nX-Mozilla-Keys:    \n" + MESSAGE,
    "Takeout": b"X-GM-THRID: 1790\nX-Gmail-Labels: Spam,Opened\n" + MESSAGE,
    "delivered": b"Return-Path: <ada@example.org>\nDelivered-To: bob@example.net\nX-Original-To: bob@example.net\n"
    b"Received: from mx.example.net\n\tby mx.example.net with LMTP\n\tid abc; 3 Mar 2025 10:00:02 +0000\n"
    b"Received: from out.example.org\n\tby mx.example.net (Postfix) with ESMTP; 3 Mar 2025 10:00:01 +0000\n" + MESSAGE,
    "delivered by Cyrus": b"Received: from mx by imap (Cyrus 3.10) with LMTPA\nX-Cyrus-Session-Id: imap-1\n" + MESSAGE,
    "split lines": b"\r\n".join(map(split_as_postfix_does, MESSAGE.split(b"\n"))),
    "NUL replaced": MESSAGE.replace(b"\0", b"\x80"),
    "judged": b"X-Nbfilterd: spam; score=1\nX-Spam-Flag: YES\nX-Spam-Status: Yes,\n\tscore=9\nX-Rspamd-Score: 9\n"
    b"X-Bogosity: Spam\nX-DSPAM-Result: Spam\nX-Forefront-Antispam-Report: SCL:9\nX-Virus-Scanned: yes\n" + MESSAGE,
    "subject tagged": MESSAGE.replace(b"Subject: ", b"Subject: ***SPAM*** [Spam] "),
}


@pytest.mark.parametrize("copy", COPIES)
def test_same_excerpt(copy):
    assert COPIES[copy] != MESSAGE
    found = read_excerpt(COPIES[copy])  # other filters' verdicts are kept apart, for a config that names one
    assert replace(found, provenance=replace(found.provenance, verdicts=())) == read_excerpt(MESSAGE)


def test_same_excerpt_after_postfix_and_dovecot():
    with dovecot() as mailboxes, postfix(mailboxes.lmtp_port) as server:
        server.send(COPIES["CRLF"], "bob")
        wait_until(lambda: mailboxes.messages("bob"))
        (stored,) = mailboxes.messages("bob")
    assert b"Delivered-To:" in stored
    assert read_excerpt(stored) == read_excerpt(MESSAGE)


def test_attached_messages_keep_their_bytes():
    second = HEAD + multipart("mixed", part(MESSAGE, "message/rfc822"), boundary="inner")
    forward = HEAD + multipart(
        "mixed",
        part("These are spam."),
        part(MESSAGE, "message/rfc822"),
        attachment(second, "application/octet-stream", "Offer.EML"),
        part(base64.encodebytes(MESSAGE), "message/rfc822", "Content-Transfer-Encoding: base64"),
        boundary="outer",
    )
    assert attached_messages(forward) == [MESSAGE, second, MESSAGE]
    assert identity(attached_messages(forward.replace(b"\n", b"\r\n"))[0]) == identity(MESSAGE)


def test_nothing_attached():
    assert attached_messages(MESSAGE) == []
