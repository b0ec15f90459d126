"""A message has one reading or more, and the one that looks most like spam gives its score."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.scorers import SCORERS
from nbfilterd.tokens.readings import Extent
from nbfilterd.tokens.tokens import Tokens


class Scored(NamedTuple):
    case: Case
    score: Score
    extent: Extent


def score_each(messages: Sequence[Sequence[tuple[Extent, Tokens]]], layers: Layers, settings: Scoring) -> list[Scored]:
    cases = iter(Case.of_each([tokens for readings in messages for _, tokens in readings], layers, settings))
    scorer, found = SCORERS[settings.scorer], []
    for readings in messages:
        own = zip(readings, islice(cases, len(readings)), strict=True)
        best, *others = [Scored(case, scorer(case), extent) for (extent, _), case in own]
        for other in others:
            is_heard = not other.extent.is_glimpse or other.score.value >= settings.cutoffs.spam
            if is_heard and other.score.rank > best.score.rank:
                best = other
        found.append(best)
    return found
