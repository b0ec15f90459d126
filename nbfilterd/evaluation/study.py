"""Whole evaluations, of mail or of matrices, and what they find."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from nbfilterd.common.domain import Label, NbfilterdError
from nbfilterd.config import Config
from nbfilterd.config.scoring import Cutoffs, Scoring
from nbfilterd.evaluation import measures
from nbfilterd.evaluation.holdout import FIRST_SIZES, default_sizes, hold_out
from nbfilterd.evaluation.matrix import Documents, Matrix
from nbfilterd.evaluation.measures import Run, Suggestion, Table
from nbfilterd.evaluation.replay import read_ahead, replay
from nbfilterd.evaluation.stream import LabelledMessage, mixed
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import Tokens

MAX_HELD_OUT = 2000
"""A learning curve is tested on the newest fifth of the mail, up to this many messages."""


class Point(Struct, frozen=True):
    """Of a learning curve."""

    size: int
    errors: int
    messages: int
    one_minus_roca_percent: float | None


class Result(Struct, frozen=True):
    scorer: str
    messages: int
    one_minus_roca_percent: float | None
    warm_up: int  # the first messages, which the figures below leave out
    ham_cutoff: float
    spam_cutoff: float
    table: Table
    errors: int
    unsure: int
    cost: float
    suggested: Suggestion | None
    learning_curve: list[Point]


class Trial(NamedTuple):
    result: Result
    run: Run


class StudyOptions(NamedTuple):
    scorers: Sequence[Scoring]
    sizes: Sequence[int] | None  # of the learning curve: None for no curve, empty for the usual ones

    def sizes_within(self, available: int) -> list[int]:
        if self.sizes and max(self.sizes) > available:
            raise NbfilterdError(f"--sizes: there are only {available} examples to train on")
        return [] if self.sizes is None else sorted(set(self.sizes)) or default_sizes(available)


def study_mail(
    stream: Sequence[LabelledMessage],
    config: Config,
    plan: StudyOptions,
    only_corrections: bool,
    ham_lost_share: float,
    advance: Callable[[int], None],
) -> list[Trial]:
    labels, tokenizer = [entry.label for entry in stream], Tokenizer(TokenizerSpec.from_settings(config.text))
    curves = _mail_curves(stream, tokenizer, plan)
    rows = []
    messages = read_ahead(stream, tokenizer, plan.scorers)
    for judgements in replay(stream, messages, plan.scorers, only_corrections, config):
        rows.append(judgements)
        advance(1)
    warm_up, trials = measures.warm_up(labels), []
    for settings, column, curve in zip(plan.scorers, zip(*rows, strict=True), curves, strict=True):
        run = list(zip(labels, column, strict=True))
        suggested = measures.suggest(run[warm_up:], ham_lost_share, settings.cutoffs)
        trials.append(_trial(settings.scorer, run, settings.cutoffs, curve, warm_up, suggested))
    return trials


def study_matrices(training: Matrix, test: Matrix, plan: StudyOptions) -> list[Trial]:
    documents = training.documents
    if len({document.label for document in documents[: FIRST_SIZES[0]]}) < len(Label):
        documents = mixed(documents)  # the file is sorted by class, which no online learner can bear
    curve_sizes = plan.sizes_within(len(documents))
    sizes = sorted({*curve_sizes, len(documents)})
    tested = Documents(test.in_columns_of(training))
    runs = list(hold_out(Documents(documents), sizes, tested, plan.scorers, listed=len(training.tokens)))
    curves = _curves(curve_sizes, runs[: len(curve_sizes)], len(plan.scorers))
    return [
        _trial(settings.scorer, run, Cutoffs(0.5, 0.5), curve)
        for settings, run, curve in zip(plan.scorers, runs[-1], curves, strict=True)
    ]


def _mail_curves(stream: Sequence[LabelledMessage], tokenizer: Tokenizer, plan: StudyOptions) -> list[list[Point]]:
    if plan.sizes is None:
        return [[] for _ in plan.scorers]
    entries = mixed(list({entry.identity: entry for entry in stream}.values()))  # no copy of a test is trained on
    split = len(entries) - min(len(entries) // 5, MAX_HELD_OUT)
    if split == len(entries):
        raise NbfilterdError("a learning curve needs at least 5 different messages")
    sizes = plan.sizes_within(split)

    def examples(some: list[LabelledMessage]) -> Iterator[tuple[Label, Tokens]]:
        messages = read_ahead(some, tokenizer, plan.scorers)
        return ((entry.label, message.tokens) for entry, message in zip(some, messages, strict=True))

    runs = hold_out(examples(entries[: sizes[-1]]), sizes, list(examples(entries[split:])), plan.scorers)
    return _curves(sizes, runs, len(plan.scorers))


def _curves(sizes: Sequence[int], runs_by_size: Iterable[list[Run]], scorers: int) -> list[list[Point]]:
    curves: list[list[Point]] = [[] for _ in range(scorers)]
    for size, runs in zip(sizes, runs_by_size, strict=True):
        for curve, run in zip(curves, runs, strict=True):
            curve.append(Point(size, measures.errors(_table(run)), len(run), measures.one_minus_roca(run)))
    return curves


def _trial(
    scorer: str, run: Run, cutoffs: Cutoffs, curve: list[Point], warm_up: int = 0, suggested: Suggestion | None = None
) -> Trial:
    table = _table(run[warm_up:])
    result = Result(
        scorer=scorer,
        messages=len(run),
        one_minus_roca_percent=measures.one_minus_roca(run),
        warm_up=warm_up,
        ham_cutoff=cutoffs.ham,
        spam_cutoff=cutoffs.spam,
        table=table,
        errors=measures.errors(table),
        unsure=measures.unsure(table),
        cost=measures.cost(table),
        suggested=suggested,
        learning_curve=curve,
    )
    return Trial(result, run)


def _table(run: Run) -> Table:
    return measures.table((label, judgement.verdict) for label, judgement in run)
