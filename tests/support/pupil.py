"""Models in memory, taught and asked with whole messages."""

import copy
from typing import NamedTuple

from nbfilterd.common.domain import Label, Origin
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Layers, Model
from nbfilterd.model.trainer import Example
from nbfilterd.scoring.case import Case
from nbfilterd.scoring.personal import counted_layers
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from tests.support import mail

_TOKENIZER = Tokenizer(TokenizerSpec())


def tokens(raw):
    return _TOKENIZER.tokenize(read_excerpt(raw))


class Pupil(NamedTuple):
    """Never changes: teaching gives a new one."""

    layers: Layers = Layers(Model())
    recent: tuple = ()

    def taught(self, lessons, origin=Origin.TRAINED):
        learner = Learner(self.layers, map(copy.copy, self.recent))
        for raw, label in lessons:
            learner.learn(Example(tokens(raw), label, origin))
        *lower, top = self.layers.models
        return Pupil(Layers(*lower, top.plus(learner.change())), tuple(learner.trainer.recent))

    def corrected(self, raw, label):
        return self.taught([(raw, label)], Origin.CORRECTION)

    def new_user(self):
        return Pupil(Layers(self.layers.shared, Model()))

    def case(self, raw, **settings):
        return Case.of(tokens(raw), counted_layers(self.layers, Scoring().min_lessons), Scoring(**settings))

    def judge(self, raw, **settings):
        return judge_tokens(tokens(raw), self.layers, Scoring(**settings))

    def verdicts(self, messages, **settings):
        return [self.judge(raw, **settings).verdict.value for raw in messages]


def samples(spam, ham, write_spam=mail.spam, write_ham=mail.ham):
    """So many lessons of each kind, evenly mixed. They leave the numbers below 1000 fresh."""
    placed = [(number / spam, write_spam(1000 + number), Label.SPAM) for number in range(spam)]
    placed += [(number / ham, write_ham(1000 + number), Label.HAM) for number in range(ham)]
    return [(raw, label) for _, raw, label in sorted(placed)]
