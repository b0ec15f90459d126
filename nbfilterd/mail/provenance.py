"""What a message's header says of where it came from, undecoded: an encoded word can spell a name or a result.

Part of the Excerpt, and so a stored format.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from nbfilterd.common.domain import Check
from nbfilterd.mail.addresses import addresses
from nbfilterd.mail.fields import only_fields
from nbfilterd.mail.raw import FIELD_VALUE, MAX_HEADER_BYTES

MAX_FIELD = 4096  # bytes
MAX_FROM = 16 * 1024
MAX_FIELDS = 10  # of one name, from the top
MAX_AUTHORS = 5

_VERDICTS = ("x-spamd-result", "x-rspamd-action", "x-spam", "x-spam-status", "x-spam-flag")
_NAMES = ("from", "authentication-results", "arc-authentication-results", "x-nbfilterd", *_VERDICTS)
_FIELD = re.compile(rb"\n(?=[aAfFxX])(?i:(%b))%b" % ("|".join(_NAMES).encode(), FIELD_VALUE))


class Provenance(Struct, frozen=True, omit_defaults=True):
    authors: tuple[str, ...] = ()  # the addresses in From
    results: tuple[str, ...] = ()  # Authentication-Results, top first
    first_results: str = ""  # the oldest ARC-Authentication-Results: what a forwarder says that it found
    verdicts: tuple[tuple[str, str], ...] = ()  # other filters' fields
    verified: tuple[Check, ...] = ()  # what we found in the DNS ourselves


def read_provenance(block: bytes) -> Provenance:
    if len(block) > MAX_HEADER_BYTES:  # our own server's results are on top, but padding must not hide these
        block = only_fields(block, ("from", "x-nbfilterd", *_VERDICTS)) + block[:MAX_HEADER_BYTES]
    found: dict[str, list[bytes]] = {}
    for name, value in _FIELD.findall(b"\n" + block):
        found.setdefault(name.decode().lower(), []).append(value)
    authors = []
    for value in found.pop("from", [])[:MAX_FIELDS]:
        authors += addresses(_text(value, MAX_FROM), MAX_AUTHORS)
    distinct = tuple(dict.fromkeys(authors))[:MAX_AUTHORS]
    if not found:
        return Provenance(distinct)
    if "x-nbfilterd" in found:
        found.pop("x-spam-flag", None)  # it is our own

    def texts(name: str) -> list[str]:
        return [_text(value, MAX_FIELD) for value in found[name][:MAX_FIELDS]] if name in found else []

    return Provenance(
        authors=distinct,
        results=tuple(texts("authentication-results")),
        first_results="".join(texts("arc-authentication-results")[-1:]),
        verdicts=tuple([(name, value) for name in _VERDICTS if name in found for value in texts(name)]),
    )


def from_decoded(headers: Sequence[tuple[str, str]]) -> Provenance:
    """The best that can be had of an Excerpt that was stored before it had a provenance."""
    authors = [address for name, value in headers if name == "from" for address in addresses(value)]
    results = [value for name, value in headers if name == "authentication-results"]
    return Provenance(tuple(authors[:MAX_AUTHORS]), tuple(results))


def _text(value: bytes, most: int) -> str:
    return b" ".join(value.split())[:most].decode(errors="replace").replace("\0", "\ufffd")
