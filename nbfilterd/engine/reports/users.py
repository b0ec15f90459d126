"""Who the site's users are, and how each is doing."""

from collections import Counter, defaultdict
from difflib import get_close_matches
from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Label, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.standing import LEAST_CONTRARY, Standing
from nbfilterd.engine.reports.status import RECENT_DAYS, accounts
from nbfilterd.store import activity, lesson_lists, move_requests, people
from nbfilterd.store.marks import Activity

ENOUGH_MAIL = 20
"""With less, a user's figures show no problem."""

MUCH_UNSURE = 0.2


class UserReport(NamedTuple):
    name: str
    ham: int  # verdicts in the recent days
    unsure: int
    spam: int
    corrections: int
    lessons: int
    problems: list[str]


def users(engine: Engine) -> list[UserReport]:
    """Those with the most problems first, and then those with the most mail."""
    config, problems = engine.config, defaultdict(list)
    for state in accounts(engine, SHARED):
        if state.activity not in (Activity.WATCHING, Activity.OPTED_OUT):
            problems[state.user].append(
                f"account {state.account}: {state.activity.replace('_', ' ')} {state.cause}".strip()
            )
    with engine.store.reading() as connection:
        recent, taught = activity.by_user(connection, RECENT_DAYS), lesson_lists.counts_by_user(connection)
        for user, (count, cause) in move_requests.failing(connection, SHARED).items():
            problems[user].append(f"{count} of their messages could not be moved yet: {cause}")
        for user, counts in recent.items():
            is_doubtful = user != SHARED and _corrections(counts) >= LEAST_CONTRARY and config.users.share
            if is_doubtful and Standing(connection, user, engine.models.current(SHARED).shared.model).is_at_odds:
                problems[user].append("mostly contradicts the others, so their lessons count only for themselves")
    opted_out = set(map(config.users.name, config.users.opted_out))
    names = {*recent, *(user for user, _ in taught), *problems, *opted_out, *_with_accounts(engine)} - {SHARED}
    reports = []
    for name in sorted(names):
        counts = recent.get(name, Counter())
        found = ["opted out"] if name in opted_out else problems[name] + _problems_in(counts)
        verdicts = counts[Verdict.HAM], counts[Verdict.UNSURE], counts[Verdict.SPAM]
        lessons = sum(taught.get((name, label), 0) for label in Label)
        reports.append(UserReport(name, *verdicts, _corrections(counts), lessons, found))
    return sorted(reports, key=lambda each: (-len(each.problems), -(each.ham + each.unsure + each.spam)))


def notice_about(engine: Engine, user: str) -> str:
    """Why there is nothing to say of this name, if it is mistyped or has opted out. It may name other users."""
    if engine.config.users.is_opted_out(user):
        return f"{user} has opted out ([users] opted_out), so their mail is neither judged nor recorded"
    with engine.store.reading() as connection:
        if user == SHARED or user in _with_accounts(engine) or people.is_known(connection, user):
            return ""
        known = _with_accounts(engine) | people.names(connection)
    local = user.partition("@")[0]
    likely = sorted(name for name in known if name.partition("@")[0] == local) or get_close_matches(user, known, 1)
    hint = f"; did you mean {likely[0]}?" if likely else ""
    return f"unknown user {user}: the filter has no recent mail and no lesson of theirs{hint}"


def _with_accounts(engine: Engine) -> set[str]:
    return {engine.config.users.name(account.name) for account in engine.config.imap}


def _corrections(counts: Counter[str]) -> int:
    return counts.total() - sum(counts[verdict] for verdict in Verdict)


def _problems_in(counts: Counter[str]) -> list[str]:
    mail, found = sum(counts[verdict] for verdict in Verdict), []
    if mail >= ENOUGH_MAIL and counts[Verdict.UNSURE] > MUCH_UNSURE * mail:
        found.append(f"{counts[Verdict.UNSURE] / mail:.0%} of their mail was unsure")
    if mail >= ENOUGH_MAIL and not _corrections(counts):
        found.append("has corrected nothing, so the mistakes in their mail are not known")
    return found
