"""What a user's own model adds to the shared one. It does two things, and lopsided folders mislead neither.

With enough of both kinds, its lessons are counted with the shared ones. However few or one-sided they are, a near copy
of one of them goes that lesson's way.
"""

import numpy as np

from nbfilterd.common.domain import Label
from nbfilterd.model.model import Layers
from nbfilterd.tokens.tokens import Tokens

MOST_LOPSIDED = 4
"""Beyond so many lessons of one kind for each of the other, whatever all a user's mail has in common takes a side."""

NEAR_COPY = 0.55
"""The likeness of a copy with a tenth of its words changed is about 0.8. Other mail's seldom reaches 0.4."""


def counted_layers(layers: Layers, min_lessons: int) -> Layers:
    """The models to score by: the shared one, and the user's if it is balanced or has more of the scarcer kind."""
    shared, own = layers
    if own is None or (site := min(shared.spam, shared.ham)) < min_lessons:
        return layers
    scarce, plenty = sorted((own.spam, own.ham))
    is_counted = scarce >= min_lessons and (plenty <= MOST_LOPSIDED * scarce or scarce >= site)
    return layers if is_counted else Layers(shared)


def near_copy_label(tokens: Tokens, layers: Layers) -> Label | None:
    """The label of the user's own lessons that this message is a near copy of, if any.

    Likeness is the share of its clues that those lessons hold. A clue that many lessons hold counts for little.
    """
    if layers.own is None or not len(tokens.clues):
        return None
    spam, ham = layers.own.counts(tokens.clues).T
    if np.count_nonzero(spam + ham) < NEAR_COPY / 2 * len(tokens.clues):  # most mail: not worth the shared counts
        return None
    own, shared = np.maximum(spam + ham, 1), layers.shared.counts(tokens.clues).sum(axis=1)
    rarity = own**-0.5 * (1 + shared) ** -0.25
    likeness = rarity @ ((spam - ham) / own) / rarity.sum()
    return None if abs(likeness) < NEAR_COPY else Label.SPAM if likeness > 0 else Label.HAM
