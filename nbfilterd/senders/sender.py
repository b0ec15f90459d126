"""Who sent a message: the one function that says whether its From domain is proven, failed or unknown."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from nbfilterd.common.domain import Check
from nbfilterd.config import Config
from nbfilterd.mail.addresses import addresses, domain_of, is_within, plain_domain
from nbfilterd.mail.authentication import checks as checks_in
from nbfilterd.mail.authentication import server_names, topmost, trusted_checks
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.links import registered_domain
from nbfilterd.mail.provenance import Provenance
from nbfilterd.senders.freemail import is_free_mail

_LIST_ID = re.compile(r"<([^<>\s]+)>")
_MAILTO = re.compile(r"mailto:([^\s<>?,]+)", re.I)
_UNDECIDED = ("temperror", "tempfail")


class Proof(StrEnum):
    PROVEN = "proven"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Sender(Struct, frozen=True):
    address: str = ""  # in From
    domain: str = ""  # its registered domain
    proof: Proof = Proof.UNKNOWN
    has_failed_dmarc: bool = False
    is_own: bool = False  # the address is in one of the site's domains
    list_id: str = ""
    list_owner: str = ""  # the domain that is proven to have sent it for that list
    is_newsletter: bool = False  # bulk mail from one voice, unlike a list that its readers post to
    is_from_list: bool = False  # as far as can be told, a list did pass it on
    is_forwarded: bool = False
    listed_by: str = ""  # a blocklist that has the client


def identify(excerpt: Excerpt, config: Config) -> Sender:
    return sender_of(excerpt, _server_names(config.text.authentication_host), own_domains(config))


def sender_of(excerpt: Excerpt, servers: tuple[str, ...], own: tuple[str, ...] = ()) -> Sender:
    provenance = excerpt.origin
    authors = provenance.authors
    ours = [author for author in authors if any(is_within(domain_of(author), it) for it in own)] if own else []
    address = (ours or authors or [""])[0]
    domain = registered_domain(domain_of(address))
    fields = dict(reversed(excerpt.headers))
    list_id = _list_id(fields["list-id"]) if "list-id" in fields else ""
    post = _MAILTO.search(fields["list-post"]) if "list-post" in fields else None
    is_bulk = bool(list_id) or "list-unsubscribe" in fields
    is_discussion = post is not None or "x-beenthere" in fields or (bool(list_id) and is_free_mail(domain))
    proof, dmarc, owner, can_tell, listed_by = Proof.UNKNOWN, Proof.UNKNOWN, "", False, ""
    if checks := _checks(provenance, servers):
        is_ambiguous = len(set(map(domain_of, authors))) > 1  # clients show one, and servers check another
        proof, dmarc = (Proof.FAILED, Proof.FAILED) if is_ambiguous else _proof(domain, checks)
        owner = _list_owner([list_id, post[1] if post else "", *addresses(fields.get("sender", ""))], checks)
        can_tell = any(check.method in ("dkim", "spf") for check in checks)
        listed_by = next((check.domain for check in provenance.verified if check.method == "dnsbl"), "")
    return Sender(
        address=address,
        domain=domain,
        proof=proof,
        has_failed_dmarc=dmarc is Proof.FAILED,
        is_own=bool(ours),
        list_id=list_id,
        list_owner=(owner or (domain if proof is Proof.PROVEN else "")) if list_id else "",
        is_newsletter=is_bulk and not is_discussion,
        is_from_list=bool(list_id or post) and bool(owner or not (can_tell or is_free_mail(domain))),
        is_forwarded=proof is Proof.FAILED and _is_forwarded(domain, checks, provenance.first_results),
        listed_by=listed_by,
    )


def own_domains(config: Config) -> tuple[str, ...]:
    return _own_domains(config.senders.own_domains, config.users.default_domain)


@lru_cache(maxsize=8)
def _own_domains(named: tuple[str, ...] | None, default: str | None) -> tuple[str, ...]:
    if named is None:  # somebody whose one account is at Gmail does not own gmail.com
        named = (default,) if default and not is_free_mail(default.lower()) else ()
    return tuple(plain_domain(name.strip().removeprefix("@")) for name in named)


_server_names = lru_cache(maxsize=8)(server_names)


def _checks(provenance: Provenance, servers: tuple[str, ...]) -> list[Check]:
    """Our own, and those of the site's servers."""
    if not (provenance.verified or (servers and provenance.results)):
        return []
    return topmost([provenance.verified, trusted_checks(provenance.results, servers)])


def _proof(domain: str, checks: Sequence[Check]) -> tuple[Proof, Proof]:
    """By all the checks, and by DMARC alone."""
    if not domain or not checks:
        return Proof.UNKNOWN, Proof.UNKNOWN
    aligned = {
        (check.method, check.result)
        for check in checks
        if registered_domain(check.domain) == domain or (check.method == "dmarc" and not check.domain)
    }
    if ("dmarc", "fail") in aligned:
        return Proof.FAILED, Proof.FAILED
    if ("dmarc", "pass") in aligned:
        return Proof.PROVEN, Proof.PROVEN
    if ("dkim", "pass") in aligned or ("spf", "pass") in aligned:
        return Proof.PROVEN, Proof.UNKNOWN
    # Forwarding breaks SPF, so that alone is a failure only where a signature was looked for as well.
    signatures = [check.result for check in checks if check.method == "dkim"]
    is_refuted = ("spf", "fail") in aligned and bool(signatures) and not set(signatures) & set(_UNDECIDED)
    return Proof.FAILED if is_refuted else Proof.UNKNOWN, Proof.UNKNOWN


def _list_id(value: str) -> str:
    return (_LIST_ID.findall(value) or value.split()[-1:] or [""])[-1].lower()


def _list_owner(names: Sequence[str], checks: Sequence[Check]) -> str:
    passed = {registered_domain(it.domain) for it in checks if it.method in ("dkim", "spf") and it.result == "pass"}
    domains = (registered_domain(domain_of(name)) for name in names if name and passed)
    return next((domain for domain in domains if domain in passed and not is_free_mail(domain)), "")


def _is_forwarded(domain: str, checks: Sequence[Check], first_results: str) -> bool:
    """By a forwarder that rewrote the envelope (SRS), or that sealed the message (ARC) and had found it proven."""
    passed = [check for check in checks if check.result == "pass"]
    if first_results and _proof(domain, checks_in(first_results))[0] is not Proof.PROVEN:
        return False
    return any(check.method == "arc" or (check.method == "spf" and check.is_rewritten) for check in passed)
