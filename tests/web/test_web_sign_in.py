"""Signing in by password against a real Dovecot, the end of a session, and the page behind a real TLS proxy."""

import re
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from nbfilterd.doors.web import guessing
from nbfilterd.engine import signed_tokens
from nbfilterd.engine.signed_tokens import Purpose
from tests.support import mail
from tests.support.browser import chromium
from tests.support.daemon import Site
from tests.support.dovecot import PASSWORD, dovecot
from tests.support.servers import free_ports, require, temporary_home, wait_until
from tests.support.web import serving


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture(scope="module")
def web(tmp_path_factory, server):
    (port,), site = free_ports(1), Site(tmp_path_factory.mktemp("sign-in")).train()
    keys = f"public_url = 'https://127.0.0.1:{port}/filter'\n{checked_at(server.imap_port)}"
    with serving(site, keys=keys) as web:
        web.proxy_port = port
        yield web


def checked_at(port):
    return f"[web.imap]\nhost = '127.0.0.1'\nport = {port}\ntls = 'none'"


def sign_in(web, name, password=PASSWORD, **headers):
    client, form = web.client(), urlencode({"name": name, "password": password})
    return client, client.request("POST", "/sign-in", form, Content_Type="application/x-www-form-urlencoded", **headers)


def test_the_mailboxs_password_opens_that_users_mail_and_is_not_kept(web):
    web.keep("ada", mail.message("For Ada"))
    client, answer = sign_in(web, " Ada@example.test ")
    assert (answer.status, client.listed(), client.get("/users").status) == (303, ["For Ada"], 403)
    sign_in(web, PASSWORD, "typed into the wrong field")
    files = subprocess.check_output(["cat", *(path for path in web.site.home.iterdir() if path.is_file())])
    assert PASSWORD.encode() not in files


@pytest.mark.parametrize("name", ["<>", "@", "bob+x", "bob*master", "<bob>", "bob\r\nx", "b" * 300])
def test_a_name_that_could_mean_somebody_else_is_refused_though_the_server_would_take_it(web, name):
    client, answer = sign_in(web, name, X_Forwarded_For="192.0.2.9")
    assert (answer.status, client.get("/review").status) == (401, 401)


def test_a_mistake_is_shown_on_the_form_and_another_site_cannot_post_it(web):
    for password, status, words in (("wrong", 401, "not right"), ("", 400, "Give both")):
        _, answer = sign_in(web, "cleo", password)
        assert (answer.status, words in answer.text, 'value="cleo"' in answer.text) == (status, True, True)
    assert sign_in(web, "cleo", Sec_Fetch_Site="cross-site")[1].status == 403
    assert sign_in(web, "cleo", "x" * 10_000)[1].status == 413


def guess(web, user, times, client):
    for number in range(times):
        name = (user, f"{user.upper()}@example.test", f"{user}@{number}.example")[number % 3]
        assert sign_in(web, name, "wrong", X_Forwarded_For=client)[1].status == 401


def test_one_clients_guesses_at_a_name_however_spelled_keep_out_only_that_client(web):
    guess(web, "dora", guessing.MAX_PER_NAME_AND_CLIENT, "192.0.2.1")
    tries = (("dora", "192.0.2.1"), ("dora", "192.0.2.2"), ("erin", "192.0.2.1"))
    assert [sign_in(web, name, X_Forwarded_For=client)[1].status for name, client in tries] == [429, 303, 303]


def test_many_clients_guesses_at_a_name_are_limited_but_where_its_owner_has_signed_in(web):
    assert sign_in(web, "jude", X_Forwarded_For="192.0.2.3")[1].status == 303
    for number in range(guessing.MAX_PER_NAME):
        guess(web, "jude", 1, f"198.51.100.{number}")
    assert [sign_in(web, "jude", X_Forwarded_For=each)[1].status for each in ("192.0.2.4", "192.0.2.3")] == [429, 303]


def test_a_familiar_client_is_spared_only_the_guesses_of_others_and_only_for_its_own_user(monkeypatch):
    monkeypatch.setattr(guessing, "MAX_FAMILIAR", 2)
    guesses = guessing.Guesses()
    for client in ("192.0.2.1", "192.0.2.2", "192.0.2.1", "192.0.2.3"):
        guesses.accept(guesses.begin("ada", client))
    assert all(guesses.begin(f"user{number}", f"2001:db8:{number}::1") for number in range(guessing.MAX_IN_ALL))
    assert (guesses.begin("ada@other.example", "192.0.2.1"), guesses.begin("ada", "192.0.2.2")) == (None, None)
    assert all(guesses.begin("ada", "192.0.2.1") for _ in range(guessing.MAX_PER_NAME_AND_CLIENT))
    assert guesses.begin("ada", "192.0.2.1") is None


