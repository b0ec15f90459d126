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
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_AS_SPACES = bytes(ord(" ") if byte < 128 and chr(byte).isspace() else byte for byte in range(256))
_SPACES = re.compile(rb"   *+")  # spelled so that the search skips ahead


def visible(text: str, flaws: set[str] | None = None, limit: int = sys.maxsize) -> str:
    """Notes in `flaws` where such characters split Latin words. Persian, emoji and soft hyphens need theirs."""
    if others := unusual(text):
        if _ANY.search(others):
            if flaws is not None and _INSIDE_LATIN_WORD.search(text):
                flaws.add("invisible characters in words")
            text = _RUN.sub("", text)
        for space in set(_WIDE_SPACE.findall(others)):
            text = text.replace(space, " ")
    return _SPACES.sub(b" ", text.encode().translate(_AS_SPACES)).strip().decode()[:limit]


def unusual(text: str) -> str:
    """What is not plain ASCII. Searching that is many times faster than searching the text."""
    return text.encode().translate(None, _PLAIN).decode()
