"""Unpack a message file that the server has compressed, and name the kinds that only Dovecot can read."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Any

SLACK_BYTES = 1 << 20
"""A compressed file's first bytes, and this many more, unpack to at least as many: bzip2 has blocks of 900 kB."""

OVER_IMAP = "read it over IMAP, with an [[imap]] account or [imap_master]"
DBOX = "Dovecot's sdbox or mdbox"

_MAX_WINDOW_BITS = 27
_UNPACKERS: dict[int, Callable[[], Any]] = {  # by a file's first byte
    0x1F: partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    ord("B"): bz2.BZ2Decompressor,
    0xFD: partial(lzma.LZMADecompressor, memlimit=1 << _MAX_WINDOW_BITS),
    0x28: partial(zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: _MAX_WINDOW_BITS}),
}
_PACKED = re.compile(rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ|\x28\xb5\x2f\xfd")
_ONLY_FOR_DOVECOT = {
    re.compile(rb"CRYPTED\x03\x07"): "encrypted by Dovecot",
    re.compile(rb"Dovecot-LZ4"): "compressed with Dovecot's LZ4",
    re.compile(rb"[12] M[0-9a-f]+ C[0-9a-f]+.{0,100}\n(?:\x01\x02|\Z)"): f"in {DBOX} format",
}


class UnreadableFile(Exception):
    """Its text says why."""


def is_packed(data: bytes) -> bool:
    return bool(_PACKED.match(data))


def unpacked(data: bytes, most: int) -> bytes:
    """The first `most` bytes of what a file holds, given its own first `most + SLACK_BYTES`. Raises UnreadableFile."""
    if not is_packed(data):
        for start, kind in _ONLY_FOR_DOVECOT.items():
            if start.match(data):
                raise UnreadableFile(f"it is {kind}; {OVER_IMAP}")
        return data[:most]
    try:
        raw, is_whole = _unpack(data, most)
    except OSError, zlib.error, lzma.LZMAError, zstd.ZstdError:
        raw, is_whole = b"", False
    if len(raw) < most and not is_whole:
        raise UnreadableFile("it is compressed, and damaged or in several parts")
    return raw


def _unpack(data: bytes, most: int) -> tuple[bytes, bool]:
    """Also whether that is all of it."""
    stream = _UNPACKERS[data[0]]()
    return stream.decompress(data, most), stream.eof and not stream.unused_data
