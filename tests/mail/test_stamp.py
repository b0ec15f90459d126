import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilterd.common.domain import FAILED, Judgement, Reason, Verdict
from nbfilterd.mail.stamp import read_stamp, stamp

SPAM = Judgement(Verdict.SPAM, Reason.SCORE, 0.99871, 0.99912)
OURS = b"X-Nbfilterd: spam; score=0.9987; robinson=0.9991; reason=score\nX-Spam-Flag: YES\n"
FORGED = b"x-nbfilterd : ham;\n\tscore=0\nSubject: hi\nX-SPAM-FLAG: NO\nX-Spam-Flagged: stays\nX-Nbfilterd: ham\n"
BODY = b"\nX-Spam-Flag: in the body\n"


def test_incoming_copies_go_in_any_case_and_number():
    assert stamp(FORGED + BODY, SPAM, observe=False) == OURS + b"Subject: hi\nX-Spam-Flagged: stays\n" + BODY


def test_observing_adds_no_flag_and_removes_none():
    stamped = stamp(FORGED + BODY, SPAM, observe=True)
    assert (
        stamped
        == OURS.splitlines(True)[0].replace(b"=score", b"=observe")
        + b"Subject: hi\nX-SPAM-FLAG: NO\nX-Spam-Flagged: stays\n"
        + BODY
    )


def test_it_keeps_the_from_line_first_and_uses_the_messages_line_ends():
    stamped = stamp(b"From ada Mon Jan  4 10:00:00 2027\nSubject: hi\r\n\r\n", SPAM, observe=False)
    assert stamped == b"From ada Mon Jan  4 10:00:00 2027\n" + OURS.replace(b"\n", b"\r\n") + b"Subject: hi\r\n\r\n"


def test_a_stamp_can_be_read_back():
    assert read_stamp(stamp(FORGED, SPAM, observe=False)) == Judgement(Verdict.SPAM, Reason.SCORE, 0.9987, 0.9991)
    assert read_stamp(FORGED) is None


@pytest.mark.parametrize(("name", "written"), [("Filter/Spam", b"Filter/Spam"), ("À;", b"=?utf-8?b?w4A7?=")])
def test_a_folder_goes_last_unless_the_verdict_is_only_observed(name, written):
    stamped = stamp(BODY, SPAM._replace(folder=name), observe=False)
    assert stamped == OURS.replace(b"=score", b"=score; folder=" + written) + BODY
    assert read_stamp(stamped) == read_stamp(OURS)
    assert b"folder" not in stamp(BODY, SPAM._replace(folder=name), observe=True)


@pytest.mark.parametrize("start", [b"", b"X-Spam-Flag: NO\n"])
def test_endless_folded_lines_take_no_more_memory_than_a_few_copies(start):
    raw = start + b" b\n" * 500_000
    tracemalloc.start()
    stamp(raw, SPAM, observe=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * len(raw)


pieces = st.sampled_from(
    [b"Subject: a", b"From x", b"\xef\xbb\xbf", b" ", b"\t", b"\n", b"\r\n", b"\r", b":", b"\0\xff"]
)
messages = st.lists(pieces | st.binary(max_size=5), max_size=12).map(b"".join).map(lambda raw: raw + b"\n")


@given(messages)
def test_stamping_changes_nothing_else(raw):
    stamped = stamp(raw, SPAM, observe=False)
    assert raw in (stamped.replace(OURS, b"", 1), stamped.replace(OURS.replace(b"\n", b"\r\n"), b"", 1))
    assert stamp(stamp(raw, FAILED, observe=False), SPAM, observe=False) == stamped
