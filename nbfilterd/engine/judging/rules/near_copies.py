"""The rule that mail much like one of the user's own lessons goes that lesson's way."""

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.scoring.personal import near_copy_label


def personal(facts: Facts, verdict: Verdict) -> Ruling:
    label = near_copy_label(facts.case.tokens, facts.profile.layers) if facts.is_trained else None
    if label is None:
        return None
    return Verdict(label), Reason.SCORE if verdict is Verdict(label) else Reason.PERSONAL
