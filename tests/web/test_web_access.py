"""Who can see and change what. One daemon serves them all, so each test has users of its own."""

import re
import socket
from urllib.parse import urlsplit

import pytest

from nbfilterd.doors.web.routes import SIGNED_IN
from nbfilterd.mail.identity import identity
from tests.support import mail
from tests.support.daemon import Site
from tests.support.servers import wait_until
from tests.support.web import serving


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("access")).train()
    keys = "public_url = 'https://mail.example.test/filter'"
    with serving(site, keys=keys, more="opted_out = ['hermit']") as web:
        yield web


def test_every_page_and_call_needs_a_sign_in(web):
    stranger = web.client()
    assert {stranger.request(method, path).status for method, path in SIGNED_IN} == {401}


def test_a_link_becomes_a_cookie_for_the_public_address(web):
    link = urlsplit(web.link("ada"))
    assert link[:3] == ("https", "mail.example.test", "/filter/sign-in")
    answer = web.client().get(f"/sign-in?{link.query}", Host="mail.example.test")
    assert (answer.status, answer.headers["Location"]) == (303, "review")
    assert {"HttpOnly", "Secure", "SameSite=Lax", "Path=/filter/"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert answer.headers["Referrer-Policy"] == "no-referrer"
    assert answer.headers["Cache-Control"] == "no-store"


def test_a_link_expires_and_cannot_be_altered(web):
    brief = urlsplit(web.link("ada", "--hours", "0.0001")).query
    wait_until(lambda: web.client().get(f"/sign-in?{brief}").status == 401)
    ada, admin = (urlsplit(web.link(user)).query for user in ("ada", None))
    for query in (ada[:-5], f"{admin.rpartition('.')[0]}.{ada.rpartition('.')[2]}", "token=%C3%A9%FF", "token="):
        assert web.client().get(f"/sign-in?{query}").status == 401


def test_a_token_serves_only_its_purpose(web):
    link_token, api_token = web.link().partition("=")[2], web.link(None, "--api")
    assert web.client().get(f"/sign-in?token={api_token}").status == 401
    assert web.client().get("/review", Cookie=f"nbfilterd={link_token}").status == 401
    assert web.client().request("POST", "/api/classify", mail.ham(), Authorization=f"Bearer {link_token}").status == 401


def test_signing_out_ends_the_cookie_and_its_link_on_the_server(web):
    web.keep("ada", raw := mail.unfamiliar(9))
    link, leaving, thief = f"/sign-in?{urlsplit(web.link('ada')).query}", web.client(), web.client()
    staying = web.signed_in("ada")
    leaving.get(link)
    thief.headers, csrf = dict(leaving.headers), leaving.csrf()
    leaving.submit("/sign-out")
    assert thief.get("/review").status == web.client().get(link).status == 401
    assert thief.request("POST", "/api/learn?label=spam", raw, X_CSRF_Token=csrf).status == 401
    assert "web-link" not in thief.get("/review").text
    assert staying.get("/review").status == 200


def test_revoking_one_user_ends_all_of_theirs_for_good_and_nobody_elses(web):
    link, session, program = urlsplit(web.link("joe")).query, web.signed_in("joe"), web.api("joe")
    others = web.signed_in("ada"), web.signed_in()
    web.site.run("web-link", "--revoke", "--user", "Joe@example.test")
    web.site.run("forget", "--user", "joe", "--all")
    assert web.client().get(f"/sign-in?{link}").status == session.get("/review").status == 401
    assert program.request("POST", "/api/classify", mail.ham()).status == 401
    assert {client.get("/review").status for client in (*others, web.signed_in("joe"))} == {200}


def test_revoking_everybody_ends_access(web):
    staying, program = web.signed_in("ada"), web.api()
    web.site.run("web-link", "--revoke")
    assert staying.get("/review").status == program.request("POST", "/api/classify", mail.ham()).status == 401


def test_tokens_stay_out_of_the_log(web):
    query = urlsplit(web.link("ada")).query
    with socket.create_connection(("127.0.0.1", web.port), 30) as link:
        link.sendall(f"GET /sign-in?{query} HTTP/oops\r\n\r\n".encode())
        assert b" 400 " in link.recv(100)
    web.client().get(f"/sign-in?{query}")
    web.daemon.wait_for_log("signed-in user=ada")
    assert query[10:40] not in web.daemon.log()


def test_a_foreign_host_is_refused_even_when_signed_in(web):
    assert web.signed_in().get("/review", Host=f"rebound.example:{web.port}").status == 403


def test_a_change_needs_this_sessions_csrf_token(web):
    web.keep("cleo", raw := mail.unfamiliar(1))
    cleo, other = web.signed_in("cleo"), web.signed_in("cleo")
    for csrf in ("", "é", other.csrf()):
        assert cleo.mark(raw, "spam", csrf=csrf).status == 403
    assert cleo.request("POST", "/api/learn?label=spam", raw).status == 403
    assert web.site.lessons("cleo") == (0, 0)
    assert cleo.request("POST", "/api/learn?label=spam", raw, X_CSRF_Token=cleo.csrf()).status == 200
    assert web.site.lessons("cleo") == (1, 0)


def test_a_form_leads_back_only_to_our_own_pages(web):
    web.keep("dora", raw := mail.unfamiliar(2))
    answer = web.signed_in("dora").mark(raw, "ham", back="//elsewhere.example/review?")
    assert answer.headers["Location"].startswith("review?")


def test_a_user_reaches_only_their_own_mail(web):
    web.keep("erin", hers := mail.message("For Erin"))
    web.keep("finn", mail.message("For Finn"))
    finn = web.signed_in("finn")
    assert finn.listed() == finn.listed("/review?q=for") == ["For Finn"]
    assert finn.why(hers).status == finn.mark(hers, "spam").status == 404
    assert finn.why(hers, "erin").status == finn.mark(hers, "spam", "erin").status == 403
    assert {finn.get(f"{path}?user=erin").status for method, path in SIGNED_IN if method == "GET"} == {403}
    assert finn.get("/users").status == finn.submit("/mark", mark="spam", m=f"{identity(hers).hex()}:").status == 403
    assert finn.get(f"/review?marked=spam&count=1&moved=yes&m={identity(hers).hex()}:erin").status == 403
    assert finn.submit("/settings?user=erin", unsure="inbox").status == 403
    assert web.api("finn").request("POST", "/api/senders?action=block&sender=a@b.example&user=erin").status == 403
    assert finn.get("/review?user=%3C%3E").status == 403  # another spelling of the shared model's name
    assert web.api("finn").request("POST", "/api/learn?label=spam&user=erin", hers).status == 403
    assert web.site.lessons("erin") == (0, 0)


def test_the_administrator_sees_everybody_and_teaches_the_recipients_model(web):
    web.keep("gus", raw := mail.message("For Gus"))
    admin = web.signed_in()
    assert "For Gus" in admin.listed()
    assert admin.listed("/review?verdict=all&user=Gus@example.test") == ["For Gus"]
    admin.mark(raw, "spam", "gus")
    assert "Marked as spam, by gus" in admin.read("/lessons")


def test_the_api_classifies_as_the_command_does(web):
    for options, query in (((), ""), (("--scorer", "robinson", "--user", "ada"), "?scorer=robinson&user=ada")):
        found = web.api().request("POST", f"/api/classify{query}", mail.spam(3)).json()
        expected = web.site.classify(mail.spam(3), *options)
        assert (found["verdict"], found["reason"]) == (expected["verdict"], expected["reason"]) == ("spam", "score")
        assert found["score"] == pytest.approx(expected["score"], abs=1e-4)


def test_the_api_learns_once(web):
    program = web.api("ivy")
    outcomes = [program.request("POST", f"/api/learn?label={label}", mail.ham(5)) for label in ("spam", "spam", "ham")]
    assert [each.json()["outcome"] for each in outcomes] == ["learned", "already known", "relabelled"]
    assert web.site.lessons("ivy") == (0, 1)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/api/learn?label=junk", mail.ham(), {}, 400, "label must be one of spam, ham"),
        ("/api/classify?scorer=best", mail.ham(), {}, 400, "scorer must be one of"),
        ("/api/learn?label=ham", b"\n", {}, 400, "empty"),
        ("/api/learn?label=ham", b"%PDF-1.4", {}, 400, "a PDF file"),
        ("/api/learn?label=ham", b"{}", {"Content_Type": "application/json"}, 415, "the message itself"),
        ("/api/learn?label=ham&user=hermit", mail.ham(), {}, 403, "opted out"),
        ("/api/learn?label=ham&user=", mail.ham(), {}, 400, "user is empty"),
    ],
    ids=["label", "scorer", "empty", "pdf", "json", "opted out", "no user"],
)
def test_the_api_names_what_is_wrong(web, path, body, headers, status, cause):
    answer = web.api().request("POST", path, body, **headers)
    assert answer.status == status
    assert cause in answer.json()["error"]


