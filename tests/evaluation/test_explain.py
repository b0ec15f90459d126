import json
import math

import pytest

from nbfilterd.common.domain import SCORER_NAMES, Label
from tests.support import mail
from tests.support.daemon import Site
from tests.support.senders import write

MIXED = mail.message("Your prize agenda", "winner winner lottery meeting garden quince today, and more " * 4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), "[users]\nshare = false").train()
    for number in range(3):
        site.run("learn", "--ham", "--user", "ada", input=mail.message("Jam", f"quince marmalade recipe {number}"))
    site.run("learn", "--spam", "--user", "ada", input=mail.message("Deal", "timeshare"))
    return site


def explained(site, *options, input=None):
    return json.loads(site.run("explain", "--json", *options, input=input).stdout)


@pytest.mark.parametrize("user", [(), ("--user", "ada")], ids=["shared", "user"])
@pytest.mark.parametrize("scorer", SCORER_NAMES)
def test_the_parts_add_up_to_the_score_that_classify_gives(trained, scorer, user):
    options = ["--scorer", scorer, *user]
    found, judged = explained(trained, *options, "--top", 3, input=MIXED), trained.classify(MIXED, *options)
    assert all(found[key] == judged[key] for key in ("verdict", "score", "robinson", "reason"))
    total = sum(part["weight"] for part in found["parts"])
    assert total == pytest.approx(found["log_odds"], abs=1e-4)
    assert 1 / (1 + math.exp(-total)) == pytest.approx(judged["score"], abs=1e-5)
    assert found["robinson"] == pytest.approx((1 + found["h"] - found["s"]) / 2)
    assert [part["kind"] for part in found["parts"]].count("clue") == 3


@pytest.mark.parametrize("scorer", SCORER_NAMES)
def test_clues_are_words_with_their_counts_and_their_side(trained, scorer):
    found = explained(trained, "--text", "Lottery rehearsal", "--scorer", scorer, "--all")
    parts = {part["name"]: part for part in found["parts"]}
    holding = sum(b"lottery" in mail.spam(number).partition(b"Subject")[2] for number in range(1000, 1040))
    assert (parts["lottery"]["spam"], parts["lottery"]["ham"]) == (holding, 0)
    assert parts["lottery"]["weight"] > 0 > parts["rehearsal"]["weight"]


def test_the_table_has_bars_and_adds_up(trained):
    lines = trained.run("explain", "--top", 8, input=MIXED).stdout.partition("clue\n")[2].splitlines()
    *weights, total = (float(line.split()[0]) for line in lines)
    assert sum(weights) == pytest.approx(total, abs=0.01)
    assert all(("|#" in line) == (weight > 0) for line, weight in zip(lines[:8], weights, strict=False))


def test_an_untrained_model_and_an_empty_text(site):
    found = explained(site, "--text", "")
    assert (found["reason"], found["parts"], found["score"]) == ("untrained", [], 0.5)
    assert "too few lessons" in site.run("explain", input=mail.spam()).stdout
    assert "none yet" in site.run("top-tokens").stdout


def test_a_reply_is_explained_as_it_is_judged(site):
    write(site.train().engine(), "", "", "<mine@example.test>")
    assert "reason=reply" in site.run("explain", input=mail.spam(headers="In-Reply-To: <mine@example.test>\n")).stdout


def test_mail_cannot_send_escape_codes(site):
    codes = "\x1b]0;title\x07 \x1b[2Jred \x9b31m \u202eright"
    raw = mail.message(codes, codes, headers=f'Content-Disposition: attachment; filename="{codes}"\nX-A: {codes}\n')
    site.train().run("learn", "--spam", input=raw)
    for command in (["explain", "--all"], ["explain", "--all", "--json"], ["top-tokens", "--top", 999]):
        shown = site.run(*command, input=raw).stdout
        assert shown.replace("\n", "").isprintable()
    assert "2jred" in site.run("explain", "--all", input=raw).stdout
    (site.home / "m").write_text("T\n2 2\n\x07\x1b[2Jred b\n1 0 1 -1\n0 1 1 -1\n")
    assert "\\x07\\x1b[2Jred" in site.run("top-tokens", "--matrix", site.home / "m").stdout


def test_one_message_of_an_mbox(trained, tmp_path):
    mbox = mail.write_mbox(tmp_path / "box", [mail.ham(), mail.spam()])
    assert f"holds 2; name one, such as {mbox}:1" in trained.run("explain", mbox, expect=1).stderr
    assert [explained(trained, f"{mbox}:{number}")["verdict"] for number in (1, 2)] == ["ham", "spam"]


def test_top_tokens_are_spelled_from_one_models_lessons(trained):
    shared = json.loads(trained.run("top-tokens", "--json", "--top", 10).stdout)
    for label, words in ((Label.SPAM, mail.SPAM_WORDS), (Label.HAM, mail.HAM_WORDS)):
        assert len({each["token"] for each in shared[label]} & set(words)) == 10
        ratios = [abs(each["log_ratio"]) for each in shared[label]]
        assert ratios == sorted(ratios, reverse=True)
    own = json.loads(trained.run("top-tokens", "--json", "--user", "ada").stdout)
    assert {each["token"] for each in own["spam"]} == {"deal", "timeshare"}
    assert {each["token"] for each in own["ham"][:4]} == {"jam", "quince", "marmalade", "recipe"}


def test_what_a_person_would_recognise_comes_first_and_in_groups(site):
    for number in range(12):
        body = f"<font><td> !!! - / 3d2e{number % 2} jackpot http://www.prize.example/{number} \u200b".replace(
            "kp", "k\u200bp"
        )
        site.engine().learn(mail.message("!", body, "a@offers.example"), Label.SPAM)
        site.engine().learn(mail.ham(number), Label.HAM)
    found = explained(site, "--top", 8, input=mail.message("!", body, "a@offers.example"))
    clues = {
        part["name"]: part
        for part in explained(site, "--all", input=mail.message("!", body, "a@offers.example"))["parts"]
    }
    noise = {"!", "/", "-", "http", "www", "font", "td", "3d2e1", "url:http", "mime-version:0"}
    assert noise.isdisjoint(part["name"] for part in found["parts"])
    assert clues.keys() >= {"!", "font"}
    assert [
        clues[name]["group"]
        for name in ("from:@offers.example", "link:prize.example", "jackpot", "flaw:invisible characters in words")
    ] == ["sender", "links", "wording", "disguises"]
    assert clues["link:prize.example"]["text"] == "a link to prize.example"
    assert sum(found["groups"].values()) == pytest.approx(found["log_odds"], abs=1e-4)
    words, links = (
        json.loads(site.run("top-tokens", "--json", *more).stdout)["spam"] for more in ([], ["--group", "links"])
    )
    assert {each["token"] for each in words} == {"jackpot", "prize", "example"}
    assert "link:prize.example" in {each["token"] for each in links}
    assert "from:@offers.example" in site.run("top-tokens").stdout
