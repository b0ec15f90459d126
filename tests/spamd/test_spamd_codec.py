import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilterd.common.domain import Judgement, Reason, Verdict
from nbfilterd.config.scoring import Scoring
from nbfilterd.doors.spamd.codec import Codec, ExitCode, Refusal, Request, response
from nbfilterd.doors.spamd.verbs import THRESHOLD, points


def read(stream, step=10**6, limit=100):
    kept = bytearray()
    codec = Codec(limit, kept.extend)
    try:
        pieces = (stream[at : at + step] for at in range(0, len(stream), step))
        request = next(filter(None, map(codec.feed, pieces)), None) or codec.finish()
        return request, b"".join(codec.inflated(kept)) if "compress" in request.fields else kept
    except Refusal as refusal:
        return refusal.status


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=100), st.binary(max_size=9), st.integers(1, 60))
def test_a_request_is_the_same_however_the_bytes_are_split(raw, trailing, step):
    stream = b"CHECK SPAMC/1.5\r\nUser: ada\r\nContent-length: %d\r\n\r\n%b%b" % (len(raw), raw, trailing)
    assert read(stream, step) == (Request("CHECK", 1.5, {"user": "ada", "content-length": str(len(raw))}), raw)


words = [
    b"CHECK SPAMC/1.5\r\n",
    b"PING SPAMC/1.5\n",
    b"Content-length: 3",
    b"Compress: zlib",
    b"\r\n",
    b"\n",
    b"x" * 60,
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(words) | st.binary(max_size=3)).map(b"".join), st.integers(1, 60))
def test_so_is_a_refusal(stream, step):
    assert read(words[0] + stream, step) == read(words[0] + stream)
    assert read(stream, step) == read(stream)


@pytest.mark.parametrize(
    ("stream", "status"),
    [
        (b"GET / HTTP/1.1\r\n", ExitCode.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", ExitCode.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nContent-length: 9\r\n\r\nshort", ExitCode.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 9999 + b"\r\n", ExitCode.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\n\r\n" + b"x" * 101, ExitCode.EX_TEMPFAIL),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(b"x" * 9999), ExitCode.EX_TEMPFAIL),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(b"cut short")[:-6], ExitCode.EX_DATAERR),
    ],
    ids=range(7),
)
def test_bad_requests(stream, status):
    assert read(stream) is status


def test_exim_gets_no_length():
    head, _ = response(Request("REPORT", 1.2, {}), ["Spam: True ; 9.0 / 5.0"], b"report")
    assert head == b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 9.0 / 5.0\r\n\r\n"


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(Verdict), st.floats(0, 1), st.floats(0, 0.5), st.floats(0.5, 1))
def test_only_spam_reaches_the_threshold(verdict, score, ham_cutoff, spam_cutoff):
    earned = points(Judgement(verdict, Reason.SCORE, score), Scoring(ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff))
    assert (round(earned, 1) >= THRESHOLD) == (verdict is Verdict.SPAM)


def test_a_compressed_message_is_read():
    assert read(b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(b"hello"))[1] == b"hello"
