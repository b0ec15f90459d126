"""The verdict headers: write them, remove incoming copies, read them back. No other byte of a message changes."""

import io
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cache

from nbfilterd.common.domain import Judgement, Reason, Verdict
from nbfilterd.mail.raw import header_values, wrapping_length

VERDICT_HEADER = "X-Nbfilterd"
FLAG_HEADER = "X-Spam-Flag"

_STAMP = re.compile(
    rf"({'|'.join(Verdict)});\s+score=(\d\.\d+);\s+robinson=(\d\.\d+);\s+reason=({'|'.join(Reason)})(?:;.*)?",
    re.ASCII | re.DOTALL,
)
_PLAIN_NAME = re.compile(r"\w(?:[\w ./+-]*\w)?", re.ASCII)
_FOLDED_LINES = re.compile(rb"(?:[ \t].*+\n){1,2000}")
_PIECE_BYTES = 1 << 20


def headers(judgement: Judgement, observe: bool) -> list[tuple[str, str]]:
    """The fields to add, in order."""
    verdict, reason = judgement.verdict, Reason.OBSERVE if observe and judgement.is_judged else judgement.reason
    scores = f"score={judgement.score:.4f}; robinson={judgement.robinson:.4f}"
    folder = f"; folder={_encoded(judgement.folder)}" if judgement.folder and not observe else ""
    fields = [(VERDICT_HEADER, f"{verdict}; {scores}; reason={reason}{folder}")]
    return [*fields, (FLAG_HEADER, "YES")] if verdict is Verdict.SPAM and not observe else fields


def _encoded(name: str) -> str:
    """Sieve decodes an encoded word by itself."""
    return name if _PLAIN_NAME.fullmatch(name) else f"=?utf-8?b?{b64encode(name.encode()).decode()}?="


def removed_names(observe: bool) -> tuple[str, ...]:
    """The fields whose incoming copies go, in any letter case and number."""
    return (VERDICT_HEADER,) if observe else (VERDICT_HEADER, FLAG_HEADER)


def stamp(raw: bytes, judgement: Judgement, observe: bool) -> bytes:
    """The message with our fields on top, after any From_ line, in the message's own line ends."""
    stamped = io.BytesIO()
    stamped.writelines(stamped_pieces(raw, judgement, observe))
    return stamped.getvalue()


def stamped_pieces(raw: bytes, judgement: Judgement, observe: bool) -> Iterator[bytes | memoryview]:
    """As `stamp`. Each piece is quick to make, whatever the message, and none is a copy. Some are empty."""
    view, at = memoryview(raw), wrapping_length(raw)
    newline = b"\r\n" if raw.endswith(b"\r\n", at, raw.find(b"\n", at) + 1) else b"\n"
    yield view[:at]
    # Lines that open with a space would be read as part of our field, and be removed with it later.
    while folded := _FOLDED_LINES.match(raw, at):
        yield view[at : (at := folded.end())]
    yield b"".join(f"{name}: {value}".encode() + newline for name, value in headers(judgement, observe))
    if raw.startswith((b" ", b"\t"), at):
        yield newline
    others, ours = _runs_of_lines(observe)
    is_removing = False
    while True:
        if is_removing and (found := ours.match(raw, at)):
            yield b""
        elif found := others.match(raw, at):
            is_removing = False
            yield view[at : found.end()]
        elif is_removing:
            break
        else:
            is_removing = True
            continue
        at = found.end()
    for start in range(at, len(raw), _PIECE_BYTES):
        yield view[start : start + _PIECE_BYTES]


@cache
def _runs_of_lines(observe: bool) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """For header lines that stay, and for those of our fields. Neither goes past the blank line."""
    our_name = rb"(?i:%b)[ \t]*+:" % "|".join(removed_names(observe)).encode()
    others, ours = rb"(?!%b|\r?\n|\Z)" % our_name, rb"(?:%b|[ \t])" % our_name
    return re.compile(rb"(?:%b.*+\n?){1,2000}" % others), re.compile(rb"(?:%b.*+\n?){1,2000}" % ours)


def read_stamp(raw: bytes) -> Judgement | None:
    """The verdict that a message carries, without its folder. Only our own doors remove forged ones."""
    values = header_values(raw, VERDICT_HEADER)
    found = _STAMP.fullmatch(values[0].decode("latin-1")) if values else None
    if found is None:
        return None
    return Judgement(Verdict(found[1]), Reason(found[4]), float(found[2]), float(found[3]))


def stamped_verdict(start: bytes) -> Verdict | None:
    stamp = read_stamp(start)
    return stamp.verdict if stamp and stamp.is_judged else None
