"""DMARC (RFC 7489): whether DKIM or SPF has passed for the author's domain, where that domain promises so."""

import asyncio
from collections.abc import Sequence

from nbfilterd.common.domain import Check
from nbfilterd.mail.links import registered_domain
from nbfilterd.senders.verification.resolver import Ask
from nbfilterd.senders.verification.signatures import tags_of

Policy = dict[str, str] | None
"""Empty if the domain has none; None if the DNS did not say."""


async def find_policy(domain: str, ask: Ask) -> Policy:
    names = dict.fromkeys([domain, registered_domain(domain)] if domain else [])
    for records in await asyncio.gather(*(ask(f"_dmarc.{name}", "TXT") for name in names)):
        if records is None:
            return None
        if policies := [tags for tags in map(tags_of, records) if tags.get("v", "").upper() == "DMARC1"]:
            return policies[0] if len(policies) == 1 else {}
    return {}


def check(domain: str, policy: Policy, dkim: Sequence[Check], spf: Check | None) -> Check | None:
    """It fails only if both of the others could be checked."""
    if not policy:
        return None if policy is None else Check("dmarc", "none", domain)
    for found in filter(None, [*dkim, spf]):
        is_strict = policy.get(f"a{found.method}", "").lower() == "s"
        is_kin = registered_domain(found.domain) == registered_domain(domain)
        if found.result == "pass" and (found.domain == domain if is_strict else is_kin):
            return Check("dmarc", "pass", domain)
    return Check("dmarc", "fail", domain) if spf and all(it.result != "temperror" for it in dkim) else None
