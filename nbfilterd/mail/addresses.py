"""The addresses in a header field, as a mail client would reply to them. A display name never gives one."""

import re
from itertools import islice

from nbfilterd.mail.comments import QUOTED, uncommented

MAX_ADDRESS = 320
_MAX_ENCODED = 64  # characters of a domain that is not ASCII: Punycode takes quadratic time

_ENCODED_WORD = re.compile(r"=\?[^?\s]++\?[bBqQ]\?[^?]*+\?=")
_QUOTED = re.compile(f"{QUOTED}(@?)")
_SPECIAL = re.compile(r'[\s<>,;:@"()\\]')
_REWRITTEN = re.compile(r"(?:^|\+)(?:srs[01][=+-]|srs=|caf_=)", re.I)
_IN_BRACKETS = re.compile(r"<([^<>]*+)")


def addresses(value: str, most: int | None = None) -> list[str]:
    """Takes the field undecoded, as an encoded word may spell anything. Each is in its plain form."""
    if "=?" in value:
        value = _ENCODED_WORD.sub(" ", value)
    value = uncommented(value)
    if '"' in value:
        value = _QUOTED.sub(lambda found: _SPECIAL.sub("_", found[0][1:-2]) + "@" if found[1] else " ", value)
    found: dict[str, None] = {}
    for mailbox in value.replace(";", ",").split(","):
        for word in _IN_BRACKETS.findall(mailbox) or mailbox.split():
            if "@" in word:
                found[word.rpartition(":")[2].lower()] = None
    return list(filter(None, map(plain_address, islice(found, most))))


def plain_address(address: str) -> str:
    """In lower case, with the domain as the DNS spells it. Empty if it is no address."""
    local, _, domain = address.strip().lower().rpartition("@")
    domain = plain_domain(domain)
    return f"{local}@{domain}"[-MAX_ADDRESS:] if local and domain else ""


def plain_domain(domain: str) -> str:
    domain = domain.strip().lower().strip(".")
    if domain.isascii() or len(domain) > _MAX_ENCODED:
        return domain
    # Not the "idna" codec, which takes straße for strasse: two domains, with two owners.
    return ".".join(it if it.isascii() else f"xn--{it.encode('punycode').decode()}" for it in domain.split("."))


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def is_rewritten(envelope_sender: str) -> bool:
    """By a forwarder: with SRS, or in Microsoft's or Gmail's own form of it."""
    return bool(_REWRITTEN.search(envelope_sender))


def is_within(domain: str, parent: str) -> bool:
    return f".{domain}".endswith(f".{parent}")
