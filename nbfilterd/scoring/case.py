"""What every scorer is given, and what it gives back."""

import math
from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers
from nbfilterd.scoring.clue_average import averages
from nbfilterd.scoring.clues import Clues, look_up
from nbfilterd.scoring.robinson import Indicator, indicators
from nbfilterd.tokens.tokens import Tokens


class Case(Struct, frozen=True):
    """A message before a model, with what the counts say of it. That is worked out for many messages at once."""

    tokens: Tokens
    layers: Layers
    settings: Scoring
    robinson: Indicator  # reported whichever scorer decides
    clue_average: float

    @classmethod
    def of(cls, tokens: Tokens, layers: Layers, settings: Scoring) -> Self:
        return cls.of_each([tokens], layers, settings)[0]

    @classmethod
    def of_each(cls, messages: Sequence[Tokens], layers: Layers, settings: Scoring) -> list[Self]:
        clues = look_up([tokens.clues for tokens in messages], layers, settings)
        said = zip(messages, indicators(clues, settings.robinson), averages(clues, layers), strict=True)
        return [cls(tokens, layers, settings, robinson, average) for tokens, robinson, average in said]

    def clues(self) -> Clues:
        """Looks them up again."""
        return look_up([self.tokens.clues], self.layers, self.settings)


class Score(Struct, frozen=True):
    value: float  # 0 is ham, 1 is spam
    rank: float  # its log odds, which never saturate

    @classmethod
    def of_log_odds(cls, log_odds: float) -> Self:
        return cls((1 + math.tanh(log_odds / 2)) / 2, log_odds)
