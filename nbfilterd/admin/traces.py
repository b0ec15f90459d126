"""What the site's own servers leave in its mail: who checks senders, forged results, and other filters.

A sender can write any field, so one counts only if most of the inboxes' mail has it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from nbfilterd.admin.samples import Samples
from nbfilterd.common.domain import Role
from nbfilterd.mail import authentication
from nbfilterd.mail.comments import uncommented
from nbfilterd.mail.links import registered_domain
from nbfilterd.mail.raw import FIELD_VALUE, header_values
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.mail.upstream import filter_seen

_LEAST_MESSAGES = 2
_FIELDS = re.compile(rb"\n(received|authentication-results)" + FIELD_VALUE, re.IGNORECASE)
_BY = re.compile(r"\bby\s+([\w.-]+)", re.IGNORECASE)


class _Results(NamedTuple):
    """An Authentication-Results field, and its place."""

    server: str
    methods: set[str]
    hops_above: int
    is_ours: bool  # by the server's name
    is_above_our_hops: bool  # where no sender can write
    is_below_foreign_hop: bool  # where no server of ours writes


def authentication_hosts(samples: Samples, own_names: Collection[str]) -> list[str]:
    """The names under which the site writes Authentication-Results. `own_names` are its domains and hosts."""
    headers = [header for header in _inbox_headers(samples) if not _is_internal(header, own_names)]
    counts: Counter[str] = Counter()
    for header in headers:
        near = [field for field in _results(header, own_names) if not field.is_below_foreign_hop]
        counts.update({field.server for field in near if field.server and (field.is_ours or field.is_above_our_hops)})
    return sorted(name for name, count in counts.items() if _is_most(count, headers))


def count_forged(samples: Samples, hosts: Collection[str], own_names: Collection[str]) -> int:
    """The messages that have results under one of these names which the site did not write."""
    return sum(_has_forgery(sample.header, hosts, own_names) for sample in samples.messages)


def upstream_filter(samples: Samples) -> str | None:
    headers = _inbox_headers(samples)
    marks = filter(None, (read_excerpt(header).provenance for header in headers))
    counts = Counter(filter(None, map(filter_seen, marks)))
    return next((name for name, count in counts.most_common(1) if _is_most(count, headers)), None)


def _inbox_headers(samples: Samples) -> list[bytes]:
    return [sample.header for sample in samples.messages if sample.role is Role.INBOX]


def _is_most(count: int, headers: list[bytes]) -> bool:
    return count >= max(len(headers) / 2, _LEAST_MESSAGES)


def _is_internal(header: bytes, own_names: Collection[str]) -> bool:
    """Servers do not check their own users' mail."""
    author = b"".join(header_values(header, "From")).decode("latin-1").lower()
    return not header_values(header, "Authentication-Results") and any(f"@{name}" in author for name in own_names)


def _has_forgery(header: bytes, hosts: Collection[str], own_names: Collection[str]) -> bool:
    first_seen: dict[str, int] = {}
    for field in (field for field in _results(header, own_names) if field.server in hosts):
        # A server may write a field for each DKIM signature, but side by side.
        repeated = field.methods & first_seen.keys()
        if field.is_below_foreign_hop or any(it != "dkim" or first_seen[it] != field.hops_above for it in repeated):
            return True
        first_seen |= dict.fromkeys(field.methods, field.hops_above)
    return False


def _results(header: bytes, own_names: Collection[str]) -> Iterator[_Results]:
    fields = [(name.lower(), value.decode("latin-1")) for name, value in _FIELDS.findall(b"\n" + header)]
    hops = [_domain(_BY.search(uncommented(value))) for name, value in fields if name == b"received"]
    own = {*map(registered_domain, own_names), *hops[:1], "localhost", ""}  # the last hop is ours, whatever its name
    own_hops = next((number for number, hop in enumerate(hops) if hop not in own), len(hops))
    above = 0
    for name, value in fields:
        if name == b"received":
            above += 1
        else:
            server, methods = authentication.server_name(value), {it.method for it in authentication.checks(value)}
            is_ours = registered_domain(server) in own
            yield _Results(server, methods, above, is_ours, above < max(own_hops, 1), above > own_hops)


def _domain(by: re.Match[str] | None) -> str:
    return registered_domain(by[1].lower()) if by else ""
