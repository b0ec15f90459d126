import math
import weakref

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.model.model import Layers, Model
from nbfilterd.scoring.case import Case
from nbfilterd.scoring.textbook import lexicon, naive_bayes
from tests.support.matrices import generate, taught, tokens

COUNTS, LABELS = generate(120, seed=2, columns=150)
FRESH, _ = generate(25, seed=3, columns=150)
EVERY_MODEL = pytest.mark.parametrize("name", naive_bayes.MODELS)
REFERENCES = pytest.mark.parametrize(
    ("name", "reference"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)


def joint(name, row, layers, listed=0, **settings):
    case = Case.of(tokens(np.array(row)), layers, Scoring(scorer=name, **settings))
    return naive_bayes.MODELS[name](naive_bayes.Words.of_case(case, listed))


def totals(name, layers, **options):
    return np.array([joint(name, row, layers, **options).total for row in FRESH])


def test_the_worked_example():
    # buy, meeting, now, sale
    lessons = np.array([[0, 0, 0, 1], [1, 0, 0, 1], [1, 0, 1, 0], [0, 1, 1, 0], [0, 1, 0, 0]])
    found = joint("multinomial", [1, 1, 0, 0], Layers(taught(lessons, [1, 1, 1, 0, 0])))
    assert np.exp(found.total) == pytest.approx([1 / 45, 6 / 245])
    assert found.score.value == pytest.approx((1 / 45) / (1 / 45 + 6 / 245))


@REFERENCES
@pytest.mark.parametrize(
    "settings", [{}, {"min_token_lessons": 4}, {"max_token_share": 0.3}, {"listed": COUNTS.shape[1]}], ids=str
)
def test_agrees_with_scikit_learn(name, reference, settings):
    held = (COUNTS > 0).sum(axis=0)
    assert (held == 0).any()
    least = 0 if "listed" in settings else settings.get("min_token_lessons", 1)
    vocabulary = (held >= least) & (held <= settings.get("max_token_share", 1) * len(COUNTS))
    expected = reference().fit(COUNTS[:, vocabulary], LABELS).predict_joint_log_proba(FRESH[:, vocabulary])
    assert totals(name, Layers(taught(COUNTS, LABELS)), **settings) == pytest.approx(expected[:, ::-1])


def test_each_word_of_the_bucketed_model_agrees_with_scikit_learn():
    layers, checked = Layers(taught(COUNTS, LABELS)), set()
    for column in np.flatnonzero([len(set(LABELS[held])) == 2 for held in COUNTS.T > 0])[:12]:
        holders = COUNTS[:, column] > 0
        buckets = np.minimum(COUNTS[holders, column], 10)[:, None] - 1
        expected = CategoricalNB(min_categories=10).fit(buckets, LABELS[holders]).feature_log_prob_[0]
        for times in (1, 2, 9, 10, 11, 500):
            found = joint("bucketed", np.eye(COUNTS.shape[1], dtype=int)[column] * times, layers)
            assert found.words[0] == pytest.approx(expected[::-1, min(times, 10) - 1])
        checked.update(buckets.ravel())
    assert checked == set(range(10))


def test_graham_doubles_ham_clamps_and_assumes_little_of_rare_words():
    # Occurrences in ten lessons of each kind: only spam; 4 to 1; too rare; never seen.
    lessons = np.zeros((20, 4), int)
    lessons[:6, 0], lessons[:4, 1], lessons[10, 1], lessons[:4, 2] = 1, 1, 1, 1
    chances = np.array([0.99, 0.4 / (0.4 + 0.2), 0.4, 0.4])
    found = joint("graham", [1, 3, 1, 1], Layers(taught(lessons, [1] * 10 + [0] * 10)))
    assert found.score.value == pytest.approx(chances.prod() / (chances.prod() + (1 - chances).prod()))


def test_graham_takes_the_fifteen_most_extreme_and_of_those_the_commonest():
    lessons = np.zeros((20, 40), int)
    lessons[:10, :12], lessons[10:15, 12:30], lessons[:, 30:] = 1, 1, 1
    found = joint("graham", [1] * 40, Layers(taught(lessons, [1] * 10 + [0] * 10)))
    assert found.score.rank == pytest.approx((12 - 3) * math.log(99))


@EVERY_MODEL
def test_scoring_between_lessons_and_forgetting_leave_no_trace(name):
    model = Model()
    for row, label in zip(COUNTS, LABELS, strict=True):
        model = taught([row], [label], model)
        joint(name, FRESH[0], Layers(model))
    for row, label in zip(COUNTS[20:], LABELS[20:], strict=True):
        model = taught([row], [label], model, sign=-1)
        joint(name, FRESH[0], Layers(model))
    assert totals(name, Layers(model)) == pytest.approx(totals(name, Layers(taught(COUNTS[:20], LABELS[:20]))))


@EVERY_MODEL
def test_a_users_layer_counts_with_the_shared_model_as_that_changes(name):
    own = taught(COUNTS[:30], LABELS[:30])
    for end in (60, 120):
        layers = Layers(taught(COUNTS[30:end], LABELS[30:end]), own)
        assert totals(name, layers) == pytest.approx(totals(name, Layers(taught(COUNTS[:end], LABELS[:end]))))


@EVERY_MODEL
@pytest.mark.filterwarnings("error")
def test_ranks_are_finite_with_no_lessons_no_words_or_very_many(name):
    for model in (Model(), taught(COUNTS[:3], [1, 1, 1]), taught(COUNTS, LABELS)):
        for row in (FRESH[0] * 0, FRESH[0], FRESH[0] * 3000):
            assert math.isfinite(judge_tokens(tokens(row), Layers(model), Scoring(scorer=name)).rank)


def test_a_lesson_does_not_go_over_the_vocabulary_again_and_other_scorers_never_do(monkeypatch):
    summed, plus = [], lexicon.Lexicon.plus
    monkeypatch.setattr(lexicon.Lexicon, "plus", lambda self, tier: summed.append(tier.size) or plus(self, tier))
    model = taught([np.ones(100_000, int)], [0])
    judge_tokens(tokens(FRESH[0]), Layers(model), Scoring())
    assert not summed
    for row in FRESH[:5]:
        model = taught([row], [1], model)
        joint("bernoulli", row, Layers(model))
        joint("multinomial", row, Layers(model))
    assert summed[0] == 100_000
    assert len(summed) == 6
    assert max(summed[1:]) <= np.count_nonzero(FRESH[:5])


def test_the_sums_are_dropped_with_their_model():
    model = taught(COUNTS, LABELS)
    sums = weakref.ref(lexicon.lexicon_of(Layers(model)))
    assert sums() is not None
    del model
    assert sums() is None
