"""How the filter is doing, for one user or for the whole site."""

from collections import Counter
from datetime import UTC, date, datetime
from heapq import nlargest
from typing import NamedTuple

from nbfilterd.common.domain import DAY, SHARED, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.status import RECENT_DAYS, accounts, status
from nbfilterd.store import activity, lessons, reviews
from nbfilterd.store.reviews import Scope

BINS = 25
MAX_ACCOUNTS = 100
MAX_MODELS = 20


class Day(NamedTuple):
    date: date
    ham: int
    unsure: int
    spam: int
    corrections: int


def overview(engine: Engine, scope: Scope) -> dict[str, object]:
    user = scope.user
    found, states = status(engine, user), accounts(engine, user)[:MAX_ACCOUNTS]
    with engine.store.reading() as connection:
        counts, today = activity.by_day(connection, user, RECENT_DAYS), activity.today()
        sizes = lessons.sizes(connection) if user == SHARED else {}
        sizes.pop(SHARED, None)
        return {
            "status": found,
            "days": [_day(day, counts.get(day, Counter())) for day in range(today - RECENT_DAYS + 1, today + 1)],
            "waiting": reviews.census(connection, scope).waiting,
            "histogram": reviews.histogram(connection, scope, BINS),
            "cutoffs": engine.config.scoring.cutoffs,
            "accounts": states,
            "models": nlargest(MAX_MODELS, sizes.items(), key=lambda model: model[1]),
            "model_count": len(sizes),
        }


def _day(day: int, counts: Counter[str]) -> Day:
    verdicts = counts[Verdict.HAM], counts[Verdict.UNSURE], counts[Verdict.SPAM]
    return Day(datetime.fromtimestamp(day * DAY, UTC).date(), *verdicts, counts.total() - sum(verdicts))
