import math

import numpy as np
import pytest
from scipy.stats import chi2

from nbfilterd.common.domain import Label
from nbfilterd.config.scoring import Robinson, Scoring
from nbfilterd.model.model import Layers, Model, counted
from nbfilterd.scoring.case import Case
from nbfilterd.scoring.robinson import choose
from nbfilterd.tokens.tokens import Tokens
from tests.support import mail

SPAM, HAM = 40, 60
UNSEEN = 999_999


def holding(clues):
    keys = np.array(sorted(clues), np.uint32)
    return Tokens(keys, keys, keys[:0], np.zeros(0, np.float32))


def case_of(counts, unseen=0, **settings):
    """A message with one clue for each (spam lessons, ham lessons) that hold it."""
    model = Model()
    for side, (label, lessons) in enumerate([(Label.SPAM, SPAM), (Label.HAM, HAM)]):
        messages = [holding(key for key, held in enumerate(counts) if held[side] > number) for number in range(lessons)]
        model = model.plus(counted(messages, label))
    return Case.of(holding([*range(len(counts)), *range(UNSEEN, UNSEEN + unseen)]), Layers(model), Scoring(**settings))


def f(spam, ham, s=0.1, x=0.5):
    return (s * x + (spam + ham) * (spam / SPAM) / (spam / SPAM + ham / HAM)) / (s + spam + ham)


def chances(case):
    _, seen, (unseen,) = choose(case.clues(), case.settings.robinson)
    return [*seen, *[case.settings.robinson.assumed] * unseen]


def fisher(chances):
    h = chi2.sf(-2 * np.log(chances).sum(), 2 * len(chances))
    s = chi2.sf(-2 * np.log1p(-np.array(chances)).sum(), 2 * len(chances))
    return (1 + h - s) / 2, h, s


@pytest.mark.parametrize("seed", range(10))
def test_i_follows_the_formula(seed):
    counts = [pair for pair in np.random.default_rng(seed).geometric(0.4, (40, 2)) - 1 if pair.any()]
    found = case_of(counts, unseen=3).robinson
    assert (found.i, found.h, found.s) == pytest.approx(
        fisher([f(*pair) for pair in counts if abs(f(*pair) - 0.5) >= 0.4])
    )
    assert found.log_odds == pytest.approx(math.log(found.i / (1 - found.i)))


def test_the_rank_still_grows_where_i_has_rounded_to_one():
    fewer, more = (case_of([(20, 0)] * clues).robinson for clues in (500, 3000))
    assert fewer.i == more.i == 1
    assert 0 < fewer.log_odds < more.log_odds < math.inf


def test_no_clues_say_nothing():
    assert case_of([(20, 30)], unseen=5).robinson.i == 0.5


COUNTS = [(1, 0), (30, 1), (0, 3), (6, 5), (0, 50)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (Robinson(), [f(1, 0), f(30, 1), f(0, 3), f(0, 50)]),
        (Robinson(strength=1), [f(30, 1, 1), f(0, 50, 1)]),
        (Robinson(assumed=0.95), [f(*pair, x=0.95) for pair in COUNTS if pair != (6, 5)] + [0.95, 0.95]),
        (Robinson(min_deviation=0.1), [f(*pair) for pair in COUNTS]),
        (Robinson(min_deviation=0), [f(*pair) for pair in COUNTS] + [0.5, 0.5]),
        (Robinson(max_clues=2), [f(0, 3), f(0, 50)]),
        (Robinson(max_clues=2, assumed=0.999), [f(1, 0, x=0.999), 0.999]),
        (Robinson(smooth_below_share=0.1), [f(1, 0), f(30, 1, 0), f(0, 3), 1e-6]),
        (Robinson(strength=0), [1 - 1e-6, f(30, 1, 0), 1e-6, 1e-6]),
    ],
)
def test_options_choose_the_clues_and_their_probabilities(options, expected):
    case = case_of(COUNTS, unseen=2, robinson=options)
    assert chances(case) == pytest.approx(expected)
    assert (case.robinson.i, case.robinson.h, case.robinson.s) == pytest.approx(fisher(expected))


def test_only_tokens_of_middling_frequency_count_if_asked():
    assert chances(case_of(COUNTS, min_token_lessons=2, max_token_share=0.4)) == pytest.approx([f(30, 1), f(0, 3)])


def test_one_line_of_config_makes_i_decide(site, tmp_path):
    site.configure('[scoring]\nscorer = "robinson"')
    spam = mail.write_folder(tmp_path / "spam", map(mail.spam, range(100, 115)))
    ham = mail.write_folder(tmp_path / "ham", map(mail.ham, range(100, 115)))
    site.run("train-from-folder", "--spam", spam, "--ham", ham)
    for raw, verdict in [(mail.spam(), "spam"), (mail.ham(), "ham"), (mail.unfamiliar(), "unsure")]:
        found = site.classify(raw)
        assert (found["verdict"], found["reason"], found["score"]) == (verdict, "score", found["robinson"])
        assert f"X-Nbfilterd: {verdict};" in site.run("filter", input=raw).stdout


def test_options_are_read_from_the_config_and_need_no_training_again(site):
    strong = site.train().classify(mail.spam())["robinson"]
    site.configure("[scoring.robinson]\nmax_clues = 1\nstrength = 5")
    assert 0.9 <= site.classify(mail.spam())["robinson"] < 0.95 < strong
    site.configure("[scoring.robinson]\nassumed = 1")
    assert "scoring.robinson.assumed" in site.run("classify", input=mail.spam(), expect=1).stderr
