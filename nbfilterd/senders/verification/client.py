"""The host that handed a message to our server: from the door's envelope, or else from our own Received line."""

import ipaddress
import re
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from nbfilterd.common.domain import Envelope
from nbfilterd.mail.comments import uncommented
from nbfilterd.mail.links import registered_domain
from nbfilterd.mail.provenance import MAX_FIELD
from nbfilterd.mail.raw import header_values

_INSIDE = (
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "127.0.0.1",
    "169.254.0.0/16",
    "::1",
    "fc00::/7",
    "fe80::/10",
)
_NETWORKS = tuple(map(ipaddress.ip_network, _INSIDE))

_FROM = re.compile(r"from (\S+) (.*?) ?(?<= )by (\S+)", re.I)
_PROTOCOL = re.compile(r" with (\S+)", re.I)
_AUTHENTICATED = re.compile(r"(?:UTF8|E)SMTPS?A", re.I)
_BRACKETED = re.compile(r"(?<!helo=)\[(?:IPv6:)?([0-9a-f:.]+)\]", re.I)
_REVERSE_NAME = re.compile(r"\(([\w.-]+) \[")
_HELO = re.compile(r"helo=([^\s)]+)", re.I)


class Client(NamedTuple):
    address: IPv4Address | IPv6Address
    helo: str
    sender: str | None  # MAIL FROM, as in the Envelope

    @property
    def is_inside(self) -> bool:
        """On the site's own network: a relay or a program of ours, which no SPF record or blocklist knows."""
        return any(self.address in network for network in _NETWORKS)


def find_client(header: bytes, envelope: Envelope) -> Client | None:
    """None if it is not known, or is one of our users or our own servers. `header` is empty if no line is ours yet."""
    line = next(filter(_is_arrival, map(_text, header_values(header, "Received"))), "")
    if _AUTHENTICATED.fullmatch(_protocol(line)):
        return None
    paths = [_text(value).strip("<>") for value in header_values(header, "Return-Path")]
    sender = paths[0] if envelope.sender is None and paths else envelope.sender
    if envelope.client:
        return _client(envelope.client, envelope.helo, sender)
    if not (found := _FROM.match(line)):
        return None
    named, details, server = found.groups()
    reverse = _REVERSE_NAME.search(details)
    if reverse and "." in reverse[1] and registered_domain(reverse[1]) == registered_domain(server):
        return None
    # The first word is the client's own, and may look like an address. Only Exim puts the real one there.
    address, helo = _BRACKETED.search(details) or _BRACKETED.fullmatch(named), _HELO.search(details)
    return _client(address[1], helo[1] if helo else named, sender) if address else None


def _client(address: str, helo: str, sender: str | None) -> Client | None:
    try:
        parsed = ipaddress.ip_address(address.lower().removeprefix("ipv6:"))
    except ValueError:
        return None
    return Client(getattr(parsed, "ipv4_mapped", None) or parsed, helo, sender)


def _text(value: bytes) -> str:
    return b" ".join(value.split())[:MAX_FIELD].decode(errors="replace")


def _protocol(line: str) -> str:
    protocols = _PROTOCOL.findall(uncommented(line).partition(" for ")[0])
    return protocols[-1].rstrip(";") if protocols else ""


def _is_arrival(line: str) -> bool:
    """The hops above it only passed the message on to the mailbox."""
    return "LMTP" not in _protocol(line).upper() and (line.lower().startswith("from ") or "from userid" in line)
