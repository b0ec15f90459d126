import base64
import quopri
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilterd.mail import limits
from nbfilterd.mail.excerpt import Excerpt, Link, MimePart
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from tests.support.composing import HEAD, attachment, html, multipart, part

TEXT = "Lunch at the café on Friday, or else next week?"
BASE64 = base64.b64encode(TEXT.encode())


def encoded(content, encoding):
    return HEAD + part(content, "text/plain; charset=utf-8", f"Content-Transfer-Encoding: {encoding}")


READABLE = {
    "quoted-printable": encoded(quopri.encodestring(TEXT.encode()).replace(b"Fri", b"Fri=\n"), "Quoted-Printable"),
    "base64": encoded(BASE64, "base64"),
    "base64 without padding": encoded(base64.b64encode(f"{TEXT} ".encode()).rstrip(b"="), "base64"),
    "base64 with stray bytes": encoded(BASE64[:9] + b"!\xff*" + BASE64[9:], "base64"),
    "base64 with a spare letter": encoded(BASE64 + b"A", "base64"),
    "base64 in padded pieces": encoded(base64.b64encode(b"L") + base64.b64encode(TEXT[1:].encode()), "base64"),
    "text labelled base64": encoded(TEXT, "base64"),
    "unknown encoding": encoded(TEXT, "8-bits"),
    "unknown charset": HEAD + part(TEXT.encode("cp1252"), "text/plain; charset=default"),
    "charset that is a Python codec": HEAD + part(TEXT.encode("cp1252"), "text/plain; charset=rot13"),
    "UTF-8 labelled Latin-1": HEAD + part(TEXT, "text/plain; charset=iso-8859-1"),
    "no closing boundary": HEAD + multipart("mixed", part(TEXT)).removesuffix(b"--cut--\n"),
    "wrong boundary": HEAD + multipart("mixed", part(TEXT)).replace(b'"cut"', b'"other"'),
    "undeclared boundary": HEAD + multipart("mixed", part(TEXT)).replace(b'; boundary="cut"', b""),
    "unused boundary": HEAD + part(TEXT, "multipart/mixed; boundary=cut"),
    "boundary that starts another": HEAD + multipart("mixed", multipart("related", part(TEXT), boundary="cut2")),
    "part without headers": HEAD + multipart("mixed", b"\n" + TEXT.encode()),
    "no headers": TEXT.encode(),
    "no blank line": HEAD + TEXT.encode(),
    "badly folded header": b"X-Note: one\ntwo three\n" + encoded(BASE64, "base64"),
    "broken type": HEAD + part(TEXT, "text"),
    "HTML labelled plain": HEAD + part(f"<html><p>{TEXT}</p></html>"),
    "charset only in the page": HEAD + part(f'<meta charset="macintosh">{TEXT}'.encode("mac-roman"), "text/html"),
    "encoding with a comment": encoded(BASE64, "base64 (encoded)"),
    "soft break before a space": encoded(
        quopri.encodestring(TEXT.encode()).replace(b"Fri", b"Fri= \t\n"), "quoted-printable"
    ),
    "page with a name": HEAD + multipart("mixed", part(f"<p>{TEXT}", 'text/html; name="a.html"; charset=utf-8')),
    "false delimiters": HEAD
    + multipart("mixed", encoded(BASE64, "base64")).replace(b"\n\n--cut", b"\n\n" + b"--cutx\n" * 5000 + b"--cut", 1),
    "empty HTML version": HEAD + multipart("alternative", part(TEXT), html("<p></p>")),
}


@pytest.mark.parametrize("case", READABLE)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_text_is_read(case, line_end):
    assert read_excerpt(READABLE[case].replace(b"\n", line_end)).text == TEXT


def test_a_forwarded_message_is_doubtful():
    excerpt = read_excerpt(HEAD + multipart("mixed", part("Look"), part(encoded(BASE64, "base64"), "message/rfc822")))
    assert (excerpt.text, excerpt.whole_text) == ("Look", f"Look Hello {TEXT}")


def test_footer_after_base64_is_read():
    assert read_excerpt(encoded(BASE64 + b"\n-- \nThe list", "base64")).text == f"{TEXT} -- The list"


@pytest.mark.parametrize("raw", [HEAD, HEAD.rstrip(), HEAD + b"\n"])
def test_no_body(raw):
    excerpt = read_excerpt(raw)
    assert (excerpt.header("Subject"), excerpt.header("cc"), excerpt.text) == ("Hello", "", "")


@pytest.mark.parametrize(
    "subject",
    [
        "Привет, мир".encode(),
        "Привет, мир".encode("koi8-r"),
        b"=?windows-1251?Q?=CF=F0=E8=E2=E5=F2,_?=\n =?UTF-8?B?0LzQuNGA?=",
        b"=?utf-8?B?0J/RgNC40LLQtdGCLCDQ?= =?utf-8?b?vNC40YA?=",  # cut inside a letter, and not padded
    ],
)
def test_headers_are_decoded(subject):
    raw = b"Subject: %b\n%b" % (subject, part("", "text/plain; charset=koi8-r"))
    assert read_excerpt(raw).header("subject") == "Привет, мир"


