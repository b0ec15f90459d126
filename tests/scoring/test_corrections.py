"""What one lesson does, on mail with a vocabulary as wide as real mail's."""

import copy
import random
from functools import partial

import pytest

from nbfilterd.common.domain import SCORER_NAMES, Label, Origin
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Layers
from nbfilterd.model.trainer import Example
from tests.support import mail
from tests.support.pupil import Pupil, samples, tokens

FRESH = range(40)


def letter(topic, number, variant=0):
    """Half common words and half the topic's own, a few frequent and most rare. A copy has a few words changed."""
    chance, changes = random.Random(f"{topic} {number}"), random.Random(variant)
    words = [f"{chance.choice([topic, 'common'])}{int(5000 ** chance.random())}" for _ in range(120)]
    for place in changes.sample(range(len(words)), 4 if variant else 0):
        words[place] = f"noise{changes.random()}"
    return mail.message(" ".join(words[:5]), " ".join(words[5:]), f"writer{number}@{topic}{number % 9}.example")


WRITE = {label: partial(letter, label.value) for label in Label}


@pytest.fixture(scope="module")
def shared():
    return Pupil().taught(samples(400, 400, WRITE[Label.SPAM], WRITE[Label.HAM]))


@pytest.fixture(params=["shared model", "user's layer"])
def pupil(request, shared):
    return shared if request.param == "shared model" else shared.new_user()


def right(pupil, label):
    return pupil.verdicts(map(WRITE[label], FRESH)).count(label.value)


@pytest.mark.parametrize("label", Label)
def test_one_correction_settles_an_unsure_message_and_its_copies(pupil, label):
    copies = [letter("news", 1, variant) for variant in range(4)]
    assert set(pupil.verdicts(copies)) == {"unsure"}
    assert set(pupil.corrected(copies[0], label).verdicts(copies)) == {label.value}


@pytest.mark.parametrize("label", Label)
def test_one_correction_turns_a_confident_verdict_and_spares_other_mail(pupil, label):
    copies = [WRITE[label](500, variant) for variant in range(4)]
    assert set(pupil.verdicts(copies)) == {label.value}
    corrected = pupil.corrected(copies[0], label.other)
    assert set(corrected.verdicts(copies)) == {label.other.value}
    assert label.other.value not in corrected.verdicts(map(WRITE[label], FRESH))
    assert right(corrected, label) >= 0.9 * right(pupil, label)


@pytest.mark.parametrize("label", Label)
def test_one_misfiled_message_does_not_turn_its_copies(shared, label):
    misled = shared.taught([(WRITE[label](500), label.other)])
    assert label.other.value not in misled.verdicts(WRITE[label](500, variant) for variant in range(1, 4))


def test_a_new_user_gets_the_shared_verdicts(shared):
    for raw in [letter("news", 1), *(write(1) for write in WRITE.values())]:
        assert shared.new_user().judge(raw) == shared.judge(raw)


@pytest.mark.parametrize("label", Label)
def test_one_correction_turns_the_copies_of_a_text_that_the_site_knows_well(shared, label):
    user = shared.taught([(letter("news", 1, variant), label) for variant in range(100, 200)]).new_user()
    copies = [letter("news", 1, variant) for variant in range(1, 9)]
    assert set(user.verdicts(copies)) == {label.value}
    for scorer in SCORER_NAMES:
        assert set(user.corrected(copies[0], label.other).verdicts(copies, scorer=scorer)) == {label.other.value}


@pytest.mark.parametrize("label", Label)
@pytest.mark.parametrize("of_the_other", [0, 30])
def test_lopsided_lessons_leave_a_user_with_a_newcomers_verdicts(shared, label, of_the_other):
    lessons = [(WRITE[label](number), label) for number in range(3000, 3200)]
    user = shared.new_user().taught(
        lessons + [(WRITE[label.other](4000 + n), label.other) for n in range(of_the_other)]
    )
    for raw in [write(number) for write in (*WRITE.values(), partial(letter, "news")) for number in FRESH]:
        assert user.judge(raw) == shared.judge(raw)


def test_a_user_with_both_kinds_has_their_topics_learned(shared):
    scam, family = partial(letter, "scam"), partial(letter, "family")
    user = shared.new_user().taught(samples(60, 60, scam, family))
    assert shared.verdicts(map(scam, FRESH)).count("spam") < 4 < 30 < user.verdicts(map(scam, FRESH)).count("spam")
    assert set(user.verdicts(map(family, FRESH))) == {"ham"}


def test_a_user_who_only_reports_spam_keeps_their_ham(shared):
    reports = [(letter(f"scam{number}x", number), Label.SPAM) for number in range(60)]
    user = shared.new_user().taught(reports, Origin.CORRECTION)
    assert "spam" not in user.verdicts(map(WRITE[Label.HAM], FRESH))
    assert right(user, Label.HAM) >= 0.9 * len(FRESH)


def test_reporting_only_spam_does_not_condemn_what_all_of_a_users_mail_has_in_common(shared):
    def delivered(topic, number):
        trace = "".join(f"X-Relay-{hop}: gateway{hop}.provider.example route {hop * 7919}\n" for hop in range(25))
        return trace.encode() + letter(topic, number)

    user = shared.new_user().taught([(delivered("scam", n), Label.SPAM) for n in range(100, 120)], Origin.CORRECTION)
    family = [delivered("family", number) for number in FRESH]
    assert user.verdicts(family) == shared.verdicts(family)
    assert user.verdicts([delivered("scam", 100)]) == ["spam"]


def test_taking_every_lesson_out_leaves_no_weight(shared):
    learner = Learner(shared.new_user().layers)
    examples = [
        Example(tokens(letter("news", number % 50)), label, origin)
        for number, (label, origin) in enumerate([(label, origin) for label in Label for origin in Origin] * 12)
    ]
    for example in examples:
        learner.learn(example)
    assert (learner.trainer.weights != shared.layers.shared.dense_weights()).any()
    for example in examples:
        learner.remove(example)
    assert learner.change().weights.size == 0


@pytest.mark.parametrize(("write", "label"), [(mail.spam, Label.HAM), (mail.ham, Label.SPAM)])
def test_forgetting_a_correction_takes_back_what_other_lessons_gave_against_it(write, label):
    before = Pupil().taught(samples(60, 60))
    learner = Learner(before.layers, map(copy.copy, before.recent))
    correction = Example(tokens(write(1)), label, Origin.CORRECTION)
    learner.learn(correction)
    learner.remove(correction)
    after = Pupil(Layers(before.layers.shared.plus(learner.change())))
    for raw in [mail.spam(1), mail.spam(2), mail.ham(1), mail.ham(2), mail.unfamiliar()]:
        assert after.judge(raw).rank == pytest.approx(before.judge(raw).rank, abs=0.3)
