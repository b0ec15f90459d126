"""The page in a real browser, in front of a real Dovecot."""

import random
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from nbfilterd.mail.identity import identity
from tests.support import mail
from tests.support.browser import chromium
from tests.support.daemon import Site
from tests.support.dovecot import dovecot
from tests.support.mailbox import Mailbox
from tests.support.servers import wait_until
from tests.support.web import serving

expect.set_options(timeout=30_000)

MARKUP = "<img src=/pixel onerror=alert(1)><b id=injected>"


@pytest.fixture(scope="module")
def mailbox(tmp_path_factory):
    with dovecot() as server, closing(Mailbox(server, Site(tmp_path_factory.mktemp("browser")).train())) as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def web(mailbox):
    with serving(mailbox.site, more=f"share = false\n{mailbox.account()}") as web:
        web.daemon.wait_for_log("state=watching")
        yield web


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, web):
    """It fails the test on a script error, a breach of the content security policy, or a request that leaks."""
    faults, requests = [], []
    with closing(browser.new_context()) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.append((request.url, request.headers.get("referer"))))
        yield page
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{web.port}/") and not referer for url, referer in requests)


def distinct(number):
    """Unsure, and like no other."""
    chance = random.Random(number)
    words = ["".join(chance.choices("bcdfgklmnprstvzaeiou", k=7)) for _ in range(30)]
    return mail.message(
        f"Item {number:02}", " ".join(words), f"{words[0]}@{words[1]}.invalid", message_id=f"<{words[2]}@{words[3]}>"
    )


def test_sign_in_correct_an_unsure_message_and_see_it_move(page, web, mailbox):
    unsure, good = mail.unfamiliar(1), mail.ham(1)
    mailbox.deliver(unsure, good)
    wait_until(lambda: mailbox.where(unsure) == ["Unsure"])
    web.wait_for_record(mailbox.user, good)
    page.goto(web.link(mailbox.user))
    assert "token" not in page.url
    row = page.locator(".row").first
    row.get_by_role("button", name="Spam", exact=True).click()
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    expect(page.locator("#status")).to_contain_text("Marked as spam.")
    expect(page.locator("#waiting")).to_have_text("0")
    wait_until(lambda: mailbox.where(unsure) == ["Junk"])
    assert mailbox.learned(it=unsure) == {"it": "spam correction"}

    page.keyboard.press("u")
    expect(page.locator("#waiting")).to_have_text("1")
    expect(row).to_contain_text("In Unsure (moved from Junk).")
    assert (mailbox.where(unsure), mailbox.learned()) == (["Unsure"], {})

    page.keyboard.press("w")
    page.wait_for_url("**/why?*")
    page.keyboard.press("h")
    expect(page.locator(".answer")).to_contain_text("Marked as not spam")
    wait_until(lambda: mailbox.where(unsure) == ["INBOX"])
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("row", name=mailbox.user)).to_contain_text("Watching")
    page.get_by_role("link", name="Lessons").click()
    page.wait_for_url("**/lessons?*")  # and for its script
    row.get_by_role("button", name="Undo").click()
    expect(row).to_contain_text("Undone: it was good mail.")
    assert mailbox.learned() == {}
    row.get_by_role("button", name="Redo").click()
    expect(row).to_contain_text("Marked as not spam")


def test_a_backlog_empties_by_keys_with_no_press_dropped_during_a_save(page, web):
    web.keep("busy", *map(distinct, range(60)))
    page.goto(web.link("busy"))
    expect(page.locator("#waiting")).to_have_text("60")
    held = []
    page.route("**/mark*", lambda route: held.append(route), times=1)
    page.keyboard.type("s" * 30 + "u" + "h" * 21)
    expect(page.locator(".row:visible")).to_have_count(10)
    wait_until(lambda: page.evaluate("1") and held)[0].continue_()
    expect(page.locator("#waiting")).to_have_text("10")
    assert web.site.lessons("busy") == (29, 21)
    expect(page.locator(".row:visible .subject")).to_have_text([f"Item {number:02}" for number in range(9, -1, -1)])

    page.keyboard.type("xjxs")
    expect(page.locator("#waiting")).to_have_text("8")
    page.get_by_label("Select all").check()
    page.locator("#many").get_by_role("button", name="Not spam").click()
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert web.site.lessons("busy") == (31, 29)


def test_similar_mail_is_answered_at_once_and_a_sender_is_blocked_in_one_click(page, web):
    club = [distinct(number).replace(b"From: ", b"From: news@club.invalid\nX-Was: ") for number in (70, 71, 72)]
    shop = [distinct(number).replace(b"From: ", b"From: Shop <ads@shop.invalid>\nX-Was: ") for number in (73, 74)]
    web.keep("sorter", *club, *shop)
    page.goto(web.link("sorter"))
    expect(page.locator(".together p")).to_have_text(["3 similar messages", "2 similar messages"])
    page.get_by_role("button", name="None is spam").first.click()
    expect(page.locator("#waiting")).to_have_text("2")
    page.get_by_role("button", name="Block").first.click()
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert (web.site.lessons("sorter"), web.site.classify(shop[0], "--user", "sorter")["reason"]) == ((2, 3), "blocked")
    page.locator("#status").get_by_role("button", name="Undo").click()
    expect(page.locator(".row:visible")).to_have_count(2)
    assert "shop" not in web.site.run("senders", "--user", "sorter").stdout


