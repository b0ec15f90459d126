"""Check DKIM, SPF and DMARC, and ask the blocklists. Only `[senders] verify` imports this, as it uses the network.

Waiting for the DNS holds no thread and no other message. A check that cannot be finished gives no result at all, so
that our own trouble is never taken for a forgery.
"""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache, partial

from nbfilterd.common import log
from nbfilterd.common.domain import Check, Envelope
from nbfilterd.config.senders import Senders
from nbfilterd.mail.addresses import domain_of
from nbfilterd.mail.provenance import read_provenance
from nbfilterd.mail.raw import header_length, unwrap
from nbfilterd.senders.verification import dmarc, signatures
from nbfilterd.senders.verification.client import Client, find_client
from nbfilterd.senders.verification.resolver import Ask, Resolver
from nbfilterd.senders.verification.spf import check_spf

_REFUSAL = re.compile(r"127\.(?:0\.0\.1|0\.[01]\.255|255\.255\.\d+)")
"""What the large lists answer to a resolver that they do not serve. Any other address in 127/8 is a listing."""


async def verify(raw: bytes, envelope: Envelope, settings: Senders, has_own_received: bool = True) -> tuple[Check, ...]:
    """Within `verify_seconds`. Never raises. A milter is shown mail before our own server's Received line is added."""
    try:
        ask = partial(_resolver(settings).ask, deadline=asyncio.get_running_loop().time() + settings.verify_seconds)
        header = unwrap(raw[: min(header_length(raw), signatures.MAX_MESSAGE_BYTES)])
        domain = domain_of("".join(read_provenance(header).authors[:1]))
        client = find_client(header if has_own_received else b"", envelope)
        dkim, spf, policy, listings = await asyncio.gather(
            signatures.check_dkim(raw, domain, ask),
            check_spf(client, ask),
            dmarc.find_policy(domain, ask),
            asyncio.gather(*(_ask_blocklist(client, zone, ask) for zone in settings.blocklists)),
        )
    except Exception as fault:
        log.error("verifying-failed", cause=log.cause(fault))
        return ()
    found = [*dkim, spf, dmarc.check(domain, policy, dkim, spf), *listings]
    if any(check.result == "temperror" for check in dkim):
        found = [check for check in found if check and (check.method != "dkim" or check.result == "pass")]
    return tuple(filter(None, found))


def verify_all(raws: Sequence[bytes], settings: Senders) -> list[tuple[Check, ...]]:
    """All at once, for a caller that has no event loop, and no envelopes."""

    async def together() -> list[tuple[Check, ...]]:
        return await asyncio.gather(*(verify(raw, Envelope(), settings) for raw in raws))

    return asyncio.run(together())


_resolver = lru_cache(maxsize=1)(Resolver)


async def _ask_blocklist(client: Client | None, zone: str, ask: Ask) -> Check | None:
    if client is None or client.is_inside:
        return None
    backwards, zone = client.address.reverse_pointer.rsplit(".", 2)[0], zone.strip().strip("@.")
    answers = await ask(f"{backwards}.{zone}", "A") or []
    is_listed = any(answer.startswith("127.") and not _REFUSAL.fullmatch(answer) for answer in answers)
    return Check("dnsbl", "fail", zone) if is_listed else None
