"""DKIM (RFC 6376), by dkimpy, which is given only a bounded amount of work."""

import asyncio
import logging
import re
from typing import NamedTuple

import dkim

from nbfilterd.common.domain import Check
from nbfilterd.mail.addresses import plain_domain
from nbfilterd.mail.links import registered_domain
from nbfilterd.mail.raw import FIELD_VALUE, header_length, wrapping_length
from nbfilterd.senders.verification.resolver import Ask

# Past a limit the signatures are not checked, and so neither pass nor fail.
MAX_SIGNATURES = 3
MAX_MESSAGE_BYTES = 10 << 20
MAX_BLANKS = 500_000  # spaces and line ends, each of which costs dkimpy a step
MAX_HEADER_LINES = 1000
MAX_SIGNATURE_BYTES = 4096
MAX_KEY_CHARACTERS = 1200  # enough for 4,096 bits

_SIGNATURE = re.compile(rb"\n(?i:dkim-signature)" + FIELD_VALUE)
_QUIET = logging.Logger("dkim", logging.CRITICAL)


class _Signature(NamedTuple):
    place: int
    tags: dict[str, str]
    is_too_long: bool

    @property
    def domain(self) -> str:
        return plain_domain(self.tags.get("d", ""))


def tags_of(text: str) -> dict[str, str]:
    """A list of `tag=value;`, as DKIM and DMARC write them."""
    return {tag.lower(): value for tag, _, value in (pair.partition("=") for pair in "".join(text.split()).split(";"))}


async def check_dkim(raw: bytes, author_domain: str, ask: Ask) -> list[Check]:
    """Those of the author's domain come first. One of those that could not be checked is a `temperror`."""
    start, end = wrapping_length(raw), header_length(raw)
    if len(raw) > MAX_MESSAGE_BYTES or raw.count(b"\n", 0, end) > MAX_HEADER_LINES:
        is_signed = _SIGNATURE.search(b"\n" + raw[: min(end, MAX_MESSAGE_BYTES)])
        return [Check("dkim", "temperror" if is_signed else "none")]
    values, own = _SIGNATURE.findall(b"\n" + raw[start:end]), registered_domain(author_domain)
    found = [
        _Signature(place, tags_of(value[:MAX_SIGNATURE_BYTES].decode("latin-1")), len(value) > MAX_SIGNATURE_BYTES)
        for place, value in enumerate(values)
    ]
    found.sort(key=lambda signature: registered_domain(signature.domain) != own)
    results = await asyncio.gather(*(_check(raw, signature, ask) for signature in found[:MAX_SIGNATURES]))
    return [
        Check("dkim", result or "temperror", signature.domain)
        for signature, result in zip(found, results, strict=False)
        if result or registered_domain(signature.domain) == own
    ] or [Check("dkim", "none")]


async def _check(raw: bytes, signature: _Signature, ask: Ask) -> str | None:
    records = await ask(f"{signature.tags.get('s', '')}._domainkey.{signature.domain}", "TXT")
    key = next((record for record in records or () if "p" in tags_of(record)), "")
    if records is None or signature.is_too_long or len(key) > MAX_KEY_CHARACTERS:
        return None
    return await asyncio.to_thread(_verify, raw, signature, key) if key else "permerror"


def _verify(raw: bytes, signature: _Signature, key: str) -> str | None:
    if sum(map(raw.count, (b" ", b"\t", b"\n"))) > MAX_BLANKS:
        return None
    start, end = wrapping_length(raw), header_length(raw)
    body = raw[raw.find(b"\n", end) + 1 or len(raw) :].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    if signature.tags.get("c", "").lower().endswith("/relaxed"):
        body = re.sub(rb"[ \t]{2,}", b" ", body)  # dkimpy would take quadratic time over it
    if (signed := signature.tags.get("l", "")).isdecimal() and int(signed) < len(body.rstrip()):
        return None  # anybody may have written the rest
    try:
        verifier = dkim.DKIM(raw[start:end] + b"\r\n", logger=_QUIET)
        verifier.body = body
        return "pass" if verifier.verify(signature.place, lambda *_, **__: key.encode("latin-1")) else "fail"
    except dkim.DKIMException, ValueError, IndexError, KeyError:
        return "fail"
