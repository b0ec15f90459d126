"""Learn whole folders. A first pass finds what is new, so that only those messages are tokenized and learned."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label, Origin, Outcome, Reason, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.prepared import Prepared, prepare_all
from nbfilterd.engine.learning.session import foresee
from nbfilterd.mail.stamp import read_stamp
from nbfilterd.sources import Item, Skip, Unreadable
from nbfilterd.sources.reading import Surveyed, read_all, survey
from nbfilterd.store import history, lessons, placements

LESSONS_PER_TRANSACTION = 1000

_SKIPPING_OUTCOMES = {Outcome.OUTRANKED: Skip.CORRECTED, Outcome.WITHDRAWN: Skip.WITHDRAWN}


@dataclass
class TrainingSummary:
    learned: Counter[Label] = field(default_factory=Counter)
    relabelled: int = 0
    known: int = 0
    skipped: Counter[Skip] = field(default_factory=Counter)
    unreadable: list[tuple[Item, Unreadable]] = field(default_factory=list)

    def count(self, outcome: Outcome, label: Label) -> None:
        if outcome in _SKIPPING_OUTCOMES:
            self.skipped[_SKIPPING_OUTCOMES[outcome]] += 1
        self.learned[label] += outcome is Outcome.LEARNED
        self.relabelled += outcome is Outcome.RELABELLED
        self.known += outcome is Outcome.KNOWN

    def skip(self, item: Item, why: Unreadable) -> None:
        self.skipped[why.skip] += 1
        self.unreadable.append((item, why))


def train(
    engine: Engine,
    user: str,
    items: Mapping[Label, Sequence[Item]],
    include_filed: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> TrainingSummary:
    """`advance` is told how many more of the items are done with. What was committed stays if this is cut short."""
    summary = TrainingSummary()
    tokenizer = engine.models.current(user).tokenizer
    candidates, unreadable = survey(items, _is_stamped_spam)
    for item, why in unreadable:
        summary.skip(item, why)
    # Hashes mix spam and ham evenly, as the SVM needs, and the same way however the folders were given.
    candidates.sort(key=lambda candidate: candidate.identity)
    wanted = list(_new_lessons(engine, user, candidates, include_filed, summary))
    advance(sum(map(len, items.values())) - len(wanted))
    messages = read_all([each.item for each in wanted], partial(prepare_all, tokenizer=tokenizer))
    for batch in batches(zip(wanted, messages, strict=True), LESSONS_PER_TRANSACTION):
        with engine.teaching(user, is_bulk=True) as session:
            session.recall(message.identity for _, message in batch if isinstance(message, Prepared))
            for candidate, message in batch:
                if isinstance(message, Prepared):
                    summary.count(session.learn(message, candidate.label, Origin.TRAINED), candidate.label)
                else:
                    summary.skip(candidate.item, message)
        advance(len(batch))
    for model in {SHARED, user}:
        engine.models.tidy(model, engine.models.current(model).top)
    return summary


def _new_lessons(
    engine: Engine, user: str, candidates: list[Surveyed[bool]], include_filed: bool, summary: TrainingSummary
) -> Iterator[Surveyed[bool]]:
    every, spam = {each.identity for each in candidates}, [each for each in candidates if each.label is Label.SPAM]
    with engine.store.reading() as connection:
        known = lessons.find(connection, user, every)
        withdrawn = history.withdrawn_labels(connection, user, every)
        filed = placements.filed_as_spam(connection, [each.identity for each in spam])
    filed |= {each.identity for each in spam if each.detail}
    taken: set[bytes] = set()
    for candidate in candidates:
        found, label = candidate.identity, candidate.label
        outcome = (
            Outcome.KNOWN if found in taken else foresee(known.get(found), withdrawn.get(found), label, Origin.TRAINED)
        )
        if candidate.has_both_labels:
            summary.skipped[Skip.BOTH_LABELS] += 1
        elif outcome not in (Outcome.LEARNED, Outcome.RELABELLED):
            summary.count(outcome, label)
        elif found in filed and not include_filed:
            summary.skipped[Skip.FILED] += 1
        else:
            taken.add(found)
            yield candidate


def _is_stamped_spam(raw: bytes) -> bool:
    stamp = read_stamp(raw)
    return stamp is not None and stamp.verdict is Verdict.SPAM and stamp.reason is not Reason.OBSERVE
