"""Which headers an Excerpt keeps: those whose meaning is known, each with its own room.

Any other may be a provider's verdict or a mailbox's bookkeeping, and no list of those could be complete.
"""

import re

from nbfilterd.mail import limits
from nbfilterd.mail.encodings import as_sent
from nbfilterd.mail.fields import decode_value, only_fields, split_fields
from nbfilterd.mail.raw import MAX_HEADER_BYTES

MAIN_HEADERS = frozenset(
    {"subject", "from", "sender", "reply-to", "to", "cc", "date", "message-id", "in-reply-to", "references"}
    | {"list-id", "content-type", "authentication-results"}
)
EVIDENCE_HEADERS = MAIN_HEADERS - {"subject", "date", "authentication-results"} | (
    {"received", "x-originating-ip", "organization", "dkim-signature", "domainkey-signature"}
    | {"mime-version", "content-transfer-encoding", "content-disposition", "content-language"}
    | {"x-mailer", "user-agent", "x-mimeole", "thread-index", "accept-language", "x-accept-language"}
    | {"importance", "x-priority", "x-msmail-priority", "precedence", "auto-submitted", "errors-to", "feedback-id"}
    | {"list-unsubscribe", "list-unsubscribe-post"}
)
"""Their words are tokens. They tell who sent a message, with what, and by which way."""

LIST_HEADERS = ("list-post", "mailing-list", "x-mailing-list", "x-beenthere")
"""Any of them marks a post to a mailing list."""

_LIMITS = dict.fromkeys((*EVIDENCE_HEADERS, *LIST_HEADERS), limits.MAX_OTHER_HEADER)
_LIMITS |= dict.fromkeys(MAIN_HEADERS, limits.MAX_MAIN_HEADER)
_KEPT = {name.encode(): name for name in _LIMITS}
_SIGNATURES = frozenset({"dkim-signature", "domainkey-signature"})
_DELIVERY_AGENT = re.compile(rb"\((?:Postfix\b|Dovecot\))")
_BY_LMTP = re.compile(rb"with(?<=\s....)\s+(?:UTF8)?LMTP")
_SIGNATURE = re.compile(rb"\b(?:bh?|fh|t|x)=[^;]*+;?")  # its hashes and dates
_PRINTABLE_OR_SPACE = b"\t\n" + bytes(range(32, 127))
_SUBJECT_TAG = re.compile(
    r"(?:[\[{(*]{1,5} ?(?:possible |probable |suspected )?(?:spam|junk)\??[ :\d.]{0,9}[\]})*]{1,5} ?)+", re.I
)


def read_headers(block: bytes, charset: str, flaws: set[str]) -> tuple[tuple[str, str], ...]:
    """Names and decoded values, in order. `charset` is the body's; what is past a limit is noted in `flaws`."""
    kept: list[tuple[str, str]] = []
    repeats: dict[str, int] = {}
    if len(block) > MAX_HEADER_BYTES:
        flaws.add("too many headers")
        block = only_fields(block, _KEPT.values())
    block = as_sent(block)
    is_printable = not block.translate(None, _PRINTABLE_OR_SPACE)
    for raw_name, value in split_fields(block):
        if not (name := _KEPT.get(raw_name.lower())):
            continue
        seen = repeats.get(name, 0)
        # A milter sees a message before its own server has signed for it, and IMAP after the mailbox has too.
        if seen >= limits.MAX_HEADER_REPEATS or (name == "received" and not seen and _is_delivery_hop(value)):
            continue
        limit, repeats[name] = _LIMITS[name], seen + 1
        value = b" ".join(value.split())
        if name in _SIGNATURES:
            value = _SIGNATURE.sub(b"", value).strip()
        text = value.decode("latin-1")
        if "=?" in text or not (is_printable or (text.isascii() and text.isprintable())):
            text = decode_value(value[: limit * 16], charset)  # room for encoded words and invisible padding
        if name == "subject" and (tag := _SUBJECT_TAG.match(text)):
            text = text[tag.end() :]
        kept.append((name, text[:limit]))
    return tuple(kept)


def _is_delivery_hop(value: bytes) -> bool:
    return bool(_DELIVERY_AGENT.search(value) or _BY_LMTP.search(value))
