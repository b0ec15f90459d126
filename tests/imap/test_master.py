"""One table watches all the users of a Dovecot that keeps mdbox, set up by the shipped recipe."""

import smtplib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from nbfilterd.common.domain import NbfilterdError, Role
from nbfilterd.config import load_config
from nbfilterd.doors import imap
from nbfilterd.doors.imap.master import schedule, users
from nbfilterd.doors.imap.master.mailbox import MAX_GLANCES, WatchedMailbox
from nbfilterd.doors.imap.master.schedule import Schedule
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam
from tests.support.mailbox import Mailbox
from tests.support.moving import refile
from tests.support.servers import free_ports, wait_until

RECIPES = Path(__file__).parents[2] / "config/dovecot"
MDBOX = {
    "2.3": "mail_location = mdbox:~/mdbox; userdb {; driver = passwd-file; args = HOME/users; }",
    "2.4": "mail_driver = mdbox; mail_path = ~/mdbox; userdb passwd-file {; passwd_file_path = HOME/users; }",
}


@pytest.fixture(scope="module", params=MDBOX)
def server(request):
    recipe = (RECIPES / request.param.replace("2.3", "") / "97-nbfilterd-master.conf").read_text()
    recipe = recipe.replace("/etc/dovecot", "HOME").replace("    user = nbfilterd\n", "")
    with dovecot(version=request.param, extra=f"{MDBOX[request.param]}\n{recipe}") as running:
        (running.home / "nbfilterd-master").write_text("nbfilterd:{PLAIN}master-secret::::::allow_nets=127.0.0.1\n")
        (running.home / "users").touch()
        yield running


@pytest.fixture
def boxes(server, trained):
    with ExitStack() as stack:
        made = [stack.enter_context(closing(Mailbox(server, trained))) for _ in range(5)]
        (trained.home / "master").write_text("master-secret\n")
        (trained.home / "users").write_text("".join(f"{box.user}\n" for box in made))
        yield made


def table(port, keys='users_file = "users"\nrescan_seconds = 0.2'):
    return f'[imap_master]\nhost = "127.0.0.1"\nport = {port}\ntls = "none"\npassword_file = "master"\n{keys}\n'


def test_all_users_teach_over_few_connections_and_nothing_is_sorted(server, trained, boxes):
    ada, bob, cy, _, absent = boxes
    ada.append("Junk", spam(0))
    ada.append("INBOX", ham(0), flags=[r"\Seen"])
    bob.deliver(ham(1))
    cy.deliver(ham(2))
    absent.append("Junk", spam(2))
    with ImapProxy(server.imap_port) as proxy:
        keys = 'users_file = "users"\nrescan_seconds = 0.2\nconnections = 2'
        trained.configure(f'[users]\nopted_out = ["{absent.user}"]\n{table(proxy.port, keys)}')
        with trained.serving():
            wait_until(lambda: len(proxy.sent("LOGOUT")) > 12)
            assert ada.learned(junk=spam(0), read=ham(0)) == {"junk": "spam inferred", "read": "ham inferred"}
            cy.deliver(spam(1))
            bob.move(ham(1), "INBOX", "Junk")
            assert wait_until(lambda: bob.learned(moved=ham(1))) == {"moved": "spam correction"}
            cy.flag(ham(2), "INBOX", add=[r"\Seen"])
            assert wait_until(lambda: cy.learned(read=ham(2))) == {"read": "ham inferred"}
            assert trained.stats()["accounts"] == {"master/127.0.0.1": "watching"}
        assert not proxy.sent("SELECT|CREATE|UID (MOVE|COPY|STORE)")
        assert proxy.most_connections <= 3  # it may see a login before it has seen the last one's end
    assert (cy.where(spam(1)), absent.learned()) == (["INBOX"], {})


def test_a_delivery_brings_the_next_look_forward(server, trained, boxes):
    ada, (port,) = boxes[0], free_ports(1)
    keys = 'users_file = "users"\nrescan_seconds = 3600'
    door = f'[lmtp]\nlisten = "127.0.0.1:{port}"\ndeliver = "lmtp:127.0.0.1:{server.lmtp_port}"'
    with ImapProxy(server.imap_port) as proxy:
        trained.configure(f"{door}\n{table(proxy.port, keys)}")
        with trained.serving(), smtplib.LMTP("127.0.0.1", port, local_hostname="client.test") as lmtp:
            wait_until(lambda: len(proxy.sent("LOGOUT")) == 2 * len(boxes))  # with no spam, each was put off once
            lmtp.sendmail("sender@example.test", ada.user, ham().decode())
            wait_until(lambda: len(proxy.sent("LOGOUT")) > 2 * len(boxes))
            ada.move(ham(), "INBOX", "Junk")
            assert wait_until(lambda: ada.learned(moved=ham())) == {"moved": "spam correction"}


def watched_mailbox(box, port):
    box.site.configure(table(port))
    engine = box.site.engine()
    return WatchedMailbox(engine.config.imap_master.account(box.user), engine, lambda: None, lambda: False)


def test_an_unchanged_mailbox_is_only_glanced_at_and_any_change_is_seen_at_the_next_look(server, boxes):
    ada = boxes[0]
    ada.deliver(ham(1), ham(2))
    with ImapProxy(server.imap_port) as proxy:
        mailbox = watched_mailbox(ada, proxy.port)

        def opens_a_folder():
            before = len(proxy.sent("EXAMINE"))
            mailbox.look(may_put_off=False)
            return len(proxy.sent("EXAMINE")) > before

        for change in (
            lambda: ada.flag(ham(1), "INBOX", add=["$Junk"]),
            lambda: ada.append("Spam", spam()),
            lambda: ada.move(ham(2), "INBOX", "Junk"),
        ):
            assert any(not opens_a_folder() for _ in range(4))
            before = ada.lesson_count()
            change()
            mailbox.look(may_put_off=False)
            assert ada.lesson_count() == before + 1
        assert [opens_a_folder() for _ in range(2 * MAX_GLANCES + 2)].count(True) in (2, 3)


