"""The real daemon: it keeps sorting through whatever happens to its links, its store and itself."""

import urllib.request
from contextlib import closing

import pytest

from tests.support.daemon import Site
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam
from tests.support.mailbox import Mailbox
from tests.support.postgresql import postgresql
from tests.support.servers import free_ports, wait_until


def is_sorted(box, raw):
    box.deliver(raw)
    return wait_until(lambda: box.where(raw) == ["Junk"])


def states(site):
    return site.stats()["accounts"]


def test_idle_brings_new_mail_and_moves_without_polling(box):
    box.site.configure(box.account(keys='password_file = "password"\ntls = "none"\npoll_seconds = 600'))
    with box.site.serving() as daemon:
        assert is_sorted(box, spam())
        box.move(spam(), "Junk", "INBOX")
        assert wait_until(lambda: box.learned(rescued=spam())) == {"rescued": "ham correction"}
        assert "left alone" in box.sort().stdout
        assert "door=imap" in daemon.log()
    assert states(box.site) == {box.user: "stopped"}


def test_it_polls_without_idle_and_outlives_cuts_stalls_and_outages(box):
    with ImapProxy(box.server.imap_port, ["IDLE"]) as proxy:
        box.configure(port=proxy.port)
        with box.site.serving() as daemon:
            assert is_sorted(box, spam(0))
            proxy.is_down = True
            proxy.cut()
            daemon.wait_for_log("state=unreachable")
            box.deliver(spam(1))
            proxy.is_down = False
            assert is_sorted(box, spam(2))
            daemon.wait_for_log("state=watching", times=2)
            proxy.stall()
            assert is_sorted(box, spam(3))
        assert (len(box.listing("Junk")), box.learned()) == (4, {})
        assert not proxy.sent("IDLE")
        assert proxy.most_connections <= 2


def test_after_sigkill_in_a_move_the_standby_takes_over_and_leaves_one_copy(box):
    with ImapProxy(box.server.imap_port, ["MOVE"]) as proxy:
        box.configure(port=proxy.port)
        with box.site.serving() as first, box.site.serving() as second:
            second.wait_for_log("state=standby")
            proxy.trap("UID COPY", executed=True, cut=False)
            box.deliver(spam())
            assert proxy.tripped.wait(30)
            first.kill()
            wait_until(lambda: box.where(spam()) == ["Junk"], seconds=20)  # well before the lease would end
    assert len(proxy.sent("UID COPY")) == 1
    assert box.learned() == {}


def test_failing_accounts_stop_no_other_and_a_wrong_password_is_tried_once_each_way(box):
    (box.site.home / "wrong").write_text("not-the-password")
    nowhere, web = free_ports(2)
    with closing(Mailbox(box.server, box.site)) as refused, closing(Mailbox(box.server, box.site)) as absent:
        with ImapProxy(box.server.imap_port) as proxy:
            wrong = refused.account(proxy.port, 'password_file = "wrong"\ntls = "none"')
            box.configure(f'[web]\nlisten = "127.0.0.1:{web}"\n{wrong}{absent.account(nowhere)}')
            with box.site.serving() as daemon:
                assert is_sorted(box, spam())
                expected = {box.user: "watching", refused.user: "login_refused", absent.user: "unreachable"}
                wait_until(lambda: states(box.site) == expected)
                with urllib.request.urlopen(f"http://127.0.0.1:{web}/metrics") as page:
                    assert b'nbfilterd_imap_accounts{state="login_refused"} 1.0' in page.read()
        assert len(proxy.sent("AUTHENTICATE")) == len(proxy.sent("LOGIN")) == 1
    assert daemon.log().count("refused the login") == daemon.log().count("Connection refused") == 1
    assert "not-the-password" not in daemon.log()


def test_corrections_made_while_postgresql_is_away_are_learned_when_it_returns(server, tmp_path):
    with postgresql() as database:
        site = Site(tmp_path / "shared", db=database.new_database()).train(count=12)
        with closing(Mailbox(server, site)) as box, ImapProxy(server.imap_port) as proxy:
            proxy.refused = "IDLE"  # offered and then refused, which must end in polling
            box.configure(port=proxy.port)
            box.deliver(ham())
            with site.serving() as daemon:
                daemon.wait_for_log("state=watching")
                box.deliver(spam())
                wait_until(lambda: box.where(spam()) != ["INBOX"])
                database.stop()
                box.move(ham(), "INBOX", "Junk")
                daemon.wait_for_log("state=failing")
                database.start()
                assert wait_until(lambda: box.learned(moved=ham())) == {"moved": "spam correction"}
                wait_until(lambda: states(site) == {box.user: "watching"})


@pytest.mark.parametrize("command", [["serve"], ["sort", "ada"]])
def test_a_missing_password_file_is_one_clear_line(site, command):
    site.configure('[[imap]]\nname = "ada"\nhost = "127.0.0.1"\nport = 1\npassword_file = "absent"')
    process = site.spawn(*command, stderr=-1, text=True)
    assert process.communicate(timeout=60)[1].endswith(f"account ada: {site.home}/absent: No such file or directory\n")
    assert process.returncode == 1
