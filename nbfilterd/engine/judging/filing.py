"""A user's own choice of where unsure mail goes: to its folder, or nowhere, as POP3 users and shared mailboxes need."""

from nbfilterd.common.domain import Judgement, Verdict
from nbfilterd.engine.judging.facts import Facts
from nbfilterd.engine.judging.lookups import Lookups
from nbfilterd.store.preferences import PREFERENCES, UNSURE_FOLDER


def keeps_unsure(lookups: Lookups, *users: str) -> bool:
    """Whether any of them wants unsure mail left in the inbox."""
    chosen = lookups.find(PREFERENCES, [UNSURE_FOLDER]).get(UNSURE_FOLDER, {})
    return any(user in chosen for user in users)


def as_chosen(judgement: Judgement, facts: Facts) -> Judgement:
    """One copy for several users stays if any of them wants that: the others still see it, and that one would not."""
    if judgement.verdict is not Verdict.UNSURE or not judgement.is_judged:
        return judgement
    return judgement._replace(folder="INBOX") if keeps_unsure(facts.profile.lookups, *facts.readers()) else judgement
