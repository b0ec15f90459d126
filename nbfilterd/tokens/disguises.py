"""Styled alphabets and look-alike letters, turned back into the letters that a reader takes them for."""

import re
import unicodedata
from functools import cache

from nbfilterd.mail.visible import unusual

# Each letter of another script, followed by the Latin one that it passes for.
_CYRILLIC = "аaеeоoрpсcуyхxАAВBЕEКKМMНHОOРPСCТTХXУY"
_OTHERS = (
    "іiјjѕsԁdԛqԝwһhӏlѵvүyкkмmтtвbнhпnгrьbІIЈJЅSԚQԜWӀIҮYԌG"
    "αaεeιiκkνvοoρpτtυuχxγyηnωwϲcϳjΑAΒBΕEΖZΗHΙIΚKΜMΝNΟOΡPΤTΥYΧX"
    "օoսuոnհhցgզqՕOՍUՏSᎪAᏴBᏟCᎠDᎬEᏀGᎻHᎫJᏦKᏞLᎷMᏢPᏚSᎢTᏙVᎳWᏃZ"
    "ꓮAꓐBꓚCꓓDꓰEꓝFꓖGꓧHꓲIꓙJꓗKꓡLꓟMꓠNꓳOꓑPꓣRꓢSꓔTꓴUꓦVꓪWꓫXꓬYꓜZ"
)
_TO_LATIN = str.maketrans((_CYRILLIC + _OTHERS)[::2], (_CYRILLIC + _OTHERS)[1::2])
_TO_CYRILLIC = str.maketrans(_CYRILLIC[1::2], _CYRILLIC[::2])
_FOREIGN = "\u0370-\u058f\u13a0-\u13ff\ua4d0-\ua4ff"
_HAS_FOREIGN = re.compile(f"[{_FOREIGN}]")
_HAS_LATIN = re.compile("[A-Za-z]")
_ALL_CYRILLIC = re.compile("[\u0400-\u052f]+")
_WORD = re.compile(r"[^\W\d_]+")
_STYLED_BLOCKS = ((0x250, 0x2AF), (0x1D00, 0x1D2B), (0xA730, 0xA731), (0xA7AF, 0xA7AF), (0x1F150, 0x1F1FF))
_STYLED_NAME = re.compile(r"(?:LETTER SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER|SYMBOL LETTER|SCRIPT) ([A-Z])$")
_STYLED = re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in _STYLED_BLOCKS) + "]")
_DECORATIONS = re.compile("[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f\u0640]")
_SIGNS = "™℠"  # NFKC would spell them out and so lengthen the word before


def unmask(text: str) -> str:
    if text.isascii():
        return text
    for sign in _SIGNS:
        text = text.replace(sign, " ")
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    letters = unusual(text)
    if _DECORATIONS.search(letters):
        text = _DECORATIONS.sub("", text)
    if _STYLED.search(letters):
        text = text.translate(_styled_letters())
    return _unmix(text) if _HAS_FOREIGN.search(letters) and _HAS_FOREIGN.search(text) else text


def as_latin(text: str) -> str:
    """As `unmask`, but every letter that can pass for a Latin one becomes it, whatever its neighbours."""
    return unmask(text).translate(_TO_LATIN)


def _unmix(text: str) -> str:
    """Give each word one script. A word that could be of either takes the script of most of the text."""
    latin, foreign = len(_HAS_LATIN.findall(text)), len(_HAS_FOREIGN.findall(text.translate(_TO_LATIN)))
    is_latin_text = foreign * 20 < latin or (latin > 0 and not foreign)

    def restore(found: re.Match[str]) -> str:
        word = found[0]
        if not _HAS_FOREIGN.search(word) or not (is_latin_text or _HAS_LATIN.search(word)):
            return word
        as_latin, as_cyrillic = word.translate(_TO_LATIN), word.translate(_TO_CYRILLIC)
        can_be_latin, can_be_cyrillic = not _HAS_FOREIGN.search(as_latin), _ALL_CYRILLIC.fullmatch(as_cyrillic)
        if can_be_latin and (is_latin_text or not can_be_cyrillic):
            return as_latin
        return as_cyrillic if can_be_cyrillic else word

    return _WORD.sub(restore, text)


@cache
def _styled_letters() -> dict[int, str]:
    """The styled alphabets that NFKC leaves alone: small capitals, and letters in black circles and squares."""
    codes = (code for first, last in _STYLED_BLOCKS for code in range(first, last + 1))
    names = ((code, _STYLED_NAME.search(unicodedata.name(chr(code), ""))) for code in codes)
    return {code: name[1].lower() if code < 0x10000 else name[1] for code, name in names if name}
