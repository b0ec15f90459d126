"""Text as the eye takes it: without characters that draw nothing, and with single spaces."""

import re
import sys

# Unicode's default-ignorable code points, and control characters other than white space.
_INVISIBLE = (
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_ANY = re.compile(_INVISIBLE)
_RUN = re.compile(f"{_INVISIBLE}{_INVISIBLE}*+")
_INSIDE_LATIN_WORD = re.compile(f"{_INVISIBLE}(?<=[A-Za-z].)(?<!\xad){_INVISIBLE}*[A-Za-z]")
_PLAIN = bytes(byte for byte in range(128) if not _ANY.match(chr(byte)))


def visible(text: str, flaws: set[str] | None = None, limit: int = sys.maxsize) -> str:
    """Notes in `flaws` where such characters split Latin words. Persian, emoji and soft hyphens need theirs."""
    text = " ".join(text.split(None, limit))
    if _ANY.search(unusual(text)):
        if flaws is not None and _INSIDE_LATIN_WORD.search(text):
            flaws.add("invisible characters in words")
        text = " ".join(_RUN.sub("", text).split(None, limit))
    return text[:limit]


def unusual(text: str) -> str:
    """What is not plain ASCII. Searching that is many times faster than searching the text."""
    return text.encode().translate(None, _PLAIN).decode()
