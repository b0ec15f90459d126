"""The rule that a near copy of what several users have junked is spam for all who have not shown that they want it."""

import time

from nbfilterd.common.domain import Label, Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.engine.judging.rules.known import is_known
from nbfilterd.engine.judging.waves import Wave, running_waves
from nbfilterd.scoring.personal import near_copy_label
from nbfilterd.scoring.sketch import sketch_of


def wave(facts: Facts, verdict: Verdict) -> Ruling:
    found = wave_of(facts)
    return (Verdict.SPAM, Reason.WAVE) if found and not _is_wanted(facts, found) else None


def wave_of(facts: Facts) -> Wave | None:
    waves = running_waves(facts.profile.lookups)
    if not waves.by_name or not facts.is_trained:
        return None
    return waves.matching(sketch_of(facts.message.tokens, facts.sender.is_own), time.time())


def _is_wanted(facts: Facts, found: Wave) -> bool:
    """Having opened one copy shows nothing: that is how a fraud is found out."""
    readers = facts.readers()
    if not readers.isdisjoint(found.wanted_by) or any(map(facts.history.is_welcome, readers)):
        return True
    return near_copy_label(facts.message.tokens, facts.profile.layers) is Label.HAM or is_known(facts)
