"""How a model is doing: its lessons, the error rates that corrections reveal, and what deserves a warning."""

import time
from collections import Counter
from typing import NamedTuple

from nbfilterd.common.domain import DAY, SHARED, Label, Origin, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.store import activity, lesson_lists, lessons, marks
from nbfilterd.store.answers import mistake_kind
from nbfilterd.store.marks import AccountState, Activity

RECENT_DAYS = 30
LOPSIDED_RATIO = 10
STALLED_DAYS = 90


class ModelStatus(NamedTuple):
    spam: int  # lessons in the shared model, or all that this user has taught
    ham: int
    origins: dict[Origin, int]
    is_trained: bool  # counting the shared model's lessons too
    last_lesson_at: float | None
    verdicts: dict[Verdict, int]  # in the recent days; for the shared model, of the whole site
    corrections: dict[str, int]
    ham_in_spam_rate: float | None
    spam_in_inbox_rate: float | None
    unsure_rate: float | None
    warnings: list[str]


def status(
    engine: Engine, user: str, days: dict[int, Counter[str]] | None = None, with_shared: bool = False
) -> ModelStatus:
    """`days` is the recent activity, if the caller has read it already. `with_shared` counts those lessons too."""
    with engine.store.reading() as connection:
        own = lessons.census(connection, user)
        together = (
            own
            if user == SHARED
            else lessons.census(connection, user, unshared=True) + lessons.census(connection, SHARED)
        )
        last = lessons.newest(connection, user, most=1)
        if with_shared:
            own, last = together, last + lessons.newest(connection, SHARED, most=1)
        days = activity.by_day(connection, user, RECENT_DAYS) if days is None else days
    recent = sum(days.values(), Counter[str]())
    verdicts = {verdict: recent.pop(verdict, 0) for verdict in Verdict}
    last_lesson_at = max((lesson.learned_at for lesson in last), default=None)
    totals = _by_label(together)
    is_trained = min(totals.values()) >= engine.config.scoring.min_lessons
    sorted_users = users_sorted_alone(engine, totals) if user == SHARED and not is_trained else 0
    warnings = [] if is_trained else [_untrained(totals, engine.config.scoring.min_lessons, sorted_users)]
    if is_trained and max(totals.values()) > LOPSIDED_RATIO * min(totals.values()):
        warnings.append(f"training is lopsided: {_counts(totals)}; teach it more {min(totals, key=totals.__getitem__)}")
    if last_lesson_at and last_lesson_at < time.time() - STALLED_DAYS * DAY and not recent:
        warnings.append(f"training has stalled: no lesson for {STALLED_DAYS} days; check that corrections reach it")
    is_checked = user != SHARED and recent.total() > 0  # one user's care says nothing of the others' mail
    return ModelStatus(
        spam=_by_label(own)[Label.SPAM],
        ham=_by_label(own)[Label.HAM],
        origins={origin: sum(own[label, origin] for label in Label) for origin in Origin},
        is_trained=is_trained,
        last_lesson_at=last_lesson_at,
        verdicts=verdicts,
        corrections=dict(recent),
        ham_in_spam_rate=_miss_rate(Label.HAM, verdicts, recent, is_checked),
        spam_in_inbox_rate=_miss_rate(Label.SPAM, verdicts, recent, is_checked),
        unsure_rate=verdicts[Verdict.UNSURE] / sum(verdicts.values()) if any(verdicts.values()) else None,
        warnings=warnings,
    )


def _by_label(census: Counter[tuple[Label, Origin]]) -> dict[Label, int]:
    return {label: sum(census[label, origin] for origin in Origin) for label in Label}


def _counts(totals: dict[Label, int]) -> str:
    return f"{totals[Label.SPAM]} spam and {totals[Label.HAM]} ham"


def users_sorted_alone(engine: Engine, shared: dict[Label, int]) -> int:
    """How many users' own lessons make up for what the shared model lacks."""
    with engine.store.reading() as connection:
        own = lesson_lists.counts_by_user(connection, only_own=True)
    needed = engine.config.scoring.min_lessons
    users = {user for user, _ in own} - {SHARED}
    return sum(all(own.get((user, label), 0) + shared[label] >= needed for label in Label) for user in users)


def _untrained(totals: dict[Label, int], needed: int, sorted_users: int) -> str:
    what = f"only the mail of users with enough lessons of their own ({sorted_users})" if sorted_users else "nothing"
    return f"untrained: it has {_counts(totals)}, and sorts {what} until it has {needed} of each"


def _miss_rate(label: Label, verdicts: dict[Verdict, int], corrections: Counter[str], is_checked: bool) -> float | None:
    """Of the mail known to have this label, the share that got the opposite verdict, at the least.

    Uncorrected mail counts as right. Where nobody is known to look for mistakes, and none was corrected, it is None.
    """
    other = Label.HAM if label is Label.SPAM else Label.SPAM
    missed = corrections[mistake_kind(label, Verdict(other))]
    right = verdicts[Verdict(label)] - corrections[mistake_kind(other, Verdict(label))]
    total = max(right, 0) + missed + corrections[mistake_kind(label, Verdict.UNSURE)]
    return missed / total if total and (missed or is_checked) and any(verdicts.values()) else None


def accounts(engine: Engine, user: str) -> list[AccountState]:
    """The user's IMAP accounts or, for the shared model, everybody's. Those in trouble come first."""
    with engine.store.reading() as connection:
        states = [state for state in marks.account_states(connection) if user in (SHARED, state.user)]
    # A stopped one that the config does not name has been taken out of service.
    named = {account.name for account in engine.config.imap}
    in_service = [state for state in states if state.account in named or state.activity is not Activity.STOPPED]
    return sorted(in_service, key=lambda state: state.activity is Activity.WATCHING)
