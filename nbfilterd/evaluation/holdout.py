"""Train on the first so many examples, then test on others that are never learned. The likelier class wins."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from nbfilterd.common.domain import Judgement, Label, Origin, Reason, Verdict
from nbfilterd.config.scoring import Scoring
from nbfilterd.evaluation.measures import Run
from nbfilterd.model.learner import Learner
from nbfilterd.model.trainer import Example
from nbfilterd.scoring.case import Case
from nbfilterd.scoring.scorers import SCORERS
from nbfilterd.scoring.textbook import naive_bayes
from nbfilterd.tokens.tokens import Tokens

FIRST_SIZES = (50, 100, 200, 400, 800, 1400)

Examples = Iterable[tuple[Label, Tokens]]


def default_sizes(available: int) -> list[int]:
    """The usual ones, doubling from there, and at last all that there is."""
    sizes = list(FIRST_SIZES)
    while sizes[-1] < available:
        sizes.append(2 * sizes[-1])
    return [*(size for size in sizes if size < available), available]


def hold_out(
    training: Examples, sizes: Sequence[int], test: Examples, scorers: Sequence[Scoring], listed: int = 0
) -> Iterator[list[Run]]:
    """For each size, in ascending order, a run by each scorer. `test` is read each time. See `Words.of` on `listed`."""
    learner, remaining, learned = Learner(), iter(training), 0
    for size in sizes:
        for label, tokens in islice(remaining, size - learned):
            learner.learn(Example(tokens, label, Origin.TRAINED))
        learned = size
        runs: list[list[tuple[Label, Judgement]]] = [[] for _ in scorers]
        for label, tokens in test:
            case = Case.of(tokens, learner.preview(), scorers[0])
            for run, settings in zip(runs, scorers, strict=True):
                run.append((label, _likelier(replace(case, settings=settings), listed)))
        yield [*runs]


def _likelier(case: Case, listed: int) -> Judgement:
    name = case.settings.scorer
    score = naive_bayes.score(case, listed) if name in naive_bayes.MODELS else SCORERS[name](case)
    return Judgement(
        Verdict.SPAM if score.rank > 0 else Verdict.HAM, Reason.SCORE, score.value, case.robinson.i, score.rank
    )
