import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from nbfilterd.common.domain import Judgement, Label, Reason, Verdict
from nbfilterd.config.scoring import Cutoffs
from nbfilterd.evaluation import measures

HAM, SPAM = Label.HAM, Label.SPAM
PRESENT = Cutoffs(0.3, 0.9)


def run_of(ham, spam):
    scores = [(HAM, score) for score in ham] + [(SPAM, score) for score in spam]
    return [(label, Judgement(Verdict.UNSURE, Reason.SCORE, score, rank=score)) for label, score in scores]


def test_roc_area_agrees_with_scikit_learn_with_ties():
    chance = np.random.default_rng(1)
    ham, spam = chance.normal(0, 1, 300).round(1), chance.normal(1, 1, 200).round(1)
    area = roc_auc_score([0] * 300 + [1] * 200, [*ham, *spam])
    assert measures.one_minus_roca(run_of(ham, spam)) == pytest.approx(100 * (1 - area))
    assert measures.one_minus_roca(run_of(ham, [])) is None


def test_cost():
    outcomes = [(HAM, Verdict.SPAM)] * 2 + [(SPAM, Verdict.HAM)] * 3 + [(HAM, Verdict.UNSURE), (SPAM, Verdict.UNSURE)]
    table = measures.table([*outcomes, (HAM, Verdict.HAM), (SPAM, Verdict.SPAM)])
    assert (measures.errors(table), measures.unsure(table), measures.cost(table)) == (5, 2, 23.4)


@pytest.mark.parametrize(
    ("labels", "length"),
    [
        ([HAM, SPAM] * 150, 200),
        ([SPAM] * 600 + [HAM] * 30, 620),
        ([HAM, SPAM] * 100, 0),
        ([HAM] * 500 + [SPAM] * 19, 0),
    ],
)
def test_the_warm_up(labels, length):
    assert measures.warm_up(labels) == length


@pytest.mark.parametrize(("share", "lost"), [(0, 0), (0.001, 1), (0.0029, 2), (0.029, 29)])
def test_the_suggested_spam_cutoff_loses_the_stated_share_and_no_lower_one_would_do(share, lost):
    chance = np.random.default_rng(2)
    ham, spam = np.sort(chance.beta(1, 3, 1000)), chance.beta(3, 1, 20_000)
    found = measures.suggest(run_of(ham, spam), share, PRESENT)
    assert (ham >= found.spam_cutoff).sum() == found.table[HAM][Verdict.SPAM] == lost
    assert found.table[SPAM][Verdict.SPAM] == (spam > ham[-1 - lost]).sum()


def test_the_suggested_ham_cutoff_is_the_cheapest():
    chance = np.random.default_rng(3)
    ham, spam = chance.beta(1, 3, 500), chance.beta(2, 1, 500)

    def cost(cutoff):
        return 0.8 * (spam <= cutoff).sum() - 0.2 * (ham <= cutoff).sum()

    assert cost(measures.suggest(run_of(ham, spam), 0.01, PRESENT).ham_cutoff) <= min(
        map(cost, np.linspace(0, 0.5, 500))
    )


def test_suggestions_are_short_and_keep_their_sides():
    found = measures.suggest(run_of([0.01, 0.1], [0.3, 0.9]), 0, PRESENT)
    assert (found.ham_cutoff, found.spam_cutoff) == (0.2, 0.7)


def test_no_cutoff_spares_ham_that_scores_one():
    assert measures.suggest(run_of([0.1, 1.0], [1.0]), 0.1, PRESENT) is None


def test_the_present_cutoffs_stay_where_a_guard_lets_them_catch_more():
    run = [(HAM, Judgement(Verdict.UNSURE, Reason.YOUNG, 0.97)), (SPAM, Judgement(Verdict.SPAM, Reason.SCORE, 0.95))]
    found = measures.suggest(run, 0, PRESENT)
    assert (found.ham_cutoff, found.spam_cutoff) == PRESENT
