"""From a score to a verdict, in two steps. Pure.

The cutoffs give a verdict, and the first of GUARDS that applies holds it back: that is what the content says. Then the
first of RULES that applies overrules it, for who sent the message. Each is given the facts and the verdict so far, and
each has its own Reason.
"""

from nbfilterd.common.domain import Judgement, Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Rule
from nbfilterd.engine.judging.rules import (
    forgeries,
    guards,
    known,
    listed,
    near_copies,
    reputation,
    second_opinions,
    waves,
)

RULES: tuple[Rule, ...] = (
    listed.gtube,
    listed.allowed_or_blocked,
    forgeries.forged,
    forgeries.impostor,
    forgeries.lookalike,
    waves.wave,
    reputation.corrected,
    near_copies.personal,
    second_opinions.upstream,
    known.reply,
    known.correspondent,
    known.internal,
    reputation.leaning,
    second_opinions.blocklist,
)

_HOLDS = {(Verdict.UNSURE, reason) for reason in (Reason.IMPOSTOR, Reason.LOOKALIKE, Reason.UPSTREAM)}
"""These keep mail out of the inbox. They do not keep it out of Spam, if the next rule would send it there."""


def decide(facts: Facts) -> Judgement:
    content, held = guards.by_content(facts), None
    for rule in RULES:
        if (ruling := rule(facts, content[0])) is None:
            continue
        if ruling not in _HOLDS:
            break
        held = held or ruling
    if held and not (ruling and ruling[0] is Verdict.SPAM):
        ruling = held
    verdict, reason = ruling or content
    return Judgement(verdict, reason, facts.score.value, facts.case.robinson.i, facts.score.rank)
