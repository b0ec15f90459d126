"""The shared model holds everybody's mail. No page and no API answer may show a user another's mail or rare words."""

import re
from contextlib import closing

import pytest

from nbfilterd.common.domain import Label, Outcome
from nbfilterd.doors.web.routes import SIGNED_IN
from tests.support import mail
from tests.support.composing import wrapped
from tests.support.daemon import Site
from tests.support.web import plain, serving

RARE, PAIRED, TRAINED, COMMON, UNKNOWN = "zanzibarite", "xylophonist", "quetzalcoatl", "marzipanoid", "unheardofite"


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """Two users have the rare word, many times; the administrator has another; three users have the common one."""
    site = Site(tmp_path_factory.mktemp("privacy")).train()
    engine = site.engine()
    for user, word, times in (
        ("ada", RARE, 12),
        ("bob", RARE, 3),
        ("", TRAINED, 3),
        *((it, COMMON, 2) for it in "xyz"),
    ):
        for number in range(times):
            body = f"{word} {PAIRED * (word == RARE)} for sale {' '.join(mail.SPAM_WORDS[number : number + 5])}"
            engine.learn(mail.message(f"Private {user} {number}", body), Label.SPAM, user)
    engine.store.close()
    with serving(site) as web:
        web.keep("ada", mail.message("Private delivery", RARE))
        yield web


def probe(web, user, word, scorer=""):
    """All that can be had for a text with this word, without the word."""
    raw = mail.message("Probe", f"{word} here", message_id="<probe@example.test>")
    answers = web.api(user).request("POST", f"/api/classify?scorer={scorer}", raw).text
    return (answers + plain(web.signed_in(user).submit("/why", text=f"{word} here").text)).replace(word, "")


def test_no_page_shows_anothers_mail(web):
    hal = web.signed_in("hal")
    for path in (path for method, path in SIGNED_IN if method == "GET"):
        for query in ("", "?q=private", "?show=undone", "?verdict=all"):
            assert not re.search(f"Private|{RARE}|{TRAINED}|{COMMON}|>ada<", hal.get(path + query).text)
    assert "Private ada 0" in web.signed_in().listed("/lessons")


@pytest.mark.parametrize("scorer", ["", "svm", "robinson", "multinomial", "graham"])
def test_varying_a_text_tells_nothing_of_rare_words(web, scorer):
    assert probe(web, "hal", RARE, scorer) == probe(web, "hal", TRAINED, scorer) == probe(web, "hal", UNKNOWN, scorer)


def test_the_administrator_and_the_owner_see_a_rare_word_and_everybody_a_common_one(web):
    for user, word in ((None, RARE), ("ada", RARE), ("hal", COMMON)):
        assert probe(web, user, word) != probe(web, user, UNKNOWN)


def test_teaching_a_guess_does_not_open_it(web):
    program = web.api("eve")
    program.request("POST", "/api/learn?label=spam", mail.message("Guess", f"{PAIRED} {UNKNOWN}"))
    parts = program.request("POST", "/api/classify", mail.message("Probe", f"{PAIRED} {UNKNOWN}")).json()["parts"]
    assert {part["name"]: part["spam"] for part in parts if part["name"] in (PAIRED, UNKNOWN)} == {
        PAIRED: 1,
        UNKNOWN: 1,
    }


def test_delivered_mail_shows_common_clues_and_its_real_verdict_also_when_uploaded(web):
    web.keep("hal", raw := mail.spam(5) + f"{RARE} {TRAINED} {COMMON}\n".encode())
    hal = web.signed_in("hal")
    page = hal.why(raw).text
    shown = set(re.findall(r'class="token">([^<]*)<|<mark class="spam">([^<]*)<', page))
    named = {name for pair in shown for name in pair}
    assert COMMON in named
    assert named & set(mail.SPAM_WORDS)
    assert not any(RARE in name or TRAINED in name for name in named)
    assert re.search(r"Spam when it arrived.* not proven\..* resembles the spam.* weighed toward spam", plain(page))
    assert "Spam when it arrived" in plain(hal.submit("/why", text=raw.decode()).text)
    assert "Real mail may get another verdict" in plain(hal.submit("/why", text=mail.spam(6).decode()).text)
    assert web.api("hal").request("POST", "/api/classify", raw).json()["verdict"] == "spam"


def test_a_wrapped_message_is_explained_and_taught_as_the_one_inside(web):
    web.judge("kim", wrapper := wrapped(raw := mail.spam(7)))
    web.wait_for_record("kim", raw)
    kim = web.signed_in("kim")
    assert "when it arrived" in plain(kim.submit("/why", text=wrapper.decode()).text)
    kim.answer(raw, "spam")
    with closing((engine := web.site.engine()).store):
        assert engine.forget(raw, "kim") is Outcome.FORGOTTEN


def test_an_upload_cannot_borrow_a_delivered_messages_identity(web):
    web.keep("ivy", raw := mail.message("Long", "filler text " * 400))
    answers = {web.api("ivy").request("POST", "/api/classify", raw + word.encode()).text for word in (RARE, UNKNOWN)}
    assert len(answers) == 1


def test_users_read_no_words_of_the_trade(web):
    web.keep("joe", mail.ham(3), raw := mail.unfamiliar(3))
    joe = web.signed_in("joe")
    joe.mark(raw, "ham")
    pages = [joe.read(path) for path in ("/", "/review?verdict=all", "/lessons", "/settings", "/tokens")]
    assert not re.search(r"(?i)\bham\b|inferred", " ".join([*pages, plain(joe.why(raw).text)]))
    assert not re.search("Robinson|SVM", plain(joe.why(raw).text.partition("<details")[0]))
