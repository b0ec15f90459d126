"""The ham cutoff follows the site's results."""

import json

import pytest

from nbfilterd.common.domain import Label, Origin
from nbfilterd.scoring.calibration import ham_cutoff
from tests.support import mail

HAM, SPAM = Label.HAM, Label.SPAM


@pytest.mark.parametrize(
    ("results", "least", "most"),
    [
        ([], 0.3, 0.3),
        ([(-0.5, HAM), (-0.5, SPAM)] * 100, 0.3, 0.3),
        ([(-0.5, HAM)], 0.3, 0.36),
        ([(-0.6, HAM), (0.4, SPAM)] * 100, 0.42, 0.5),
        ([(1.5, HAM)] * 400, 0.6, 0.6),
        ([(-1.5, SPAM)] * 400, 0.3, 0.3),
    ],
)
def test_it_moves_between_its_bounds_as_far_as_the_results_bear(results, least, most):
    assert least <= ham_cutoff(results) <= most


def test_good_mail_that_keeps_landing_in_unsure_raises_it_unless_the_config_names_one(any_site):
    def stranger(number):
        words = " ".join(f"w{number}x{place}" for place in range(40))
        return mail.message(f"s{number}", words, f"p{number}@d{number}.example")

    def explained():
        found = json.loads(any_site.run("explain", "--json", input=stranger(99)).stdout)
        return found["ham_cutoff"], found["spam_cutoff"], found["verdict"]

    engine = any_site.train().engine()
    assert explained() == (0.3, 0.9, "unsure")
    engine.learn_all(list(map(stranger, range(20))), HAM, "ada", Origin.INFERRED)
    assert explained()[0] > 0.5
    assert explained()[1:] == (0.9, "ham")
    any_site.configure("[scoring]\nspam_cutoff = 0.95")
    assert explained()[:2] == (0.3, 0.95)
    any_site.configure("")
    any_site.run("forget", "--user=ada", "--all")
    assert explained() == (0.3, 0.9, "unsure")