def test_a_message_past_the_limit_gets_a_clear_answer(web):
    answer = web.api().request("POST", "/api/classify", mail.ham().ljust((64 << 20) + 1))
    assert (answer.status, answer.json()) == (413, {"error": "The limit is 64 MB."})


def test_a_bad_form_gets_a_clear_answer(web):
    ada = web.signed_in("ada")
    broken = ada.request("POST", "/why", b"--x\r\nbroken", Content_Type="multipart/form-data; boundary=x")
    assert (broken.status, ada.submit("/why", text=" ").status, ada.get("/review?q=%00%ff").status) == (400, 400, 200)


def test_no_link_is_printed_while_review_is_off(site):
    assert "review = true" in site.run("web-link", expect=1).stderr


def test_a_mistake_in_a_form_is_shown_on_that_form(web):
    ada = web.signed_in("ada")
    empty, typo = ada.submit("/why", text=""), ada.submit("/senders", sender="not an address", action="allow")
    assert re.search("(?s)<textarea.*Paste some text, or choose a file", empty.text)
    assert (typo.status, 'value="not an address"' in typo.text, "is neither an address" in typo.text) == (
        400,
        True,
        True,
    )


def test_sender_rules_by_form_and_by_api_are_the_users_own(web):
    kim, program = web.signed_in("kim"), web.api("kim")
    assert kim.submit("/senders", sender="Pat <Pat@shop.example>", action="allow").status == 303
    assert "free-mail" in kim.submit("/senders", sender="@gmail.com", action="allow").text
    assert program.request("POST", "/api/senders?action=block&sender=@far.invalid").json()["senders"] == [
        "@far.invalid"
    ]
    assert program.request("DELETE", "/api/senders?sender=@gmail.com").status == 200
    assert program.request("DELETE", "/api/senders?sender=@gmail.com").status == 400
    rules = {each["sender"]: each["action"] for each in program.get("/api/senders").json()["rules"]}
    assert rules == {"pat@shop.example": "allow", "@far.invalid": "block"}
    assert program.request("POST", "/api/classify", mail.unfamiliar()).json()["reason"] == "blocked"
    assert web.api("lou").get("/api/senders").json()["rules"] == web.api().get("/api/senders").json()["rules"] == []
    assert "pat@shop.example" in kim.read("/settings")
    kim.submit("/senders", sender="pat@shop.example", action="remove")
    assert "pat@shop.example" not in kim.read("/settings")


