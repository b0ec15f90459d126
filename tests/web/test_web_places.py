"""The page and `trace` tell where mail really is, and a click moves it: in front of a real Dovecot without MOVE."""

import socket
from contextlib import ExitStack, closing
from datetime import datetime

import pytest

from tests.support import mail
from tests.support.daemon import Site
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mailbox import Mailbox
from tests.support.servers import wait_until
from tests.support.web import message_id, serving

OLD = mail.ham(90).replace(b"<h-90@", b'<(odd"{5}%@')


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture(scope="module")
def box(tmp_path_factory, server):
    with closing(Mailbox(server, Site(tmp_path_factory.mktemp("places")).train())) as box:
        box.append("Archive", OLD, flags=[rb"\Seen"], date=datetime(2020, 1, 1))
        box.site.run("learn", "--ham", "--user", box.user, input=OLD)
        yield box


@pytest.fixture(scope="module")
def web(box):
    with ImapProxy(box.server.imap_port, ["MOVE"]) as proxy, serving(box.site, more=box.account(proxy.port)) as web:
        web.daemon.wait_for_log("state=watching")
        web.proxy = proxy
        yield web
        assert not proxy.sent("UID MOVE")


@pytest.fixture
def user(web, box):
    return web.signed_in(box.user)


def settle(web, box, raw, *folders):
    """Wait until the message lies there, and the record knows."""

    def is_known():
        copies = web.trace("--message-id", message_id(raw))
        lasts = [(each["moves"] or [each])[-1]["folder"] for each in copies if each["is_watched"]]
        return sorted(filter(None, lasts)) == list(folders) and len(lasts) == len(copies) > 0

    wait_until(is_known)
    wait_until(lambda: box.where(raw) == list(folders))


def test_a_click_moves_every_twin_and_undo_brings_them_back(web, box, user):
    box.deliver(raw := mail.spam(1), raw)
    settle(web, box, raw, "Junk", "Junk")
    assert "2 copies: 2 in Junk." in user.read("/review?verdict=spam")
    user.answer(raw, "ham")
    settle(web, box, raw, "INBOX", "INBOX")
    assert "2 in the inbox (moved from Junk)" in user.read("/review?verdict=spam")
    user.answer(raw, "undo")
    settle(web, box, raw, "Junk", "Junk")
    traced = [
        (it["folder"], [(move["folder"], move["by"]) for move in it["moves"]])
        for it in web.trace("--from", "@offers.example")
    ]
    assert traced == [("Junk", [("INBOX", "page"), ("Junk", "page")])] * 2
    assert box.site.stats(box.user)["corrections"] == {}


def test_undo_returns_old_mail_to_the_folder_that_it_came_from_and_redo_moves_it_again(box, user):
    for choice, folder in (("spam", "Junk"), ("undo", "Archive"), ("redo", "Junk"), ("undo", "Archive")):
        user.answer(OLD, choice)
        wait_until(lambda: box.where(OLD) == [folder])  # noqa: B023
    assert "Marked as not spam" in user.read("/lessons")


def test_undo_steps_back_through_a_change_of_mind(web, box, user):
    box.deliver(raw := mail.unfamiliar(1))
    settle(web, box, raw, "Unsure")
    steps = [("ham", "INBOX"), ("spam", "Junk"), ("undo", "INBOX"), ("undo", "Unsure")]
    for (choice, folder), mistake in zip(steps, ("ham", "spam", "ham", None), strict=True):
        user.answer(raw, choice)
        settle(web, box, raw, folder)
        assert box.site.stats(box.user)["corrections"] == ({f"{mistake}_judged_unsure": 1} if mistake else {})
    box.move(raw, "Unsure", "Trash")
    settle(web, box, raw, "Trash")
    assert "Nothing is waiting" in user.read("/review?verdict=unsure")


def test_mail_that_was_deleted_in_the_client_no_longer_waits(web, box, user):
    box.deliver(raw := mail.unfamiliar(2))
    settle(web, box, raw, "Unsure")
    assert len(user.listed("/review")) == 1
    box.flag(raw, "Unsure", add=[rb"\Deleted"])
    settle(web, box, raw)
    assert user.listed("/review?verdict=unsure") == []
    assert "No longer in Unsure" in user.read("/review?verdict=all")
    assert "could not be found" in user.answer(raw, "ham")
    user.answer(raw, "undo")


def test_a_users_own_move_is_traced_and_undoing_its_lesson_takes_it_back(web, box, user):
    box.deliver(raw := mail.ham(3))
    settle(web, box, raw, "INBOX")
    box.move(raw, "INBOX", "Junk")
    wait_until(lambda: web.trace("--message-id", message_id(raw))[0]["correction"])
    settle(web, box, raw, "Junk")
    assert "moved to Junk by the user" in box.site.run("trace", "--message-id", message_id(raw)).stdout
    user.answer(raw, "undo")
    settle(web, box, raw, "INBOX")


def test_unsure_mail_stays_in_the_inbox_of_a_user_who_wants_that(web, box, user):
    user.submit("/settings", unsure="inbox")
    box.deliver(raw := mail.message("Plim", "plom plum", "nobody@elsewhere.invalid"), spam := mail.spam(4))
    settle(web, box, spam, "Junk")
    settle(web, box, raw, "INBOX")
    assert user.listed("/review?verdict=unsure") == ["Plim"]
    user.submit("/settings", unsure="folder")


def test_undo_in_observe_mode_moves_nothing_into_spam(site, server):
    with closing(Mailbox(server, site.train())) as box:
        with serving(site, more=f"{box.account()}[scoring]\nobserve = true") as web:
            web.daemon.wait_for_log("state=watching")
            box.deliver(raw := mail.spam(7))
            settle(web, box, raw, "INBOX")
        with serving(site, more=box.account()) as web:
            user = web.signed_in(box.user)
            assert [user.answer(raw, choice) for choice in ("ham", "undo")][-1].startswith("Undone.")
            wait_until(lambda: "being moved" not in user.read("/review"))
        assert box.where(raw) == ["INBOX"]


def test_a_move_that_fails_says_so_holds_up_nobody_and_is_made_after_a_restart(site, server):
    with ExitStack() as stack:
        box, other = (stack.enter_context(closing(Mailbox(server, site))) for _ in range(2))
        hung = stack.enter_context(socket.create_server(("127.0.0.1", 0)))  # it accepts, and never greets
        site.train()
        raws = [mail.spam(number) for number in range(6)]
        for each in (box, other):
            each.append("Junk", *raws)
        with serving(site, more=box.account(hung.getsockname()[1]) + other.account()) as web:
            for each in (box, other):
                web.keep(each.user, *raws)
            user = web.signed_in(box.user)
            assert "Not moved yet" in user.answer(raws[:5], "ham")
            web.signed_in(other.user).answer(raws[0], "ham")
            wait_until(lambda: other.where(raws[0]) == ["INBOX"])
            hung.close()
            wait_until(lambda: "5 messages have not been moved yet" in user.read("/review"))
            assert "could not be moved yet" in site.run("stats").stdout
        with serving(site, more=box.account()) as web:
            wait_until(lambda: "moved yet" not in web.signed_in(box.user).read("/review"))
        assert [box.where(raw) for raw in raws] == [["INBOX"]] * 5 + [["Junk"]]
