"""The record of deliveries, through the real daemon's doors, and `trace`."""

import smtplib
import subprocess
from pathlib import Path

import pytest

from tests.support import mail
from tests.support.daemon import Site
from tests.support.milter_client import MilterClient
from tests.support.servers import free_ports, wait_until
from tests.support.web import message_id, serving


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    home, (lmtp, smtp) = tmp_path_factory.mktemp("trace"), free_ports(2)
    for user in ("ada", "bob", "cleo", "dora", "erin", "hermit"):
        (home / "mail" / user).mkdir(parents=True)
    doors = "".join(
        f"[{name}]\nlisten = '127.0.0.1:{port}'\ndeliver = 'maildir:{home}/mail/{{local}}/Maildir'\n"
        for name, port in (("lmtp", lmtp), ("smtp", smtp))
    )
    with serving(Site(home / "site").train(), more=f"opted_out = ['hermit']\n{doors}") as web:
        web.ports, web.mail = {smtplib.LMTP: lmtp, smtplib.SMTP: smtp}, home / "mail"
        yield web


def send(web, raw, *users, kind=smtplib.LMTP):
    with kind("127.0.0.1", web.ports[kind], "client.test", timeout=30) as client:
        client.sendmail(
            "Bounces@relay.example", [f"{user}@example.test" for user in users], raw.replace(b"\n", b"\r\n")
        )


def copies(web, raw, count):
    return wait_until(lambda: len(found := web.trace("--message-id", message_id(raw))) == count and found)


def files(web, user):
    return [path for part in ("new", "cur") for path in (web.mail / user).glob(f"**/{part}/*")]


def folders(web, user):
    return sorted(path.parent.parent.name for path in files(web, user))


def test_one_copy_for_two_users_is_a_copy_for_each(web):
    for part in ("cur", "new", "tmp"):
        (web.mail / "bob/Maildir/.Junk" / part).mkdir(parents=True)
    send(web, raw := mail.spam(1), "ada", "bob", "hermit", kind=smtplib.SMTP)
    assert sorted((each["user"], each["verdict"], each["folder"]) for each in copies(web, raw, 2)) == [
        ("ada", "spam", "Spam"),
        ("bob", "spam", "Junk"),
    ]
    ada = web.signed_in("ada")
    assert ada.listed() == web.signed_in("bob").listed() != []
    assert ada.answer(raw, "ham") == "Marked as not spam. It is in the inbox."
    assert (folders(web, "ada"), folders(web, "bob")) == (["Maildir"], [".Junk"])
    assert (web.site.lessons("ada"), web.site.lessons("bob"), web.site.stats("bob")["verdicts"]["spam"]) == (
        (0, 1),
        (0, 0),
        1,
    )
    assert "opted out" in web.site.run("trace", "--user", "hermit").stderr


def test_deferred_mail_is_neither_shown_nor_counted_until_it_is_delivered(web):
    (blocker := web.mail / "cleo/Maildir").write_text("a file, where the Maildir should be")
    for _ in range(3):
        with pytest.raises(smtplib.SMTPDataError, match="451"):
            send(web, raw := mail.ham(2), "cleo")
    web.keep("cleo", mail.spam(2))  # it is recorded after them
    assert [(each["status"], each["folder"]) for each in copies(web, raw, 1)] == [("deferred", None)]
    assert (len(web.signed_in("cleo").listed()), web.site.stats("cleo")["verdicts"]["ham"]) == (1, 0)
    blocker.unlink()
    send(web, raw, "cleo")
    wait_until(lambda: [each["status"] for each in web.trace("--message-id", message_id(raw))] == ["delivered"])
    assert web.site.stats("cleo")["verdicts"]["ham"] == 1


def test_mail_deleted_from_a_maildir_that_nothing_watches_no_longer_waits(web):
    for number in (1, 2):
        send(web, raw := mail.unfamiliar(number), "dora")
    web.wait_for_record("dora", raw)
    dora = web.signed_in("dora")
    for left in (1, 0):  # one before the page has ever looked, and one after
        files(web, "dora")[0].unlink()
        assert len(dora.listed("/review?verdict=unsure")) == left


