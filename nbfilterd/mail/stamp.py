"""The verdict headers: write them, remove incoming copies, read them back. No other byte of a message changes."""

import re
from base64 import b64encode

from nbfilterd.common.domain import Judgement, Reason, Verdict
from nbfilterd.mail.raw import FIELD_VALUE, header_length, header_values, wrapping_length

VERDICT_HEADER = "X-Nbfilterd"
FLAG_HEADER = "X-Spam-Flag"

_STAMP = re.compile(
    rf"({'|'.join(Verdict)});\s+score=(\d\.\d+);\s+robinson=(\d\.\d+);\s+reason=({'|'.join(Reason)})(?:;.*)?",
    re.ASCII | re.DOTALL,
)
_PLAIN_NAME = re.compile(r"\w(?:[\w ./+-]*\w)?", re.ASCII)
_FOLDED_LINES = re.compile(rb"(?:[ \t].*+\n|(?!))*+")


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
    start = wrapping_length(raw)
    wrapping, message = raw[:start], raw[start:]
    end = header_length(message)
    names = "|".join(removed_names(observe)).encode()
    head = re.sub(rb"\n(?i:%b)%b" % (names, FIELD_VALUE), b"", b"\n" + message[:end])[1:]
    newline = b"\r\n" if message[: message.find(b"\n") + 1].endswith(b"\r\n") else b"\n"
    ours = b"".join(f"{name}: {value}".encode() + newline for name, value in headers(judgement, observe))
    # Lines that open with a space would be read as part of our field, and be removed with it later.
    at = found.end() if (found := _FOLDED_LINES.match(head)) else 0
    if head[at:].startswith((b" ", b"\t")):
        ours += newline
    return b"".join((wrapping, head[:at], ours, head[at:], memoryview(message)[end:]))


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
