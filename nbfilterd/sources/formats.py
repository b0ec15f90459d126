"""What the files in people's mail folders are: mail in some wrapping, a client's own files, or something else."""

import mmap
import re
from fnmatch import translate

from nbfilterd.mail.raw import header_length, header_values, wrapping_length

_CLIENT_FILES = (
    "*.msf *.dat *.cmeta *.ev-summary *.ibex.index *.ibex.index.data *.plist *.lock dovecot* cyrus.* courier* "
    "maildirfolder maildirsize subscriptions table_of_contents filterlog.html junklog.html thumbs.db desktop.ini"
)
is_client_file = re.compile("|".join(map(translate, _CLIENT_FILES.split())), re.IGNORECASE).match

_NOT_MAIL = {
    (b"!BDN",): "an Outlook .pst or .ost file; convert it to mbox, as readpst does",
    (b"\xd0\xcf\x11\xe0",): "an Outlook .msg or Office file; save the message as .eml",
    (b"PK\x03\x04", b"PK\x05\x06"): "a zip archive; unpack it first",
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"): (
        "a compressed file; unpack it first"
    ),
    (b"SQLite format 3\0",): "a database",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text; save the message as .eml",
    (b"%PDF-",): "a PDF file",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"): "an image",
}
_BINARY_START = re.compile(rb"[^\n:]{0,200}\x00")

_FIELD = re.compile(rb"[!-9;-~]+[ \t]*:")
_MAIL_FIELD = re.compile(
    rb"(?im)\n(subject|from|to|cc|sender|reply-to|received|return-path|delivered-to|message-id|mime-version|content-type"
    rb"|date)[ \t]*:(?!\S+ \d+ \d+(?: \d{8})?\r?$)"  # not a line of bogofilter's, such as "from:ada 3 0 20270104"
)
_FIELDS_AFTER_CLUTTER = 3
_HEADER_WINDOW = 64 << 10
_LONGEST_HEADER = 8 << 20

_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*(?=From (?![ \t]*:))")
_FROM_LINE = re.compile(rb"\n(From (?![ \t]*:).{0,350})(?=\n(?:[!-9;-~]{1,80}:|>From ))")
_has_time = re.compile(rb"From (?:.*\d:\d\d.{0,50}|-?[ \r]*)").fullmatch  # or nothing, as Thunderbird writes it
_names_a_sender = re.compile(rb"From (?:\S*@\S|MAILER-DAEMON|- |\S+\s*$|\S+ .*\b\d{4}\s*$)").match
_TIMELESS_WINDOW = 4096
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
_MOZILLA_EXPUNGED = re.compile(rb"[0-9a-f]{3}[89a-f]", re.IGNORECASE)
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\n")


def why_not_mail(raw: bytes) -> str | None:
    for signatures, kind in _NOT_MAIL.items():
        if raw.startswith(signatures):
            return kind
    return "a binary file" if _BINARY_START.match(raw) else None


def has_mail_header(raw: bytes) -> bool:
    """One of mail's own fields will do at the very start. After other lines, as in a printed message, it takes more."""
    start = raw[wrapping_length(raw) : _HEADER_WINDOW].lstrip()
    if _FIELD.match(start) and header_length(start) == len(start):  # spam may pad its header with other fields
        start = raw[wrapping_length(raw) : _LONGEST_HEADER].lstrip()
    needed, names = 1 if _FIELD.match(start) else _FIELDS_AFTER_CLUTTER, set()
    for field in _MAIL_FIELD.finditer(b"\n" + start[: header_length(start)]):
        names.add(field[1].lower())
        if len(names) >= needed and names != {b"date"}:
            return True
    return False


def mbox_spans(data: bytes | mmap.mmap) -> list[tuple[int, int]]:
    """Where each message starts and ends; none if this is no mbox."""
    first = _MBOX_START.match(data)
    if first is None:
        return []
    is_timed = bool(_has_time(data[first.end() : first.end() + _TIMELESS_WINDOW].partition(b"\n")[0]))
    lines = _FROM_LINE.finditer(data, first.end())
    starts = [first.end(), *(line.start(1) for line in lines if _separates(data, line, is_timed))]
    return list(zip(starts, [*starts[1:], len(data)], strict=True))


def _separates(data: bytes | mmap.mmap, line: re.Match[bytes], is_timed: bool) -> bool:
    """A body may hold an unquoted "From ". So a line with no time needs a mail header after it, and other signs."""
    if _has_time(line[1]):
        return True
    is_after_blank = data[line.start() - 2 : line.start()].endswith((b"\n", b"\n\r"))
    signs = is_after_blank + bool(_names_a_sender(line[1])) + (not is_timed)
    return signs >= 2 and has_mail_header(data[line.end() : line.end() + _TIMELESS_WINDOW])


def from_mbox(entry: bytes) -> bytes:
    return _QUOTED_FROM.sub(b"\n", entry[wrapping_length(entry) :])


def is_deleted_in_mbox(raw: bytes) -> bool:
    """Clients mark a deleted message, and leave it in the file until they compact it."""
    return any(b"D" in status for status in header_values(raw, "X-Status")) or any(
        map(_MOZILLA_EXPUNGED.fullmatch, header_values(raw, "X-Mozilla-Status"))
    )


def is_mbox_bookkeeping(raw: bytes) -> bool:
    """The pseudo-message in which Dovecot and UW IMAP keep a folder's own data."""
    return bool(header_values(raw, "X-IMAP"))


def from_emlx(data: bytes) -> bytes:
    """Apple Mail puts a length before the message and a property list after it."""
    length = _EMLX_LENGTH.match(data)
    return data[length.end() : length.end() + int(length[1])] if length else data
