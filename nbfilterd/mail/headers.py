"""Which headers an Excerpt keeps: those that every copy of a message has, bounded so that none crowds out another."""

import re
from functools import lru_cache

from nbfilterd.mail import limits
from nbfilterd.mail.encodings import as_sent
from nbfilterd.mail.fields import decode_value, only_fields, split_fields
from nbfilterd.mail.raw import MAX_HEADER_BYTES

MAIN_HEADERS = frozenset(
    {"subject", "from", "sender", "reply-to", "to", "cc", "date", "message-id", "in-reply-to", "references"}
    | {"list-id", "content-type", "authentication-results"}
)
_DELIVERY = (
    "return-path|delivered-to|(x-)?envelope-(to|from)|x-original-to|x-delivered-to|delivery-date|(resent-)?bcc"
    "|content-length|lines|x-mail-from|x-resolved-to|x-sieve.*|x-getmail-.*|x-fetchmail-.*|x-mime-autoconverted"
    "|x-cyrus-.*"
)
_BOOKKEEPING = (
    "(x-)?status|x-uidl?|x-imap(base)?|x-keywords|x-label|x-mozilla-.*|x-account-key|x-identity-key|x-gm-thrid"
    "|x-gm-msgid|x-gm-labels|x-gmail-labels|x-evolution.*|x-offlineimap.*|x-tuid|x-folder|x-from-line"
)
_VERDICTS = (
    "x-nbfilterd.*|.*(spam|virus|junk|phish|bogosity|mailscanner|amavis|crm114|bayes).*|x-scanned-by|x-quarantine-id"
    "|x-ms-exchange-organization-.*|x-(proofpoint|barracuda|sophos|ironport|mimecast|razor|pyzor|dcc|osbf|vade)-?.*"
)
_NOT_THE_SENDERS = re.compile(f"{_DELIVERY}|{_BOOKKEEPING}|{_VERDICTS}")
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
    room = limits.MAX_OTHER_HEADERS
    if len(block) > MAX_HEADER_BYTES:
        flaws.add("too many headers")
        block = only_fields(block, MAIN_HEADERS)
    block = as_sent(block)
    is_printable = not block.translate(None, _PRINTABLE_OR_SPACE)
    for raw_name, value in split_fields(block):
        if not (rule := _rule(raw_name)):
            continue
        name, is_main, limit, is_signature = rule
        seen = repeats.get(name, 0)
        # A milter sees a message before its own server has signed for it, and IMAP after the mailbox has too.
        if seen >= limits.MAX_HEADER_REPEATS or (name == "received" and not seen and _is_delivery_hop(value)):
            continue
        if not is_main:
            if not room:
                flaws.add("too many headers")
                continue
            room -= 1
        repeats[name] = seen + 1
        value = b" ".join(value.split())
        if is_signature:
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


@lru_cache(maxsize=4096)
def _rule(raw_name: bytes) -> tuple[str, bool, int, bool] | None:
    """A kept header's name, whether it is a main one, its longest value, and whether it is a signature."""
    name = raw_name.decode().lower()
    if _NOT_THE_SENDERS.fullmatch(name):
        return None
    is_main = name in MAIN_HEADERS
    limit = limits.MAX_MAIN_HEADER if is_main else limits.MAX_OTHER_HEADER
    return name, is_main, limit, name.endswith(("signature", "-seal"))