def test_a_header_stays_one_line():
    assert read_excerpt(b"Subject: =?utf-8?q?a=0D=0ABcc:_b=1B[0m?=\n\n").header("subject") == "a Bcc: b[0m"


@pytest.mark.parametrize(
    "name",
    [
        'filename="=?utf-8?q?r=C3=A9sum=C3=A9.exe?="',
        "filename*=iso-8859-1''r%E9sum%E9.exe",
        "filename*0*=utf-8''r%C3%A9su;\n filename*1*=m%C3%A9; filename*2=\".exe\"",
    ],
)
def test_file_names_are_decoded(name):
    raw = HEAD + part("MZ", "application/octet-stream", f"Content-Disposition: attachment; {name}")
    assert read_excerpt(raw).parts[0].filename == "résumé.exe"


def test_text_after_a_huge_attachment():
    raw = HEAD + multipart("mixed", attachment(bytes(20_000_000), "application/pdf", "a.pdf"), part(TEXT))
    assert read_excerpt(raw).text == TEXT


def test_an_attached_file_does_not_drown_the_message():
    notes = attachment(b"see http://example.com/x and more " * 5000, "text/plain", "notes.txt")
    excerpt = read_excerpt(HEAD + multipart("mixed", notes, part(f"{TEXT} " * 3)))
    assert excerpt.text == " ".join([TEXT] * 3)
    assert [link.domain for link in excerpt.links] == ["example.com"]


def nested(depth):
    inner = part("deep")
    for level in range(depth):
        inner = multipart("mixed", inner, boundary=f"level{level}")
    return inner


@pytest.mark.parametrize(
    ("flaw", "content"),
    [
        ("too deep", lambda: multipart("mixed", part(TEXT), nested(1200))),
        ("too deep", lambda: multipart("mixed", part(TEXT), b"Content-Type: message/rfc822\n\n" * 5000)),
        ("too many parts", lambda: multipart("mixed", part(TEXT), *[part("x")] * 50_000)),
        ("too many tags", lambda: html(TEXT + "<b>" * 100_000)),
        ("too big", lambda: part(f"{TEXT} " * 100_000)),
        ("too many headers", lambda: b"".join(b"X-%d: y\n" % n for n in range(50_000)) + part(TEXT)),
    ],
)
def test_past_a_limit_the_start_is_still_read(flaw, content):
    excerpt = read_excerpt(HEAD + content())
    assert flaw in excerpt.flaws
    assert (excerpt.text or excerpt.whole_text).startswith(TEXT)
    assert len(excerpt.text) <= limits.MAX_TEXT
    assert len(excerpt.pack()) < 2000


PIECES = [
    *READABLE.values(),
    b"\n",
    b"\r",
    b"\0",
    b"--cut\n",
    b"=?utf-7?q?+2AA-?=",
    b"<a href=",
    b"&#xd800;",
    b"Subject:",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES) | st.binary(), st.integers(0, 300), st.booleans()), max_size=6))
def test_any_bytes_give_an_excerpt_that_can_be_stored_and_tokenized(cuts):
    excerpt = read_excerpt(b"".join(piece if is_whole else piece[start:] for piece, start, is_whole in cuts))
    assert Excerpt.unpack(excerpt.pack()) == excerpt
    tokenizer = Tokenizer(TokenizerSpec())
    (readings,) = tokenizer.tokenize_readings([excerpt])
    assert {key for _, tokens in readings for key in tokens.clues.tolist()} == set(tokenizer.spell(excerpt).clues)


def test_stored_excerpts_stay_readable():
    stored = bytes.fromhex(
        "28b52ffd20bff50400320a242590b56dbfee30955062fe50ac6696d36d29c94891ed36e92db952f253cbfe0f28b1f7affa15ee21"
        "0429ff56daf0d2ecc0453fd81a0e4d19891085f68c75d1553b864f0aa8f427bb7581ea8c321946d3775c0acaa554c2ff9302804a"
        "95f816dbf463f4f41b9bb19744d2d478d977fa2137e5d18b43769a00cad9a0a7d2f8184a769f62e0572f1086dea7d2d98c3bb98d"
        "030051185184421b269419"
    )
    assert Excerpt.unpack(stored) == Excerpt(
        headers=(("subject", "Hi"),),
        domains=(("from", "example.org"),),
        text="café",
        hidden="preview",
        links=(Link("http://example.com/", "example.com", "example.net", True),),
        markup=("p",),
        parts=(MimePart("image/png", "utf-8", "base64", "a.png", 7),),
        flaws=("too big",),
    )


@pytest.mark.parametrize("damaged", [b"", b"nonsense", Excerpt(text="hello").pack()[:-2]])
def test_a_damaged_excerpt_is_refused(damaged):
    with pytest.raises(ValueError, match="damaged"):
        Excerpt.unpack(damaged)


@pytest.mark.parametrize("filler", [(1 << 20) - 12, (1 << 20) - 1, 1 << 20, 16 << 20])
def test_a_field_is_found_anywhere_in_a_huge_header_which_is_not_copied(filler):
    raw = b"X: " + b"x" * (filler - 4) + b"\nSubject: the pitch\n"
    tracemalloc.start()
    headers = read_excerpt(raw).headers
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert headers == (("subject", "the pitch"),)
    assert peak < 8 << 20
