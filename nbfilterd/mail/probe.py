"""The two test messages of `doctor --send`, which must never become lessons.

They are known by their whole text. A mere header would let any sender keep their mail from being learned.
"""

import time

from nbfilterd.common.domain import Label
from nbfilterd.mail.raw import header_values, split

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_TEXTS = {
    Label.SPAM: f"Your postmaster sent this to test the spam filter. You can delete it.\r\n\r\n{GTUBE}\r\n",
    Label.HAM: "Hello,\r\n\r\nI sent this to check that your mail still arrives as it should.\r\n"
    "There is nothing that you need to do, and you can delete it.\r\n\r\nThanks,\r\nyour postmaster\r\n",
}
_SUBJECTS = {Label.SPAM: "Test of the mail filter: spam", Label.HAM: "Test of the mail filter: good mail"}
_KNOWN = {(_SUBJECTS[label].encode(), *_TEXTS[label].encode().split()) for label in Label}
_MAX_BYTES = 32 * 1024  # with the fields that servers add


def probe(label: Label, recipient: str, message_id: str) -> bytes:
    fields = {
        "From": "nbfilterd doctor <doctor@nbfilterd.invalid>",
        "To": recipient,
        "Subject": _SUBJECTS[label],
        "Date": time.strftime("%a, %d %b %Y %H:%M:%S %z"),
        "Message-ID": message_id,
        "Auto-Submitted": "auto-generated",  # so that no vacation rule answers
    }
    return "".join([*(f"{name}: {value}\r\n" for name, value in fields.items()), "\r\n", _TEXTS[label]]).encode()


def is_probe(raw: bytes) -> bool:
    may_be = len(raw) < _MAX_BYTES and b"our postmaster" in raw
    return may_be and (b"".join(header_values(raw, "Subject")), *split(raw)[1].split()) in _KNOWN
