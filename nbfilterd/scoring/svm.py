"""The linear SVM's margin. model/trainer.py learns its weights."""

from nbfilterd.model.model import Layers, Model
from nbfilterd.model.trainer import ONE, product
from nbfilterd.scoring.clues import Floats, shared_part
from nbfilterd.tokens.tokens import Tokens

_INSISTENT, _INSISTENT_GAIN = 1.6, 3.0
"""A user's weights say this much only of mail like several of their corrections. The excess counts again, so many
times over, since it has the shared lessons' lean to overcome too."""


def margin(tokens: Tokens, layers: Layers) -> float:
    """Positive for spam; beyond 1 either way is outside the margin."""
    shared = product(layers.shared.weights_of(tokens.features), tokens) / ONE
    if layers.own is None:
        return shared
    own = product(layers.own.weights_of(tokens.features), tokens) / ONE
    return shared + own * _own_gain(own, layers)


def margin_parts(tokens: Tokens, layers: Layers) -> Floats:
    """What each feature adds to the margin."""
    shared, *upper = (model.weights_of(tokens.features).astype(float) * tokens.values / ONE for model in layers.models)
    parts: Floats = shared + sum(own * _own_gain(own.sum(), layers) for own in upper)
    return parts


def insists_on_spam(own: Model, tokens: Tokens) -> bool:
    """Whether the message is like several of a user's corrections, made against the shared model."""
    return product(own.weights_of(tokens.features), tokens) / ONE > _INSISTENT


def _own_gain(own_margin: float, layers: Layers) -> float:
    if abs(own_margin) <= _INSISTENT:
        return 1
    return 1 + _INSISTENT_GAIN * shared_part(layers) * (1 - _INSISTENT / abs(own_margin))
