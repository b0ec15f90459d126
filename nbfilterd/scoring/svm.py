"""The linear SVM's margin. model/trainer.py learns its weights; a user's are learned on top of the shared ones."""

import numpy as np

from nbfilterd.model.model import Layers
from nbfilterd.model.trainer import ONE, product
from nbfilterd.scoring.clues import Floats
from nbfilterd.tokens.tokens import Tokens


def margin(tokens: Tokens, layers: Layers) -> float:
    """Positive for spam; beyond 1 either way is outside the margin."""
    total = product(layers.shared.weights_of(tokens.features), tokens)
    if layers.own is not None:
        total += product(layers.own.weights_of(tokens.features), tokens)
    return total / ONE


def margin_parts(tokens: Tokens, layers: Layers) -> Floats:
    """What each feature adds to the margin."""
    weights: Floats = np.sum([model.weights_of(tokens.features) for model in layers.models], axis=0, dtype=float)
    return weights * tokens.values / ONE