def test_taking_back_an_allow_puts_back_a_block_even_before_the_allow_is_saved(page, web):
    web.keep("wavering", distinct(75).replace(b"From: ", b"From: ads@shop.invalid\nX-Was: "))
    web.site.run("block", "ads@shop.invalid", "--user", "wavering")
    page.goto(web.link("wavering"))
    held = []
    page.route("**/mark*", lambda route: held.append(route), times=1)
    page.keyboard.type("au")
    wait_until(lambda: page.evaluate("1") and held)[0].continue_()
    expect(page.locator("#status")).to_contain_text("The sender is treated as before.")
    assert web.site.run("senders", "--user", "wavering").stdout == "block ads@shop.invalid\n"


def test_the_undo_of_an_answer_that_failed_is_not_sent(browser, web):
    web.keep("unlucky", distinct(76).replace(b"From: ", b"From: ads@shop.invalid\nX-Was: "), distinct(77))
    web.site.run("block", "ads@shop.invalid", "--user", "unlucky")
    with closing(browser.new_context()) as context:
        page, held = context.new_page(), []
        page.goto(web.link("unlucky"))
        page.route("**/mark*", lambda route: held.append(route), times=1)
        page.locator(".row", has_text="Item 76").focus()
        page.keyboard.type("au")
        page.locator(".row", has_text="Item 77").focus()
        page.keyboard.press("s")
        wait_until(lambda: page.evaluate("1") and held)[0].abort()
        expect(page.locator("#status")).to_contain_text("Marked as spam.")
    assert web.site.run("senders", "--user", "unlucky").stdout == "block ads@shop.invalid\n"


def test_an_answer_that_was_not_saved_comes_back_and_says_so(browser, web):
    web.keep("late", distinct(80))
    with closing(browser.new_context()) as context:
        page = context.new_page()
        page.goto(web.link("late"))
        web.site.run("web-link", "--revoke", "--user", "late")
        page.keyboard.press("s")
        expect(page.locator(".row:visible")).to_contain_text("Not saved. You are not signed in.")
    assert web.site.lessons("late") == (0, 0)


def test_search_by_keyboard(page, web):
    web.keep("seeker", mail.message("Harvest supper"), mail.message("Hedge trimming"))
    page.goto(web.link("seeker"))
    page.keyboard.press("/")
    page.keyboard.type("HARVEST sup\n")
    expect(page.locator(".subject")).to_have_text(["Harvest supper"])


def test_why_marks_what_weighed_and_folds_the_mathematics_away(page, web):
    page.goto(web.link())
    page.get_by_role("link", name="Why").click()
    page.get_by_label("Paste a message").fill("Claim the lottery JACKPOT, winner! Agenda attached.")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".text mark.spam", has_text="JACKPOT")).to_be_visible()
    expect(page.locator(".text mark.ham", has_text="Agenda")).to_be_visible()

    page.get_by_label("saved message").set_input_files({"name": "a.eml", "mimeType": "", "buffer": mail.ham(2)})
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".answer")).to_contain_text("colleagues.example")
    expect(page.get_by_text("SVM margin")).to_be_hidden()
    page.get_by_text("The mathematics").click()
    expect(page.locator(".maths dd").first).to_have_text(f"{web.site.classify(mail.ham(2))['score']:.4f}")
    by_svm = web.site.classify(mail.ham(2), "--scorer", "svm")["score"]
    expect(page.get_by_role("row", name=re.compile("^svm"))).to_contain_text(f"{by_svm:.4f}")


OVERLAPS = """() => {
  const shown = [...document.querySelectorAll("a, button, input, h1, h2, time, .badge, .address, dt, dd")]
    .filter((each) => each.checkVisibility() && !each.matches(".skip"));
  const boxes = shown.flatMap((each) => [...each.getClientRects()].map((box) => [each, box]));
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  return boxes.flatMap(([one, box], at) => [
    ...(box.right > innerWidth ? [one.outerHTML] : []),
    ...boxes.slice(at + 1).filter(([other, its]) => !one.contains(other) && meet(box, its)).map(() => one.outerHTML),
  ]);
}"""


@pytest.mark.parametrize("letters", ["100%", "200%"])
def test_hostile_mail_stays_text_and_fits_a_phone(page, web, letters):
    body = f"<script>alert(1)</script>{MARKUP}<img src='http://127.0.0.1:{web.port}/remote'>&lt;b id=injected&gt; "
    raw = mail.message(
        MARKUP + "W" * 500, body + "w" * 500, f'"{MARKUP}" <{"x" * 60}@bank.example.verify.evil.example>'
    )
    web.keep("target", distinct(90), raw := raw.replace(b"text/plain", b"text/html"))
    web.signed_in("target").mark(raw, "spam")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(web.link())
    why = f"why?message={identity(raw).hex()}&owner=target"
    lists = ("review?user=target&verdict=all", "lessons?user=target", why)
    for path in (
        *lists,
        "review?q=%22%3E%3Cb%20id%3Dinjected%3E",
        "review?user=target",
        "tokens",
        "users",
        "settings?user=target",
        "",
    ):
        answer = page.goto(f"http://127.0.0.1:{web.port}/{path}")
        page.evaluate(f"document.documentElement.style.fontSize = '{letters}'")
        assert answer.headers["content-security-policy"].startswith("default-src 'none';")
        assert page.locator("#injected, main img, main script").count() == 0
        assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(OVERLAPS)) == (360, []), path
        if path in lists:
            expect(page.locator(".from .address").first).to_contain_text("@bank.example.verify.evil.example")
