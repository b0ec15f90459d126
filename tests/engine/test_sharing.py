"""One model for the site: whose lessons reach it, and taking them out again."""

import pytest

from nbfilterd.common.domain import Label, Origin
from nbfilterd.engine.learning import standing
from nbfilterd.engine.upkeep.rebuild import check
from tests.support import mail, models

SPAM, HAM = Label.SPAM, Label.HAM


def own_lessons(engine, user):
    return models.counts(engine, user)[:2]


def teach(engine, user, label, raws, origin=Origin.CORRECTION):
    engine.learn_all(list(raws), label, user, origin)


def test_users_teach_everybody_and_those_who_agree_have_no_model(any_site):
    engine = any_site.engine()
    teach(engine, "ada", SPAM, map(mail.spam, range(100, 140)), Origin.INFERRED)
    teach(engine, "bob", HAM, map(mail.ham, range(100, 140)), Origin.INFERRED)
    engine.learn(mail.spam(0), SPAM, "bob")
    assert [engine.classify(raw, "newcomer").verdict for raw in (mail.spam(1), mail.ham(1))] == ["spam", "ham"]
    assert [any_site.lessons(user) for user in (None, "ada", "bob")] == [(41, 40), (40, 0), (1, 40)]
    assert own_lessons(engine, "ada") == own_lessons(engine, "bob") == (0, 0)
    assert check(engine) == []


def test_a_user_who_differs_gets_their_way_at_once_and_the_others_keep_theirs(site):
    engine = site.train().engine()
    copy = mail.ham(1).replace(b"<h-1@", b"<again@")
    engine.learn(mail.ham(1), SPAM, "ada")
    assert (engine.classify(copy, "ada").verdict, engine.classify(copy, "ada").reason) == ("spam", "personal")
    assert engine.classify(copy, "bob").verdict != "spam"
    assert {engine.classify(mail.ham(number), "ada").verdict for number in range(2, 12)} == {"ham"}


def test_a_user_who_mostly_contradicts_the_others_counts_only_for_themselves(site, caplog):
    engine = site.train().engine()
    before = models.counts(engine)
    for number in range(8):
        engine.learn(mail.ham(number), SPAM, "vandal")
        engine.learn(mail.spam(number), HAM, "vandal")
    assert models.counts(engine) == before
    assert own_lessons(engine, "vandal") == site.lessons("vandal") == (8, 8)
    assert caplog.text.count("user-at-odds user=vandal") == 1
    teach(engine, "vandal", SPAM, map(mail.spam, range(100, 115)))
    assert site.lessons()[0] > 40, "they are heard again once they agree"
    assert check(engine) == []


def test_one_users_say_is_bounded(site, monkeypatch):
    monkeypatch.setattr(standing, "ALLOWANCE", 15)
    monkeypatch.setattr(standing, "MAX_CONTRARY", 2)
    engine = site.engine()
    teach(engine, "ada", HAM, map(mail.ham, range(100, 130)), Origin.TRAINED)
    teach(engine, "ada", SPAM, map(mail.spam, range(100, 130)), Origin.TRAINED)
    teach(engine, "bob", SPAM, map(mail.spam, range(200, 300)), Origin.TRAINED)
    assert site.lessons() == (60, 30)
    teach(engine, "bob", SPAM, map(mail.ham, range(4)))
    assert (site.lessons(), site.lessons("bob")) == ((62, 30), (104, 0))


def test_one_message_that_many_report_is_one_lesson(site):
    engine = site.train().engine()
    for user in ("ada", "bob", "eve"):
        engine.learn(mail.spam(1), SPAM, user)
    assert (site.lessons(), site.lessons("eve")) == ((41, 40), (1, 0))


@pytest.mark.parametrize(
    ("config", "command"),
    [
        ("", ["forget", "--user=ada", "--all"]),
        ("", ["undo", "--user=ada", "--since=1d"]),
        ('[users]\nopted_out = ["ada"]', ["db", "expire"]),
        ("[users]\nshare = false", ["db", "rebuild"]),
    ],
)
def test_a_user_can_be_taken_out_of_the_shared_model_exactly(any_site, config, command):
    engine = any_site.train(count=12).engine()
    before = models.counts(engine)
    teach(engine, "ada", HAM, map(mail.ham, range(5)), Origin.INFERRED)
    teach(engine, "ada", SPAM, [mail.ham(0), mail.ham(1000), mail.unfamiliar()])
    assert models.counts(engine) != before
    any_site.configure(config)
    any_site.run(*command)
    assert models.counts(engine) == before
    assert check(engine) == []


def test_the_administrator_can_forget_what_a_user_taught_everybody(site):
    site.train().run("learn", "--spam", "--user=ada", input=mail.unfamiliar())
    site.run("forget", input=mail.unfamiliar())
    assert (site.lessons(), site.lessons("ada")) == ((40, 40), (0, 0))
