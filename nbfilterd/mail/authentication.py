"""Authentication-Results (RFC 8601), in the forms that servers really write. Never raises.

One odd property must not cost the other results, as a sender chooses some of them. A strict parser would give up.
"""

import re
from collections.abc import Collection, Iterable

from nbfilterd.common.domain import Check
from nbfilterd.mail.addresses import domain_of, is_rewritten, is_within, plain_domain
from nbfilterd.mail.comments import QUOTED, uncommented
from nbfilterd.mail.provenance import MAX_FIELD

MICROSOFT = "mx.microsoft.com"
"""The name that we give to a field without one, which only Microsoft writes."""

MAX_RESULTS = 40  # in one field

_MICROSOFTS_DOMAINS = ("microsoft.com", "outlook.com", "office365.com")
_CLAUSE = re.compile(rf'(?:[^;"]++|{QUOTED}|")++')
_PAIR = re.compile(rf'(?<![\w./-])([\w./-]++) ?= ?((?:[^\s"]++|{QUOTED})*+)')
_WORD = re.compile(r"[a-z][a-z-]{1,19}")
_IDENTITIES = {"dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom", "smtp.helo"), "dmarc": ("header.from",)}


def server_names(configured: str | Iterable[str]) -> tuple[str, ...]:
    """The config's `authentication_host`, spelled as `server_name` gives them."""
    names = {plain_domain(name) for name in ([configured] if isinstance(configured, str) else configured)} - {""}
    if any(is_within(name, domain) for name in names for domain in _MICROSOFTS_DOMAINS):
        names.add(MICROSOFT)
    return tuple(sorted(names))


def server_name(value: str) -> str:
    """Who says that they wrote the field, without a queue ID or a version."""
    first = uncommented(value).partition(";")[0].strip()
    name = first.replace('"', " ").partition("/")[0]
    return MICROSOFT if "=" in name else plain_domain("".join(name.split()[:1]))


def checks(value: str) -> list[Check]:
    """A field past the limits has failed. Only a sender can swell it so, to push a result out or cut a name short."""
    clauses = _CLAUSE.findall(" ".join(uncommented(value).lower().split()))
    if len(clauses) > MAX_RESULTS or len(value.encode(errors="replace")) >= MAX_FIELD:
        return [Check(method, "fail") for method in _IDENTITIES]
    found = []
    for clause in clauses:
        if not (pairs := _PAIR.findall(clause)) or not clause.lstrip().startswith(pairs[0][0]):
            continue
        method, result = pairs[0][0].partition("/")[0], pairs[0][1]
        if _WORD.fullmatch(method) and _WORD.fullmatch(result):
            properties = dict(pairs[:0:-1])
            named = (properties.get(name, "").strip('"<>') for name in _IDENTITIES.get(method, ()))
            identity = next(filter(None, named), "")
            found.append(Check(method, result, plain_domain(domain_of(identity)), is_rewritten(identity)))
    return found


def trusted_checks(values: Iterable[str], servers: Collection[str]) -> list[Check]:
    """For each method, the results in the topmost of these servers' fields that has any. Lower ones may be forged."""
    return topmost(checks(value) for value in values if servers and server_name(value) in servers)


def topmost(groups: Iterable[Iterable[Check]]) -> list[Check]:
    found: list[Check] = []
    for group in groups:
        settled = {check.method for check in found}
        new = [check for check in group if check.method not in settled]
        # DMARC passes only by one of these, so a pass that stands below both of them adds nothing, or is forged.
        found += [check for check in new if check[:2] != ("dmarc", "pass")] if settled >= {"dkim", "spf"} else new
    return found