def test_guessing_is_limited_for_each_client_and_the_limit_ends(monkeypatch):
    guesses = guessing.Guesses()
    assert all(guesses.begin(f"user{number}", f"2001:db8::{number}") for number in range(guessing.MAX_PER_CLIENT))
    assert (guesses.begin("ada", "2001:db8::ffff"), bool(guesses.begin("ada", "192.0.2.1"))) == (None, True)
    later = time.monotonic() + guessing.WINDOW_SECONDS + 1
    monkeypatch.setattr(guessing.time, "monotonic", lambda: later)
    assert guesses.begin("ada", "2001:db8::ffff")


def test_an_accounts_server_vouches_for_that_account_alone_and_its_absence_is_no_wrong_password(site, server):
    (site.home / "password").write_text(PASSWORD)
    accounts = "".join(
        f"[[imap]]\nname = '{name}'\nhost = '127.0.0.1'\nport = {port}\ntls = 'none'\npassword_file = 'password'\n"
        for name, port in (("finn", server.imap_port), ("gus", *free_ports(1)))
    )
    with serving(site, more=accounts) as web:
        assert [sign_in(web, name)[1].status for name in ("finn", "stranger")] == [303, 401]
        assert {sign_in(web, "gus")[1].status for _ in range(guessing.MAX_PER_NAME_AND_CLIENT + 1)} == {503}


def test_a_session_ends_by_itself_and_then_changes_nothing(web):
    web.keep("hal", raw := mail.unfamiliar(4))
    hal = web.signed_in("hal")
    with closing((engine := web.site.engine()).store):
        token = signed_tokens.issue(engine, Purpose.SESSION, "hal", 2)
        csrf = signed_tokens.check(engine, Purpose.SESSION, token).csrf
    hal.headers["Cookie"], hal.csrf = f"nbfilterd={token}", lambda: csrf
    wait_until(lambda: hal.get("/review").status == 401)
    assert 'type="password"' in hal.get("/review").text
    assert (hal.mark(raw, "spam").status, web.site.lessons("hal")) == (401, (0, 0))


@contextmanager
def nginx(web):
    """With the locations that the manual gives."""
    manual = (Path(__file__).parents[2] / "docs/web.md").read_text()
    locations = re.search(r"(?s)```nginx\n(.*?)```", manual)[1].replace(":7627", f":{web.port}")
    with temporary_home("nginx-") as home:
        make_key = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy -keyout key -out cert"
        )
        subprocess.run(make_key.split(), cwd=home, check=True, capture_output=True)
        folders = "".join(f"{kind}_temp_path {home};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (home / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {home}/pid; events {{}} http {{ {folders} access_log {home}/access;"
            f"server {{ listen 127.0.0.1:{web.proxy_port} ssl; ssl_certificate {home}/cert;"
            f"ssl_certificate_key {home}/key;\n{locations} }} }}"
        )
        process = subprocess.Popen([require("nginx", "nginx-light"), "-e", home / "errors", "-c", home / "nginx.conf"])
        try:
            wait_until((home / "pid").exists)
            yield home / "access"
        finally:
            process.terminate()
            process.wait()


def test_the_page_works_under_a_path_behind_a_tls_proxy(web):
    web.keep("ivy", mail.unfamiliar(5))
    base = f"https://127.0.0.1:{web.proxy_port}/filter/"
    with nginx(web) as access_log, chromium() as browser:
        page, failed = browser.new_context(ignore_https_errors=True).new_page(), []
        page.goto(base)
        page.on("response", lambda response: response.status >= 400 and failed.append(response.url))
        page.get_by_label("mailbox's name").fill("ivy")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Spam", exact=True).click()
        expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible(timeout=30_000)
        for name in ("Lessons", "Settings", "Overview"):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(name, timeout=30_000)
        assert [(cookie["secure"], cookie["path"]) for cookie in page.context.cookies()] == [(True, "/filter/")]
        assert (failed, web.site.lessons("ivy")) == ([], (1, 0))
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Password")).to_be_visible(timeout=30_000)
        assert page.goto(link := web.link("ivy")).url == f"{base}review"
        assert page.goto(f"{base}metrics").status == 404
        assert link.partition("=")[2] not in access_log.read_text()
