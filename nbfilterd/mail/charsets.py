"""Bytes to text, by the charset labels that mail really carries. Never raises."""

import codecs
from functools import lru_cache

import webencodings

# Where mail needs another codec than browsers use, or one that they lack.
_MAIL_CODECS = {
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "utf-7": "utf-7",
    "utf-16": "utf-16",
}
_WIDER = {"gbk": "gb18030", "replacement": "cp1252", "x-user-defined": "cp1252"}
_SPELLED_IN_ASCII = ("hz", "iso2022", "utf-7", "utf-16")


def decode(data: bytes, label: str = "") -> str:
    """Labels lie more often than bytes are UTF-8 by chance, so 8-bit text that is valid UTF-8 is read as that."""
    codec = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else _codec(label)
    if not (data.isascii() and codec.startswith(_SPELLED_IN_ASCII)):
        try:
            return codecs.utf_8_decode(data, "strict", False)[0] or data.decode(codec, "replace")
        except UnicodeDecodeError:
            pass
    text = data.decode(codec, "replace")
    return text.encode(errors="replace").decode() if codec == "utf-7" else text  # UTF-7 can spell lone surrogates


@lru_cache(maxsize=256)
def _codec(label: str) -> str:
    if label in _MAIL_CODECS:
        return _MAIL_CODECS[label]
    known = webencodings.lookup(label)
    return _WIDER.get(known.name, known.codec_info.name) if known else "cp1252"
