"""A pitch is read in whatever it is packed, and a link counts as where it leads."""

import base64

import pytest

from nbfilterd.mail import limits
from nbfilterd.mail.pdf import read_pdf
from nbfilterd.mail.reader import read_excerpt
from tests.support import files
from tests.support.browser import chromium
from tests.support.composing import HEAD, attachment, clues, html, multipart, part

URL = "https://claim.prize.example/go"
PAGE = f'<p>Collect your voucher <a href="{URL}">here</a></p>'
MESSAGE = b"Subject: Offer\n" + part(
    base64.encodebytes(PAGE.encode()), "text/html", "Content-Transfer-Encoding: base64"
)
PDF = files.pdf(b"BT /F1 12 Tf [(Collect) -300 (y) 20 (our)] TJ 0 -14 Td (vou\\143her) Tj ET", URL)
OCTETS = "application/octet-stream"

PACKED = {
    "page by its name": attachment(b"Hello" + PAGE.encode(), OCTETS, "doc.SHTML"),
    "page by its start": attachment(b"\xef\xbb\xbf<!DOCTYPE html>" + PAGE.encode(), "application/pdf", "doc"),
    "page in UTF-16": attachment(PAGE.encode("utf-16"), OCTETS, "doc.htm"),
    "message as a file": attachment(MESSAGE, OCTETS, "mail.eml"),
    "message in base64": attachment(MESSAGE, "message/rfc822", "mail"),
    "message inline": part(MESSAGE, "message/rfc822"),
    "page in a message in a message": attachment(
        multipart("mixed", attachment(b"To: a\n" + attachment(PAGE.encode(), OCTETS, "a.html"), OCTETS, "b.eml")),
        OCTETS,
        "c.eml",
    ),
    "SVG": attachment(
        f'<svg><a xlink:href="{URL}"><text>Collect your</text><text>voucher</text></a></svg>'.encode(),
        "image/svg+xml",
        "a",
    ),
    "refresh": attachment(
        f"""<meta http-equiv=Refresh content="0; URL='{URL}'">Collect your voucher""".encode(), "text/html", "a"
    ),
    "script": attachment(f"<script>location = '{URL}'</script>Collect your voucher".encode(), OCTETS, "a.html"),
    "relative link": attachment(
        b'<base href="https://prize.example"><a href=go>Collect your voucher</a>', OCTETS, "a.html"
    ),
    "invitation": part(files.invitation(f"Collect your voucher\\n{URL}"), "text/calendar"),
    "invitation as a file": attachment(files.invitation(PAGE), OCTETS, "invite"),
    "invitation beside a page": multipart(
        "alternative", html("Invited"), part(files.invitation(f"Collect your voucher {URL}"), "text/calendar")
    ),
    "PDF": attachment(PDF, "application/pdf", "a.pdf"),
    "PDF by its start": attachment(PDF, OCTETS, "a"),
    "past the limit of parts": multipart("mixed", *[part("")] * 2000, MESSAGE, *[b"\n"] * 50, boundary="inner"),
    "past the limit of depth": b"Content-Type: message/rfc822\n\n" * 100 + MESSAGE,
}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("case", PACKED)
def test_the_pitch_and_its_link_are_read(case, line_end):
    raw = HEAD + multipart("mixed", part("See attached."), PACKED[case], boundary="outer")
    assert clues(raw.replace(b"\n", line_end)) >= {"collect your", "voucher", "link:prize.example"}


def test_a_pdf_is_left_shut_when_the_message_says_enough():
    raw = HEAD + multipart("mixed", part("word " * limits.LITTLE_TEXT), PACKED["PDF"])
    assert "link:prize.example" not in clues(raw)


def test_a_pdf_that_a_browser_printed():
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_content(f"<h1>Récompense</h1>{PAGE}")
        text, links = read_pdf(tab.pdf())
    assert (text.split(), links) == (["Récompense", "Collect", "your", "voucher", "here"], [URL])


def test_a_link_among_a_pdfs_packed_objects():
    packed = files.stream(b"20 0 21 5 <<>> << /U#52I <%b> >>" % URL.encode().hex().encode(), b"/Type /ObjStm /First 10")
    assert URL in read_pdf(files.pdf(b"", "", b"", packed))[1]


@pytest.mark.parametrize(
    "content",
    [b"(Collect) Tj" + b" " * 20_000_000, b"(Collect) Tj" + b" /F1 Do" * 100_000, b"(Collect) Tj" + b"(\\" * 400_000],
    ids=["inflates", "draws itself", "open strings"],
)
def test_a_pdf_cannot_cause_endless_work(content):
    assert read_pdf(files.pdf(content, URL, b"/F1 6 0 R", files.stream(b"/F1 Do " * 1000, b"/Form"))) == (
        "Collect",
        [URL],
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://www.google.com/url?sa=t&q=https://claim.prize.example/go&usg=1",
        "https://www.google.com/amp/s/claim.prize.example/go",
        "https://claim-prize-example.translate.goog/go?_x_tr_sl=auto",
        "https://www.bing.com/ck/a?p=1&u=a1aHR0cHM6Ly9jbGFpbS5wcml6ZS5leGFtcGxlL2dv&ntb=1",
        "https://l.facebook.com/l.php?u=https%3A%2F%2Fclaim.prize.example%2Fgo",
        "https://a1.r.us-east-1.awstrack.me/L0/https:%2F%2Fclaim.prize.example%2Fgo/1/0100",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__claim.prize.example_go&d=Dw",
        "https://urldefense.com/v3/__https://claim.prize.example/go__;!!abc$",
        f"https://eur01.safelinks.protection.outlook.com/?data={'0' * 300}&url=https%3A%2F%2Fwww.google.com%2Furl"
        "%3Fq%3Dhttps%253A%252F%252Fclaim.prize.example",
    ],
    ids=range(9),
)
def test_a_redirecting_link_counts_as_its_target_too(url):
    for content in (html(f'<a href="{url}">here</a>'), part(url)):
        first, *_, last = read_excerpt(HEAD + content).links
        assert (first.url, last.domain) == (url[: len(first.url)], "prize.example")


@pytest.mark.parametrize(
    ("host", "is_disguise"), [("nam02.safelinks.protection.outlook.com", False), ("trick.example", True)]
)
def test_only_a_providers_wrapper_may_stand_for_the_shown_address(host, is_disguise):
    found = clues(HEAD + html(f'<a href="https://{host}/?url=https%3A%2F%2Fbank.example">bank.example</a>'))
    assert ("link:shows another domain" in found) == is_disguise