def test_the_administrator_can_have_unsure_mail_left_in_a_users_inbox(web):
    assert "stays in the inbox" in web.site.run("settings", "--user", "Erin", "--unsure", "inbox").stdout
    raw = mail.message("Plim", "plom plum", "nobody@elsewhere.invalid")

    def stamp_for(*users):
        with MilterClient(("127.0.0.1", web.milter_port)) as milter:
            return str(
                milter.send(mail.unfamiliar(8).replace(b"\n", b"\r\n"), [f"{user}@example.test" for user in users])
            )

    wait_until(lambda: "folder=INBOX" in stamp_for("erin"))
    assert ("folder=INBOX" in stamp_for("zed", "erin"), "folder=INBOX" in stamp_for("zed")) == (True, False)
    assert b"folder=INBOX" in web.site.run("filter", "--user", "erin", input=raw).stdout_bytes

    def is_left_in_the_inbox():  # each worker follows the store by itself
        send(web, raw, "erin")
        return "Maildir" in folders(web, "erin")

    wait_until(is_left_in_the_inbox)
    send(web, mail.spam(3), "erin")
    assert ".Spam" in folders(web, "erin")


def test_trace_finds_mail_with_review_off_and_keeps_no_subject_or_text(any_site):
    raw = mail.message("Confidential", "classified", '"Müller, José" <Jose@mail.shop.example>', message_id="<a_1@x>")
    with serving(any_site.train(), review=False) as web:
        web.judge("ada", raw, mail.message(sender="mrjose@mail.shop.example"))
        web.judge("bob", mail.spam())
    assert "message_id=a_1@x" in web.daemon.log().replace('"', "")
    for options, count in (
        (("--from", "JOSE@mail.shop.example"), 1),
        (("--from", "José Müller <jose@mail.shop.example>"), 1),
        (("--from", "Muller, Jose"), 1),
        (("--from", "@shop.example"), 2),
        (("--from", "@hop.example"), 0),
        (("--from", "%"), 0),
        (("--message-id", " <a_1@x> "), 1),
        (("--user", "Ada@example.test", "--since", "1h"), 2),
        (("--since", "2999-01-01"), 0),
        (("--limit", "2"), 2),
    ):
        assert len(web.trace(*options)) == count, options
    assert "spam, reason=score" in any_site.run("trace", "--user", "bob").stdout
    assert "did you mean ada?" in any_site.run("trace", "--user", "adda").stderr
    kept = subprocess.check_output(["cat", "/dev/null", *filter(Path.is_file, any_site.home.glob("store.db*"))])
    assert b"onfidential" not in kept
    any_site.run("forget", "--user", "ada", input=raw)
    any_site.run("forget", "--user", "bob", "--all")
    assert [each["from"] for each in web.trace()] == ["mrjose@mail.shop.example"]


def test_two_daemons_on_postgresql_serve_one_page(tmp_path, postgresql_server):
    database, (port,) = postgresql_server.new_database(), free_ports(1)
    (tmp_path / "mail/ada").mkdir(parents=True)
    template = f"{tmp_path}/mail/{{local}}/Maildir"
    doors = f"[lmtp]\nlisten = '127.0.0.1:{port}'\ndeliver = 'maildir:{template}'\n[maildir]\nwatch = '{template}'"
    with (
        serving(Site(tmp_path / "a", db=database).train(), more=doors) as first,
        serving(Site(tmp_path / "b", db=database)) as second,
    ):
        first.ports, first.mail = {smtplib.LMTP: port}, tmp_path / "mail"
        send(first, raw := mail.unfamiliar(), "ada")
        second.keep("ada", mail.ham())
        wait_until(lambda: copies(first, raw, 1)[0]["is_watched"])
        here, there = first.signed_in("ada"), second.client()
        there.headers, there.user = dict(here.headers), "ada"
        assert len(here.listed()) == len(there.listed()) == 2
        assert len(there.listed("/review?q=ZORAN")) == len(there.listed("/review")) == 1
        for choice, folder in (("spam", ".Spam"), ("undo", ".Unsure"), ("redo", ".Spam")):
            there.answer(raw, choice)  # only the other daemon can reach the Maildir
            wait_until(lambda: folders(first, "ada") == [folder] and "being moved" not in there.read("/review"))  # noqa: B023
        admin = second.signed_in()
        assert "Marked as spam, by ada" in admin.read("/lessons?q=zoran")
        assert "ada 1 1 0 1 1" in admin.read("/users")
        assert {client.get(path).status for client in (here, admin) for path in ("/", "/settings", "/tokens")} == {200}
        assert here.why(raw).status == 200
        there.submit("/sign-out")
        assert here.get("/review").status == 401
    first.site.run("db", "check")