def test_the_administrator_is_told_of_a_mistyped_or_opted_out_user(web):
    web.keep("margaret", mail.ham(7))
    admin = web.signed_in()
    assert "did you mean margaret?" in admin.read("/?user=margret")
    assert "has opted out" in admin.read("/review?user=hermit")
    assert "You have opted out" in web.signed_in("hermit").read("/review")
    assert re.search("hermit .*Opted out.* margaret 1 0 0", admin.read("/users"))


def test_the_administrator_sees_a_wave_and_can_undo_it(web):
    text = " ".join(f"{first}{second}" for first in ("pay", "roll", "tax", "desk") for second in mail.HAM_WORDS[:12])
    for user in ("una", "vic", "wes"):
        web.site.run(
            "learn", "--spam", "--user", user, input=mail.message("Payroll", f"{user} {text}", f"{user}@x.invalid")
        )
    admin, (wave,) = web.signed_in(), wait_until(lambda: web.site.stats()["waves"])
    assert re.search("Payroll .* Reported by una, vic, wes", admin.read("/users"))
    assert "waves: 1" in web.site.run("stats").stdout
    assert web.signed_in("una").submit("/undo-wave", wave=wave["name"]).status == 403
    assert [admin.submit("/undo-wave", wave=wave["name"]).status for _ in range(2)] == [303, 400]
    assert web.site.stats()["waves"] == web.site.stats("una")["waves"] == []


def test_a_sender_cannot_widen_the_rule_that_a_click_makes(web):
    senders = ("*@gmail.com", ".@gmail.com", "'boss@example.test", "o'neil@gmail.com")
    web.keep("wilma", *(raws := [mail.message(sender=sender) for sender in senders]))
    wilma = web.signed_in("wilma")
    assert [wilma.mark(raw, "block").status for raw in raws] == [400, 400, 400, 303]
    assert web.site.run("senders", "--user=wilma").stdout == "block o'neil@gmail.com\n"


def undo_form(client, answer):
    """The fields of the Undo button on the page that an answer leads to."""
    form = re.search(r'(?s)<form class="notice.*?</form>', client.get(f"/{answer.headers['Location']}").text)[0]
    fields = re.findall(r'name="(m|was|mark)" value="([^"]*)"', form)
    return {name: [value for each, value in fields if each == name] for name, _ in fields}


@pytest.mark.parametrize("choice", ["allow", "block"])
@pytest.mark.parametrize("before", ["allow", "block", "none"])
def test_undoing_a_rule_puts_back_the_one_that_it_replaced(web, before, choice):
    name, senders = f"xena-{before}-{choice}", ("pat@shop.example", "lee@shop.example")
    web.keep(name, *(raws := [mail.message(sender=sender) for sender in senders]))
    if before != "none":
        web.site.run(before, senders[0], "--user", name)
    rules, xena = web.site.run("senders", "--user", name).stdout, web.signed_in(name)
    form = undo_form(xena, xena.mark(raws, choice))
    assert web.site.run("senders", "--user", name).stdout.count(choice) == 2
    assert xena.submit("/mark", **form).status == 303
    assert (web.site.run("senders", "--user", name).stdout, web.site.lessons(name)) == (rules, (0, 0))


def test_an_undo_makes_no_rule_where_there_is_none(web):
    web.keep("yara", raw := mail.message(sender="pat@shop.example"))
    yara, key = web.signed_in("yara"), identity(raw).hex()
    fields = (f"allow:{key}:yara", f"bless:{key}:yara", f"allow:{key}:ada")
    assert [yara.mark(raw, "unlist", was=was).status for was in fields] == [303, 400, 403]
    assert web.site.run("senders", "--user=yara").stdout == ""
