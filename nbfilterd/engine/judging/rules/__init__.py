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
    content = guards.by_content(facts)
    rulings = filter(None, (rule(facts, content[0]) for rule in RULES))
    ruling = next(rulings, content)
    if ruling in _HOLDS:
        following = next((each for each in rulings if each not in _HOLDS), ruling)
        ruling = following if following[0] is Verdict.SPAM else ruling
    return Judgement(*ruling, facts.score.value, facts.case.robinson.i, facts.score.rank)
