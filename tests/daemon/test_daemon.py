import mailbox
import os
import re
import shutil
import smtplib
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from nbfilterd.common.domain import SCORER_NAMES
from nbfilterd.config import Config
from nbfilterd.daemon.doors import doors_of
from nbfilterd.engine.upkeep.rebuild import is_outdated
from tests.support import mail
from tests.support.daemon import Site
from tests.support.postgresql import postgresql
from tests.support.servers import free_ports, wait_until
from tests.support.spamd import Door


def test_with_nothing_configured_it_sorts_lmtp_into_a_maildir_in_its_state_folder(site, tmp_path):
    (default,) = doors_of(Config()).values()
    assert (default.settings.listen, default.settings.deliver) == (
        "127.0.0.1:7624",
        f"maildir:{tmp_path}/state/nbfilterd/Maildir",
    )
    (port,) = free_ports(1)  # the default one may be in use
    site.configure(f'[lmtp]\nlisten = "127.0.0.1:{port}"\ndeliver = "{default.settings.deliver}"')
    with site.train().serving() as daemon, smtplib.LMTP("127.0.0.1", port) as client:
        for raw in (mail.spam(), mail.ham()):
            client.sendmail(
                "a@example.test", "me@example.test", b"Received: by mx (Postfix)\n\twith ESMTP id 4Xk1;\n" + raw
            )
    inbox = mailbox.Maildir(tmp_path / "state/nbfilterd/Maildir")
    assert (len(inbox), len(inbox.get_folder("Spam"))) == (1, 1)
    assert re.findall(r" verdict door=lmtp queue_id=4Xk1 user=me@example.test verdict=(\w+)", daemon.log()) == [
        "spam",
        "ham",
    ]
    assert site.stats()["verdicts"] == {"spam": 1, "ham": 1, "unsure": 0}


def test_a_running_daemon_follows_other_processes_lessons(any_site):
    door = Door(any_site, "[users]\nshare = false")
    with any_site.serving():
        assert door.ask(mail.spam()) == ("unsure", "untrained")
        any_site.train()
        door.wait_for("spam", mail.spam())
        any_site.run("learn", "--spam", "--user=ada", input=mail.unfamiliar())
        door.wait_for("spam", mail.unfamiliar())
        assert door.ask(mail.unfamiliar(), "bob")[0] != "spam"


def test_every_scorer_answers_as_the_command_does(site):
    door = Door(site.train())
    site.run("learn", "--ham", "--user=ada", input=mail.unfamiliar())
    with site.serving() as daemon:
        for times, scorer in enumerate(SCORER_NAMES, 1):
            door.configure(f'[scoring]\nscorer = "{scorer}"')
            daemon.reload()
            daemon.wait_for_log("reloaded", times)
            for raw in (mail.spam(), mail.unfamiliar(), b"\n"):
                assert door.ask(raw) == site.engine().classify(raw, "ada")[:2]


def test_sighup_reloads_and_a_bad_config_keeps_the_old(site):
    door = Door(site.train())
    with site.serving() as daemon, socket.create_server(("127.0.0.1", 0)) as taken:
        bad_configs = [
            "[nonsense]",
            f'[milter]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"',
            '[text]\nstemmer = "x"',
        ]
        for times, bad in enumerate(bad_configs, 1):
            door.configure(f"{bad}\n[scoring]\nmin_lessons = 500")
            daemon.reload()
            daemon.wait_for_log("reload-refused", times)
            assert door.ask(mail.spam()) == ("spam", "score")
        moved = Door(site, "[scoring]\nmin_lessons = 500")
        daemon.reload()
        daemon.wait_for_log("reloaded")
        assert moved.ask(mail.spam()) == ("unsure", "untrained")
        with pytest.raises(ConnectionRefusedError):
            door.ask(mail.spam())


def test_serve_rebuilds_the_model_when_text_options_change(site):
    door = Door(site.train(), '[text]\nstemmer = "porter"')
    with site.serving() as daemon:
        assert not is_outdated(site.engine())
        door.configure("")
        daemon.reload()
        daemon.wait_for_log("rebuilt", 2)
        assert not is_outdated(site.engine())
        assert door.ask(mail.spam())[0] == "spam"
    site.run("db", "check")


def test_it_tells_systemd_that_it_is_ready_alive_and_stopping(site, tmp_path):
    Door(site)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0nbfilterd-test-{os.getpid()}")
        systemd.settimeout(30)
        with site.serving({"NOTIFY_SOCKET": f"@nbfilterd-test-{os.getpid()}", "WATCHDOG_USEC": "1000000"}):
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        wait_until(lambda: systemd.recv(99) == b"STOPPING=1")


def test_with_a_corrupt_store_mail_passes_until_it_is_restored(site):
    door = Door(site.train())
    backup = site.run("db", "backup").stdout.strip()
    Path(site.db).write_bytes(b"rot" * 5000)
    with site.serving() as daemon:
        assert door.ask(mail.spam()) == ("unsure", "error")
        assert "not a database" in daemon.log()
        site.run("db", "restore", backup)
        door.wait_for("spam", mail.spam())


def test_loaded_models_go_on_scoring_while_the_store_is_locked_or_gone(site):
    door = Door(site.train(), "[daemon]\nworkers = 1")
    site.run("learn", "--spam", "--user=bob", input=mail.ham())
    backup = site.run("db", "backup").stdout.strip()
    with site.serving() as daemon:
        with closing(sqlite3.connect(site.db)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert door.ask(mail.spam()) == ("spam", "score")
        for suffix in ("", "-wal", "-shm"):
            Path(site.db + suffix).unlink(missing_ok=True)
        daemon.wait_for_log("store-away")
        # Only bob has a model of his own, which is not loaded.
        assert [door.ask(mail.spam(), user)[1] for user in ("ada", "eve", "bob")] == ["score", "score", "error"]
        site.run("learn", "--spam", input=mail.spam(), expect=75)
        assert not Path(site.db).exists()
        shutil.move(backup, site.db)
        door.wait_for("spam", mail.spam(), "bob")


def test_daemons_share_postgresql_and_outlive_its_absence(tmp_path):
    with postgresql() as server:
        url = server.new_database()
        doors = [Door(Site(tmp_path / name, db=url), "[users]\nshare = false") for name in ("one", "two")]
        with doors[0].site.train().serving() as first, doors[1].site.serving():
            doors[0].site.run("learn", "--spam", "--user=ada", input=mail.unfamiliar())
            for door in doors:
                door.wait_for("spam", mail.unfamiliar())

            frozen = server.process_ids()
            try:
                subprocess.run(["kill", "-STOP", *map(str, frozen)], check=False)
                assert [door.ask(mail.unfamiliar()) for door in doors] == [("spam", "reputation")] * 2
            finally:
                subprocess.run(["kill", "-CONT", *map(str, frozen)], check=False)

            server.stop()
            first.wait_for_log("store-away")
            assert [doors[0].ask(mail.spam(), user) for user in ("ada", "bob")] == [("spam", "score")] * 2
            doors[1].site.run("learn", "--ham", "--user=ada", input=mail.unfamiliar(), expect=75)
            server.start()
            doors[1].site.run("learn", "--ham", "--user=ada", input=mail.unfamiliar())
            wait_until(lambda: doors[0].ask(mail.unfamiliar())[0] != "spam")


def test_a_daemon_that_cannot_start_says_why_in_one_line(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.configure(f'[spamd]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"')
        daemon = site.spawn("serve", stderr=subprocess.PIPE, text=True)
        (line,) = daemon.communicate(timeout=60)[1].splitlines()
    assert (daemon.returncode, "in use" in line) == (1, True)
