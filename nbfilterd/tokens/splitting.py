"""Where words begin and end, in any script.

Text is first spaced, so that every byte over 127 belongs to a word. A table of bytes then decides the rest.
"""

import re
import unicodedata
from functools import lru_cache

WORD = re.compile(r"[^\x00-&(-/:-@\[-^`{-\x7f]+")
"""A word in spaced text: letters, digits, `'`, `_`, and anything beyond ASCII."""

GAP, LETTER, MARK = 0, 1, 2
BYTE_KINDS = bytes(LETTER if WORD.match(chr(byte)) else MARK if 32 < byte < 127 else GAP for byte in range(256))
"""What each byte of spaced text is: nothing, a part of a word, or a token by itself."""

_NOT_ALPHANUMERIC = re.compile(r"[^\x00-\x7f\w]")
# Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words carry their particles.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+"
)
_NOT_ASCII = re.compile("[^\x00-\x7f][^\x00-\x7f]*")  # a class first lets the search skip ahead


def spaced(text: str) -> str:
    """Scripts that are written without spaces give each overlapping pair of characters as a word."""
    return text if text.isascii() else _NOT_ASCII.sub(_space_run, text)


def _space_run(found: re.Match[str]) -> str:
    run = found[0]
    if not run.isalnum():
        run = _NOT_ALPHANUMERIC.sub(lambda sign: _set_apart(sign[0]), run)
    return _UNSPACED.sub(_character_pairs, run)


@lru_cache(maxsize=4096)
def _set_apart(character: str) -> str:
    """A combining mark belongs to its word, an emoji or currency sign is a word itself, and the rest part words."""
    category = unicodedata.category(character)
    if category.startswith("M"):
        return character
    return f" {character} " if category in ("So", "Sc") and character != "\ufffd" else " "


def _character_pairs(found: re.Match[str]) -> str:
    run = found[0]
    return f" {' '.join(map(str.__add__, run, run[1:], strict=False)) or run} "
