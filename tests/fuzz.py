"""Fuzz the parsers that this project wrote itself. Not part of the test run; needs `pip install atheris`.

usage: python -m tests.fuzz TARGET [FOLDER_OF_SEEDS] [-max_total_time=SECONDS]
TARGET: mail, html, css, pdf, calendar, link, mbox, milter, spamd, smtp or matrix
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nbfilterd"]):
    from nbfilterd.common.domain import FAILED, NbfilterdError
    from nbfilterd.doors.milter import codec as milter_codec
    from nbfilterd.doors.smtp.data import DataReader
    from nbfilterd.doors.smtp.envelope import Party
    from nbfilterd.doors.spamd import codec as spamd_codec
    from nbfilterd.evaluation.matrix import read_matrix
    from nbfilterd.mail.attached import attached_messages
    from nbfilterd.mail.calendar import events_in
    from nbfilterd.mail.excerpt import Excerpt
    from nbfilterd.mail.identity import identity
    from nbfilterd.mail.links import links_to
    from nbfilterd.mail.pdf import read_pdf
    from nbfilterd.mail.raw import unwrap
    from nbfilterd.mail.reader import read_excerpt
    from nbfilterd.mail.replies import answered_ids
    from nbfilterd.mail.stamp import read_stamp, stamp
    from nbfilterd.mail.wrappers import lesson_identity
    from nbfilterd.sources import Unreadable, list_bytes
    from nbfilterd.tokens.spec import TokenizerSpec
    from nbfilterd.tokens.tokenizer import Tokenizer
from tests.support import files
from tests.support import mail as samples
from tests.support.milter_client import negotiation, packets

TOKENIZER = Tokenizer(TokenizerSpec(authentication_hosts=("mx.example.test",), upstream_filter="rspamd"))
LETTER = samples.spam().replace(b"\n", b"\r\n")
SCRATCH = tempfile.TemporaryDirectory()


def mail(data):
    excerpt = read_excerpt(data)
    assert Excerpt.unpack(excerpt.pack()) == excerpt
    (readings,) = TOKENIZER.tokenize_readings([excerpt])
    assert {key for _, tokens in readings for key in tokens.clues.tolist()} == set(TOKENIZER.spell(excerpt).clues)
    assert readings[0][1].clues.tolist() == TOKENIZER.tokenize(excerpt).clues.tolist()
    for reader in (identity, lesson_identity, attached_messages):
        reader(data)
    answered_ids(excerpt)
    assert read_stamp(unwrap(stamp(data, FAILED, observe=False))) == FAILED


def html(data):
    TOKENIZER.tokenize(read_excerpt(b"Content-Type: text/html; charset=utf-8\n\n" + data))


def css(data):
    page = b'<body id=b><div class=a><p style="%b">x<a href=y>z</a></p><p class="c d">w</div>'
    html(b"<style>%b</style>%b" % (data, page % data.rpartition(b"{")[2]))


def pdf(data):
    text, links = read_pdf(data)
    "".join([text, *links]).encode()  # no lone surrogates


def calendar(data):
    events_in(data, "")


def link(data):
    links_to(data.decode(errors="replace"), "example.org")


def mbox(data):
    for item in list_bytes("-", data):
        with suppress(Unreadable):
            item.is_deleted(item.read())


def milter(data):
    codec = milter_codec.Codec()
    codec.feed(data)
    with suppress(milter_codec.ProtocolError):
        for event in iter(codec.next_event, milter_codec.Signal.NEED_DATA):
            if isinstance(event, milter_codec.Message):
                codec.edits(event, ["X-Nbfilterd"], [("X-Nbfilterd", "ham")])
            elif event is milter_codec.Signal.QUIT:
                break


def spamd(data):
    codec = spamd_codec.Codec(10_000)
    with suppress(spamd_codec.Refusal):
        assert codec.feed(data) or codec.finish()


def smtp(data):
    Party.parse("FROM:", data.partition(b"\n")[0].decode(errors="surrogateescape"))
    reader = DataReader(10_000)
    if reader.feed(data) is not None:
        reader.message()


def matrix(data):
    path = Path(SCRATCH.name, "matrix")
    path.write_bytes(data)
    with suppress(NbfilterdError):
        read_matrix(path)


SEEDS = {
    mail: LETTER,
    html: b"<style>.a{display:none}</style><p class=a style='color:#fff;font-size:1px'>x<a href='http://a.test'>b.test",
    css: b"@import url(a);@media screen and (max-width:60em){"
    b".a>p:not(.c) a,#b .d::before{color:rgb(1 2 3/50%)!important}}"
    b":root{--a:#fff}/**/p:nth-child(2n){font:0/0 a;background:var(--a);"
    b"margin:-1e3px;opacity:.5;height:2px;overflow:clip}",
    pdf: files.pdf(b"", "http://a.test", b"/F1 6 0 R", b"<< /Type0 /ToUnicode 7 0 R >>").replace(b"s 4 0", b"s 8 0")
    + b"7 0 obj stream\nbeginbfchar <01> <0041> endbf beginbfrange <02> <04> [<42>] <05> <06> <0043> endbf endstream\n"
    b"8 0 obj /Form stream\n/F1 9 Tf [<0001> -200 (a\\051)] TJ 0 1 Td /Contents Do endstream\n"
    b"9 0 obj /ObjStm /First 5 /AHx /A85 stream\n10 0 <<>>",
    calendar: files.invitation("a\\nb <b>c</b>"),
    link: b"https://a.test/amp/s/b.test?u=https-3A__c.test&q=https%3A%2F%2Fd.translate.goog/aHR0cHM6Ly9lLnRlc3Q",
    mbox: b"From a Mon Jan  4 10:00:00 2027\nX-Status: D\n\n>From b\n\nFrom \nA: b\n",
    milter: negotiation() + b"".join(packets(LETTER)),
    spamd: b"CHECK SPAMC/1.5\r\nUser: a\r\nCompress: zlib\r\nContent-length: 3\r\n\r\nabc",
    smtp: b"FROM:<a@b.test> BODY=8BITMIME\r\n..\r\n.\r\n",
    matrix: b"title\n2 3\na b c\n1 0 2 1 1 -1\n0 2 1 -1\n",
}

if __name__ == "__main__":
    targets = {target.__name__: target for target in SEEDS}
    target = targets.get(sys.argv[1] if sys.argv[1:] else "") or sys.exit(__doc__)
    found = Path(SCRATCH.name, "found")  # the first folder is the one that libFuzzer writes to
    samples.write_folder(found, [SEEDS[target]])
    atheris.Setup([sys.argv[0], str(found), "-timeout=5", "-max_len=20000", *sys.argv[2:]], target)
    atheris.Fuzz()