def test_a_message_that_the_server_hangs_up_on_stops_no_lesson_and_is_left_in_peace(server, boxes):
    ada = boxes[0]
    ada.deliver(ham())
    with ImapProxy(server.imap_port) as proxy:
        mailbox = watched_mailbox(ada, proxy.port)
        mailbox.look(may_put_off=False)
        proxy.refused, proxy.refusal = r"UID FETCH (\d+,)*2\b.*BODY", "* BYE FETCH failed: Internal error occurred."
        ada.deliver(ham(1))
        ada.move(ham(), "INBOX", "Junk")
        assert mailbox.look(may_put_off=False)
        assert ada.learned(moved=ham()) == {"moved": "spam correction"}
        assert not all(mailbox.look(may_put_off=False) for _ in range(3))


def test_a_users_mail_is_moved_on_request(server, trained, boxes):
    ada = boxes[0]
    ada.deliver(spam())
    trained.configure(table(server.imap_port))
    engine = trained.engine()
    assert not refile(engine, ada.user, spam(), Role.SPAM)
    assert ada.where(spam()) == ["Junk"]
    assert "stranger" not in imap.accounts_by_user(engine.config)


def test_dovecot_lists_its_users(server, trained, boxes):
    trained.configure(table(server.imap_port, f'users_socket = "{server.home}/run/nbfilterd-userdb"'))
    config = load_config(trained.config_path)
    with pytest.raises(NbfilterdError, match="lists no user; if Dovecot's userdb is static"):
        imap.check_master(config.imap_master, config.folders)
    (server.home / "users").write_text("".join(f"{box.user}:::::::\n" for box in boxes))
    server.restart()
    assert imap.check_master(config.imap_master, config.folders) == 5


def test_a_wrong_master_password_is_not_tried_for_every_user(server, trained, boxes):
    (trained.home / "master").write_text("not-the-password")
    (trained.home / "users").write_text("".join(f"user-{number}\n" for number in range(100)))
    with ImapProxy(server.imap_port) as proxy:
        trained.configure(table(proxy.port))
        with trained.serving() as daemon:
            daemon.wait_for_log("state=login_refused")
        assert len(proxy.sent("AUTHENTICATE|LOGIN")) < 8
    assert "not-the-password" not in daemon.log()


def test_each_mailbox_is_watched_once(site):
    (site.home / "users").write_bytes(
        b"\xef\xbb\xbf# staff\r\n ada \r\n\r\nAda@example.org:{PLAIN}x::\r\nsales\r\nbob\r\ncy"
    )
    site.configure(
        '[users]\ndefault_domain = "example.org"\naliases = { sales = "ada" }\nopted_out = ["cy"]\n'
        f'[[imap]]\nname = "bob"\nhost = "127.0.0.1"\npassword_file = "password"\n{table(1)}'
    )
    config = load_config(site.config_path)
    assert users.watched(config, config.imap_master) == {"Ada@example.org": "ada", "sales": "ada"}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('users_file = "users"', "users, line 2: give one login"),
        ('users_socket = "absent"', "cannot list the users at .*absent: No such file"),
        ('[maildir]\nwatch = "/var/vmail/{local}"', "keep one"),
    ],
)
def test_a_bad_setting_is_named(site, keys, cause):
    (site.home / "users").write_text("ada\nbob, cy\n")
    site.configure(table(1, keys))
    with pytest.raises(NbfilterdError, match=cause):
        users.list_logins(load_config(site.config_path).imap_master)


def run(plan, start, end, outcome=lambda login: False):
    """The times of each login's looks, which take no time."""
    looks = {}
    for now in (tenth / 10 for tenth in range(start * 10, end * 10)):
        while login := plan.begin(now):
            looks.setdefault(login, []).append(now)
            plan.end(login, now, outcome(login))
    return looks


def test_a_user_who_got_mail_goes_first_at_a_site_too_large_to_keep_up_with():
    plan = Schedule(4, 10)
    plan.set_logins([f"u{number}" for number in range(200)])
    run(plan, 0, 60)
    plan.note_activity("u7", 60)
    looks = run(plan, 60, 120)
    assert looks["u7"][0] < 70  # the others wait 40 s
    assert len(looks) == 200
    assert sum(map(len, looks.values())) <= 60 * schedule.LOOKS_PER_SECOND


def test_day_one_leaves_connections_for_moves():
    plan = Schedule(4, 60)
    plan.set_logins("abcdef")
    plan.end(known := plan.begin(0), 0, False)
    assert [bool(plan.begin(1)) for _ in range(3)] == [True, True, False]
    plan.note_activity(known, 2)
    assert plan.begin(3) == known


def test_a_first_look_that_is_put_off_comes_after_the_others():
    plan = Schedule(1, 60)
    plan.set_logins("abc")
    plan.put_off(first := plan.begin(0))
    assert list(run(plan, 0, 1))[-1] == first


def test_broken_mailboxes_hold_up_no_other_and_an_outage_is_caught_up_with():
    plan = Schedule(4, 60)
    plan.set_logins("abcdefg")
    looks = run(plan, 0, 1200, lambda login: None if login < "f" else False)
    assert len(looks["g"]) >= 18
    assert len(looks["a"]) <= 10
    plan.set_logins("fg")
    assert sum(map(len, run(plan, 1200, 3000, lambda login: None).values())) < 20
    assert plan.is_outage
    assert all(len(times) >= 5 for times in run(plan, 3000, 3600).values())
    assert not plan.is_outage
