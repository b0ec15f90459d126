"""What was done with a sender's earlier mail decides their next."""

import time

import pytest
from sqlalchemy import delete

from nbfilterd.common.domain import Label, Origin
from nbfilterd.engine.judging.lookups import LoadedLookups
from nbfilterd.engine.upkeep.rebuild import check, rebuild
from nbfilterd.engine.upkeep.undo import erase_user, undo
from nbfilterd.store import schema
from nbfilterd.store.reputation import REPUTATION
from tests.support import mail
from tests.support.senders import CONFIG, Office, results, sent_by, write

NEWS = "List-Id: <weekly.shop.example>\nList-Unsubscribe: <https://shop.example/u>\n"
TALK = "List-Id: <talk.lists.example>\nList-Post: <mailto:talk@lists.example>\n"


def test_after_one_rescue_the_next_mail_reaches_the_inbox_and_no_forgery_does(office):
    office.correct("ham", "ann@shop.example", mail.unfamiliar(), "pass")
    assert office.judge("ann@shop.example", mail.spam(), "pass") == "ham reputation"
    assert office.judge("joe@eu.shop.example", mail.spam(), "pass") == "ham reputation"
    assert office.judge("ann@shop.example", mail.spam(), "pass", user="bob") == "unsure reputation"
    office.site.run("allow", "@shop.example")
    for sender, proof in (("ann@shop.example", "fail"), ("ann@shop.example", None), ("new@shop.example", None)):
        assert office.judge(sender, mail.spam(), proof) == "spam score"


def test_a_junked_forgery_does_not_spoil_the_real_sender(office):
    office.correct("spam", "ann@shop.example", mail.spam(), "fail", NEWS)
    office.correct("spam", "ann@shop.example", mail.spam(1), None, NEWS)
    assert office.judge("ann@shop.example", mail.ham(), "pass", NEWS) == "ham score"


def test_a_free_mail_domain_has_no_reputation(office):
    office.correct("ham", "ann@gmail.com", mail.unfamiliar(), "pass")
    assert office.judge("ann@gmail.com", mail.spam(), "pass") == "ham reputation"
    assert office.judge("eve@gmail.com", mail.spam(), "pass") == "spam score"


def test_a_junked_newsletter_goes_to_spam_for_that_user_until_it_is_rescued(office):
    for number in range(3):
        office.engine.learn(
            sent_by("a@shop.example", mail.ham(number), "pass", NEWS), Label.HAM, "ada", Origin.INFERRED
        )
    office.correct("spam", "a@shop.example", mail.unfamiliar(), "pass", NEWS)
    for sender in ("a@shop.example", "issue-8@shop.example"):
        assert office.judge(sender, mail.ham(8), "pass", NEWS) == "spam reputation"
    assert office.judge("a@shop.example", mail.ham(8), "pass") == "ham score", "a receipt"
    assert office.judge("a@shop.example", mail.ham(8), "pass", NEWS, "bob") == "ham score"
    office.correct("ham", "a@shop.example", mail.ham(9), "pass", NEWS)
    assert office.judge("a@shop.example", mail.spam(), "pass", NEWS) == "ham reputation"


@pytest.mark.parametrize(("share", "expected"), [("true", "spam reputation"), ("false", "ham score")])
def test_it_takes_three_users_who_share_to_hide_a_sender_from_the_others(site, share, expected):
    office = Office(site, CONFIG.replace("[users]", f"[users]\nshare = {share}"))
    for number, user in enumerate(["ada", "ada", "ada", "bob", "cy"]):
        assert office.judge("a@shop.example", mail.ham(), user="di") == "ham score"
        office.correct("spam", "a@shop.example", mail.spam(number), user=user)
    assert office.judge("a@shop.example", mail.ham(), user="di") == expected


def test_one_spam_hides_neither_a_discussion_list_nor_a_friend(office):
    write(office.engine, "ada")
    office.correct("spam", "eve@evil.example", mail.spam(), None, TALK)
    office.correct("spam", "friend@far.example", mail.spam(1))
    assert office.judge("joe@far.example", mail.ham(), None, TALK) == "ham score"
    assert office.judge("friend@far.example", mail.ham()) == "ham score"


def test_a_discussion_lists_good_name_moves_mail_only_until_the_list_is_learned(office):
    for number in range(10):
        office.correct("ham", "joe@far.example", mail.ham(number), None, TALK)
        assert ("reputation" in office.judge("eve@evil.example", mail.spam(), None, TALK)) == (number < 9)


def test_a_discussion_list_that_has_carried_anybodys_spam_has_no_good_name(office):
    office.correct("ham", "joe@far.example", mail.ham(), None, TALK)
    assert office.judge("eve@evil.example", mail.unfamiliar(), None, TALK) == "ham reputation"
    office.correct("spam", "mal@evil.example", mail.spam(), None, TALK, "bob")
    assert "reputation" not in office.judge("eve@evil.example", mail.unfamiliar(), None, TALK)


def test_a_lists_name_cannot_be_borrowed(office):
    office.correct("ham", "a@shop.example", mail.unfamiliar(), "pass", NEWS)
    for proof in ("", results("dkim=pass header.d=evil.example")):
        assert "reputation" not in office.judge("a@evil.example", mail.spam(), None, proof + NEWS)


def test_a_rescued_namesake_is_no_impostor(office):
    office.correct("ham", "Dana Whitfield <dw@gmail.com>", mail.ham(), "pass")
    assert office.judge("Dana Whitfield <dw@gmail.com>", mail.ham(1), "pass") == "ham score"
    assert office.judge("Dana Whitfield <dw2@gmail.com>", mail.ham(), "pass") == "unsure impostor"


def test_it_is_the_sum_of_the_lessons(any_site, tmp_path):
    office = Office(any_site)
    engine, loaded = office.engine, LoadedLookups()

    def records():
        return loaded.catch_up(engine.store).whole(REPUTATION)

    before = records()
    for take_back in (
        lambda raw, _: engine.forget(raw, "ada"),
        lambda _, began: undo(engine, "ada", began),
        lambda *_: erase_user(engine, "ada"),
    ):
        began = time.time()
        office.correct("spam", "a@shop.example", mail.unfamiliar(), "pass", NEWS)
        raw = office.correct("ham", "a@shop.example", mail.unfamiliar(), "pass", NEWS)
        assert (records() != before, check(engine)) == (True, [])
        take_back(raw, began)
        assert (records(), check(engine)) == (before, [])
    any_site.run("db", "export", tmp_path / "export")
    any_site.run("db", "import", "--replace", tmp_path / "export")
    assert records() == before
    with engine.store.writing() as connection:
        connection.execute(delete(schema.lesson_senders).where(schema.lesson_senders.c.label == "ham"))
    assert check(engine) == ["the senders' reputation is not the sum of the lessons"]
    rebuild(engine)
    assert (records(), check(engine)) == (before, [])
    engine.store.close()
