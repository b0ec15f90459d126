"""Rules that hold whatever the score: the test string, and senders who are allowed or blocked."""

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.mail.probe import GTUBE
from nbfilterd.senders.listing import Action, action_for, senders_matching
from nbfilterd.store import sender_rules


def gtube(facts: Facts, verdict: Verdict) -> Ruling:
    excerpt = facts.message.excerpt
    return (Verdict.SPAM, Reason.GTUBE) if GTUBE in excerpt.text or GTUBE in excerpt.whole_text else None


def allowed_or_blocked(facts: Facts, verdict: Verdict) -> Ruling:
    """One copy for several users is allowed if any of them allows it, and blocked only if it is for them all."""
    senders = senders_matching(facts.sender.address)
    if not (found := facts.profile.lookups.find(sender_rules.RULES, senders)):
        return None
    rules = [found[sender] for sender in senders if sender in found]
    actions = {action_for(user, rules) for user in facts.readers()}
    if Action.ALLOW in actions and not facts.may_be_forged():
        return Verdict.HAM, Reason.ALLOWED
    return (Verdict.SPAM, Reason.BLOCKED) if actions == {Action.BLOCK} else None
