"""Our verdicts in observe mode, beside those of the filter that sorted that mail and what the users then did."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label, Origin, Reason, Role, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import Trail
from nbfilterd.engine.reports.trace import Query, Traced, trace
from nbfilterd.store import lessons
from nbfilterd.store.deliveries import Delivery, Fate
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.stays import Mover

_FILED = {Role.SPAM: Verdict.SPAM, Role.UNSURE: Verdict.UNSURE}
_MOVED = {Role.SPAM: Label.SPAM, Role.ORDINARY: Label.HAM}


class ComparedCopy(NamedTuple):
    delivery: Delivery
    theirs: Verdict
    label: Label | None  # by what its user did, if anything

    @property
    def is_disputed(self) -> bool:
        return self.delivery.verdict is not self.theirs or self.label not in (None, self.theirs.value)


@dataclass
class Comparison:
    counts: Counter[tuple[Verdict, Verdict, Label | None]] = field(default_factory=Counter)  # ours, theirs, the user's
    unjudged: int = 0  # by us, as while the model was untrained
    disputed: list[ComparedCopy] = field(default_factory=list)  # newest first


def compare(engine: Engine, user: str, since: float) -> Comparison:
    found = Comparison()
    for copy in _observed(engine, Query(user=user, since=since)):
        if copy.delivery.reason in (Reason.UNTRAINED, Reason.ERROR):
            found.unjudged += 1
            continue
        found.counts[copy.delivery.verdict, copy.theirs, copy.label] += 1
        if copy.is_disputed:
            found.disputed.append(copy)
    return found


def _observed(engine: Engine, query: Query) -> Iterator[ComparedCopy]:
    traced = (it for it in trace(engine, query, None) if it.delivery.is_observed and it.delivery.fate is Fate.DELIVERED)
    for batch in batches(traced):
        keys = {(user, it.delivery.identity) for it in batch for user in (it.delivery.user, SHARED)}
        with engine.store.reading() as connection:
            taught = lessons.of_keys(connection, keys)
        for each in batch:
            lesson = taught.get((each.delivery.user, each.delivery.identity))
            label = _label(each.trail, lesson, taught.get((SHARED, each.delivery.identity)))
            yield ComparedCopy(each.delivery, _their_verdict(each), label)


def _their_verdict(traced: Traced) -> Verdict:
    """A filter that comes after us shows only in where the mail first lay. One that leaves no sign let it through."""
    filed = _FILED.get(traced.trail[0].role) if traced.trail else None
    return traced.delivery.other_verdict or filed or Verdict.HAM


def _label(trail: Trail, own: Lesson | None, administrators: Lesson | None) -> Label | None:
    """A spam lesson that was inferred from a folder is the other filter's own verdict, and proves nothing."""
    if own and own.origin is not Origin.INFERRED:
        return own.label
    moves = (_MOVED.get(stay.role.broad) for stay in reversed(trail) if stay.mover in (Mover.USER, Mover.PAGE))
    if moved := next(filter(None, moves), None):
        return moved
    if administrators and administrators.origin is Origin.CORRECTION:
        return administrators.label
    return Label.HAM if own and own.label is Label.HAM else None
