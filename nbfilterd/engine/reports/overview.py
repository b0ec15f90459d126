"""How the filter is doing, for one user or for the whole site."""

from collections import Counter
from datetime import UTC, date, datetime
from typing import NamedTuple

from nbfilterd.common.domain import DAY, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.cutoffs import cutoffs_in_force
from nbfilterd.engine.judging.lookups import StoredLookups
from nbfilterd.engine.reports.readiness import readiness
from nbfilterd.engine.reports.status import RECENT_DAYS, accounts, status
from nbfilterd.store import activity, reviews
from nbfilterd.store.reviews import Scope

BINS = 25
MAX_ACCOUNTS = 100


class Day(NamedTuple):
    date: date
    ham: int
    unsure: int
    spam: int
    corrections: int


def overview(engine: Engine, user: str) -> dict[str, object]:
    with engine.store.reading() as connection:
        counts, today = activity.by_day(connection, user, RECENT_DAYS), activity.today()
        waiting, histogram = reviews.count_waiting(connection, Scope(user)), reviews.histogram(connection, user, BINS)
    return {
        "status": status(engine, user, counts),
        "ready": readiness(engine, user),
        "days": [_day(day, counts.get(day, Counter())) for day in range(today - RECENT_DAYS + 1, today + 1)],
        "waiting": waiting,
        "histogram": histogram,
        "cutoffs": cutoffs_in_force(engine.config.scoring, StoredLookups(engine.store)),
        "accounts": accounts(engine, user)[:MAX_ACCOUNTS],
    }


def _day(day: int, counts: Counter[str]) -> Day:
    verdicts = counts[Verdict.HAM], counts[Verdict.UNSURE], counts[Verdict.SPAM]
    return Day(datetime.fromtimestamp(day * DAY, UTC).date(), *verdicts, counts.total() - sum(verdicts))
