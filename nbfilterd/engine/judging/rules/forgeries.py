"""Rules against mail that pretends to be from the site, or from one of its people."""

import re

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.engine.judging.rules.known import is_correspondent
from nbfilterd.mail.addresses import domain_of
from nbfilterd.senders.lookalikes import imitates, shows_name
from nbfilterd.senders.sender import own_domains

_VIA = re.compile(r"[ (]via ", re.I)


def forged(facts: Facts, verdict: Verdict) -> Ruling:
    sender = facts.sender
    is_forged = sender.is_own and sender.has_failed_dmarc and not (sender.is_from_list or sender.is_forwarded)
    return (Verdict.SPAM, Reason.FORGED) if is_forged and not _is_rescued(facts) else None


def impostor(facts: Facts, verdict: Verdict) -> Ruling:
    names, sender = facts.profile.config.senders.protected_names, facts.sender
    if not names or sender.is_own or _is_rewritten_by_list(facts):
        return None
    field = facts.message.excerpt.header("from")
    shown = field.rpartition("<")[0].strip() or field.replace(f"@{domain_of(sender.address)}", " ")
    return _held(facts, verdict, Reason.IMPOSTOR) if shows_name(shown, names) else None


def lookalike(facts: Facts, verdict: Verdict) -> Ruling:
    own, sender = own_domains(facts.profile.config), facts.sender
    is_imitation = own and not sender.is_own and imitates(domain_of(sender.address), own)
    return _held(facts, verdict, Reason.LOOKALIKE) if is_imitation else None


def _is_rewritten_by_list(facts: Facts) -> bool:
    """To get past DMARC, a list puts an address of its own under the poster's name."""
    excerpt, address = facts.message.excerpt, facts.sender.address
    return facts.sender.is_from_list and bool(
        _VIA.search(excerpt.header("from")) or "=" in address or address in excerpt.header("list-post").lower()
    )


def _held(facts: Facts, verdict: Verdict, reason: Reason) -> Ruling:
    """Unsure is enough: it may be a namesake, or the person's private address."""
    if is_correspondent(facts) or _is_rescued(facts):
        return None
    return Verdict.SPAM if verdict is Verdict.SPAM else Verdict.UNSURE, reason


def _is_rescued(facts: Facts) -> bool:
    return any(map(facts.history.is_rescued, facts.readers()))
