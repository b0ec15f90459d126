"""A message has one reading or more, and the one that looks most like spam gives its score."""

from collections.abc import Sequence

from msgspec import Struct

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.scorers import SCORERS
from nbfilterd.tokens.readings import Extent
from nbfilterd.tokens.tokens import Tokens


class Scored(Struct, frozen=True):
    case: Case
    score: Score
    extent: Extent


def score_each(messages: Sequence[Sequence[tuple[Extent, Tokens]]], layers: Layers, settings: Scoring) -> list[Scored]:
    cases = iter(Case.of_each([tokens for readings in messages for _, tokens in readings], layers, settings))
    scorer, found = SCORERS[settings.scorer], []
    for readings in messages:
        best = None
        for extent, _ in readings:
            score = scorer(case := next(cases))
            if best is None or (
                score.rank > best.score.rank and (not extent.is_glimpse or score.value >= settings.cutoffs.spam)
            ):
                best = Scored(case, score, extent)
        assert best
        found.append(best)
    return found
