import math
import random
import re
from pathlib import Path

import pytest

from nbfilterd.common.domain import SCORER_NAMES, Label, Reason, Verdict
from nbfilterd.config.scoring import DEFAULT_CUTOFFS, Scoring
from nbfilterd.scoring import combined
from tests.support import mail
from tests.support.pupil import Pupil, samples

FRESH = range(20)


def mixed(number):
    """Any mixture of the two kinds' words, from either kind's sender."""
    chance = random.Random(number)
    spam_words = chance.randrange(41)
    words = chance.choices(mail.SPAM_WORDS, k=spam_words) + chance.choices(mail.HAM_WORDS, k=40 - spam_words)
    return mail.message(words[20], " ".join(words), chance.choice(["a@offers.example", "a@colleagues.example"]))


def odd_ham(number):
    """From a stranger, on a new topic, with a few words that only spam has used so far."""
    return mail.unfamiliar(number) + " ".join(random.Random(number).sample(mail.SPAM_WORDS, 12)).encode()


@pytest.fixture(scope="module")
def grown():
    return Pupil().taught(samples(200, 200))


@pytest.mark.parametrize("scorer", ["combined", "robinson", "svm"])
@pytest.mark.parametrize(("spam", "ham"), [(10, 10), (30, 10), (10, 30)])
def test_a_first_try_sorts_plain_mail(scorer, spam, ham):
    pupil = Pupil().taught(samples(spam, ham))
    assert set(pupil.verdicts(map(mail.ham, FRESH), scorer=scorer)) == {"ham"}
    assert set(pupil.verdicts(map(mail.unfamiliar, FRESH), scorer=scorer)) == {"unsure"}
    if scorer != "svm":  # alone, it waits for more lessons
        assert set(pupil.verdicts(map(mail.spam, FRESH), scorer=scorer)) == {"spam"}


@pytest.mark.parametrize("scorer", SCORER_NAMES)
@pytest.mark.parametrize(("spam", "ham"), [(0, 0), (9, 30), (30, 0)])
def test_an_untrained_model_ranks_but_does_not_judge(scorer, spam, ham):
    judgement = Pupil().taught(samples(spam, ham)).judge(mail.spam(), scorer=scorer)
    assert (judgement.verdict, judgement.reason) == (Verdict.UNSURE, Reason.UNTRAINED)
    assert math.isfinite(judgement.rank)


def test_a_young_model_holds_back_what_a_grown_one_would_file(grown):
    def weakest_filed(pupil):
        judgements = [pupil.judge(mixed(number)) for number in range(200)]
        held_back = [each for each in judgements if each.reason is Reason.YOUNG]
        assert all(each.verdict is Verdict.UNSURE and each.score >= Scoring().cutoffs.spam for each in held_back)
        return min(each.score for each in judgements if each.verdict is Verdict.SPAM), len(held_back)

    young_score, young_held = weakest_filed(Pupil().taught(samples(20, 10)))
    grown_score, grown_held = weakest_filed(grown)
    assert young_held > grown_held == 0
    assert young_score > grown_score


@pytest.mark.parametrize("scorer", SCORER_NAMES)
def test_lopsided_training_sends_no_ham_to_spam(lopsided, scorer):
    assert "spam" not in lopsided.verdicts(map(odd_ham, FRESH), scorer=scorer)
    assert set(lopsided.verdicts(map(mail.ham, FRESH), scorer=scorer)) <= {"ham", "unsure"}
    assert "ham" not in lopsided.verdicts(map(mail.spam, FRESH), scorer=scorer)


def test_it_is_the_guard_that_spares_ham_from_a_lopsided_model(lopsided):
    assert Reason.YOUNG in {lopsided.judge(odd_ham(number), scorer="robinson").reason for number in FRESH}
    assert set(lopsided.verdicts(map(mail.ham, FRESH))) == {"ham"}


@pytest.fixture(scope="module")
def lopsided():
    return Pupil().taught(samples(1000, 20))


@pytest.mark.parametrize("cutoffs", [{}, {"ham_cutoff": 0.45, "spam_cutoff": 0.55}])
def test_i_is_never_contradicted(grown, cutoffs):
    insisted = grown.corrected(mail.spam(1), Label.HAM)
    judgements = [insisted.judge(raw, **cutoffs) for raw in [mail.spam(1), *map(mixed, range(300))]]
    for each in judgements:
        by_i, by_score = (Scoring(**cutoffs).cutoffs.verdict(value) for value in (each.robinson, each.score))
        if {by_i, by_score} == {Verdict.SPAM, Verdict.HAM}:
            assert (each.verdict, each.reason) == (Verdict.UNSURE, Reason.DISAGREE)
        else:
            assert (each.verdict, each.reason) == (by_score, Reason.SCORE)
    assert {each.reason for each in judgements} == {Reason.SCORE, Reason.DISAGREE}


@pytest.mark.parametrize("raw", [mail.spam(), mixed(1), mail.unfamiliar(), b""])
def test_the_parts_add_up_to_the_score(grown, raw):
    for pupil in (Pupil(), grown, grown.new_user().corrected(mixed(1), Label.HAM)):
        for scorer, parts in [("combined", combined.parts), ("svm", combined.svm_parts)]:
            case = pupil.case(raw)
            total = sum(each.sum() for each in parts(case, case.clues()))
            assert 1 / (1 + math.exp(-total)) == pytest.approx(pupil.judge(raw, scorer=scorer).score, abs=1e-5)


def test_each_scorer_has_its_own_cutoffs_until_the_config_names_some():
    assert {name: Scoring(scorer=name).cutoffs for name in SCORER_NAMES} == DEFAULT_CUTOFFS
    assert Scoring(scorer="robinson", ham_cutoff=0).cutoffs == (0, DEFAULT_CUTOFFS["robinson"].spam)
    assert Scoring(spam_cutoff=0.1).cutoffs == (0.1, 0.1)
    assert Scoring(ham_cutoff=0.95).cutoffs == (0.95, 0.95)
    with pytest.raises(ValueError, match="ham_cutoff is above spam_cutoff"):
        Scoring(ham_cutoff=0.6, spam_cutoff=0.5)


def test_the_docs_give_the_default_cutoffs():
    page = (Path(__file__).parents[2] / "docs" / "scoring.md").read_text()
    rows = re.findall(r"^\| `(\w+)`.* \| ([\d.]+) \| ([\d.]+) \|$", page, re.MULTILINE)
    assert {name: (float(ham), float(spam)) for name, ham, spam in rows} == DEFAULT_CUTOFFS
