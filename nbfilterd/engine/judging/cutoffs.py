"""The cutoffs in force: the config's or, where it names none, those that the site's results have led to."""

from nbfilterd.common.domain import SHARED
from nbfilterd.config.scoring import Cutoffs, Scoring
from nbfilterd.engine.judging.lookups import Lookups
from nbfilterd.store.preferences import HAM_CUTOFF, PREFERENCES


def cutoffs_in_force(settings: Scoring, lookups: Lookups) -> Cutoffs:
    if (settings.scorer, settings.ham_cutoff, settings.spam_cutoff) != ("combined", None, None):
        return settings.cutoffs
    learned = lookups.find(PREFERENCES, [HAM_CUTOFF]).get(HAM_CUTOFF, {}).get(SHARED)
    return settings.cutoffs._replace(ham=float(learned)) if learned else settings.cutoffs
