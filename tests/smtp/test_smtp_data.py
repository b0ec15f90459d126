import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilterd.common.domain import FAILED
from nbfilterd.doors.smtp import data
from nbfilterd.doors.smtp.data import DataReader
from nbfilterd.doors.smtp.envelope import Party, Reply
from nbfilterd.mail.stamp import stamp

awkward = st.lists(st.sampled_from([b".", b"\r\n", b"\r", b"\n", b"a", b"\xff\0"]), max_size=40).map(b"".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def read(stream, step, limit=1000):
    kept = []
    reader = DataReader(limit, kept.append)
    for at in range(0, len(stream), step):
        if (rest := reader.feed(stream[at : at + step])) is not None:
            return None if reader.is_too_large else b"".join(kept), rest + stream[at + step :]
    raise AssertionError("the message never ended")


@seeded
@given(st.lists(awkward.filter(lambda line: b"\r\n" not in line), max_size=5), awkward, st.integers(1, 50))
def test_the_message_is_the_same_however_the_bytes_are_split(lines, trailing, step):
    sent = b"".join(b"." * line.startswith(b".") + line + b"\r\n" for line in lines)
    assert read(sent + b".\r\n" + trailing, step) == (b"".join(line + b"\r\n" for line in lines), trailing)


@seeded
@given(awkward, st.integers(1, 20))
def test_what_is_sent_on_reads_back_the_same_and_cannot_end_early(text, piece_bytes):
    raw = text + b"\r\n"
    with patch.object(data, "PIECE_BYTES", piece_bytes):
        sent = b"".join(data.encode(raw))
    assert re.search(rb"(\A|\n)\.\r?\n", sent).end() == len(sent)
    assert read(sent, 1000) == (re.sub(rb"(?<!\r)\n\.(?=[\r\n])", b"\n..", raw), b"")


@pytest.mark.parametrize("raw", [b"", b"From nobody\r\n", b"To: ada\r\nSubject: bare\nX-Spam-Flag: YES\r\n"])
def test_a_message_that_stamping_leaves_with_a_bare_lf_at_its_end_is_still_ended(raw):
    stamped = stamp(raw, FAILED, observe=False)
    assert read(b"".join(data.encode(stamped)), 1000) == (stamped + b"\r\n", b"")


@pytest.mark.parametrize("step", [1, 7, 100])
def test_the_limit_is_exact_and_the_end_is_still_found_past_it(step):
    assert read(b"12345678\r\n.\r\nQUIT", step, limit=10) == (b"12345678\r\n", b"QUIT")
    assert read(b"123456789\r\n.\r\nQUIT", step, limit=10) == (None, b"QUIT")


@pytest.mark.parametrize(
    ("argument", "party"),
    [
        ("FROM:<>", Party("")),
        ("from: <Ada@x.test>  SIZE=1 ENVID=aB", Party("Ada@x.test", ("SIZE=1", "ENVID=aB"))),
        ('FROM:<"a> b"@x.test>', Party('"a> b"@x.test')),
        ("FROM:ada..b.@x.test", Party("ada..b.@x.test")),
        ("FROM:<a\rRSET@x.test>", None),
        ("FROM:<ada@x.test", None),
        ("TO:<ada@x.test>", None),
        (None, None),
    ],
)
def test_addresses(argument, party):
    assert Party.parse("FROM:", argument) == party


def test_a_reply_is_one_plain_line():
    assert str(Reply(550, "no\r\n250 \x1bé")) == "550 no??250 ??"
