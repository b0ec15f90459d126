"""`nbfilterd doctor`, against real servers and real permissions."""

import os
import re
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from nbfilterd.admin import doctor as checks
from nbfilterd.store.migrate import revisions
from tests.support import mail
from tests.support.daemon import Site
from tests.support.dovecot import PASSWORD, dovecot
from tests.support.servers import free_ports, temporary_home, wait_until


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture
def foreign_site():
    """Root's view of a trained site whose daemon runs as nobody."""
    if os.geteuid() != 0:
        pytest.skip("acts for another account, which needs root")
    with temporary_home("doctor-") as home:
        (home / "state").mkdir()
        shutil.chown(home / "state", "nobody", "nogroup")
        yield Site(home, milter(), home / "state/store.db").train(count=10)


def milter():
    return f'[milter]\nlisten = "127.0.0.1:{free_ports(1)[0]}"\n'


def faults(site):
    """Each fault with the line that says how to mend it, which it must have."""
    result = site.run("doctor", expect=None)
    found = re.findall(r"(?m)^FAULT .*\n +to mend it, \w.*", result.stdout)
    assert len(found) == result.stdout.count("FAULT"), result.output
    assert result.exit_code == bool(found), result.output
    return found


def the_fault(site):
    found = faults(site)
    assert len(found) == 1, found
    return found[0]


def account(site, server, secret='password_file = "ada.password"'):
    site.configure(f'[[imap]]\nname = "ada"\nhost = "127.0.0.1"\nport = {server.imap_port}\ntls = "none"\n{secret}\n')
    path = site.home / "ada.password"
    path.write_text(PASSWORD)
    path.chmod(0o600)
    return path


def test_an_untrained_shared_model_is_a_fault_until_it_is_trained(any_site):
    any_site.configure(milter() + "[users]\nshare = false\n")
    assert "train-from-folder" in the_fault(any_site)
    any_site.train("ada", count=10)
    assert "untrained" in the_fault(any_site)
    assert faults(any_site.train(count=10)) == []


def test_a_running_daemon_is_no_fault_but_another_program_on_its_port_is(site):
    site.configure(milter())
    with site.train(count=10).serving():
        assert "the daemon is listening" in site.run("doctor").stdout
    with socket.create_server(site.engine().config.milter.address):
        assert "is in use by" in the_fault(site)


def test_it_neither_makes_nor_migrates_nor_changes_a_store(site):
    site.configure(milter())
    faults(site)
    assert list(site.home.iterdir()) == [site.config_path]
    before = Path(site.train(count=10).db).read_bytes()
    assert faults(site) == []
    assert Path(site.db).read_bytes() == before
    for revision, cause in ((revisions()[0], "older format"), ("9999", "newer nbfilterd")):
        with closing(sqlite3.connect(site.db)) as connection, connection:
            connection.execute("UPDATE alembic_version SET version_num = ?", [revision])
        before = Path(site.db).read_bytes()
        assert cause in the_fault(site)
        assert Path(site.db).read_bytes() == before


def test_a_damaged_or_open_store(site):
    site.configure(milter())
    store = Path(site.train(count=10).db)
    store.chmod(0o644)
    assert "chmod go=" in the_fault(site)
    store.chmod(0o600)
    store.write_bytes(b"not a database" * 1000)
    assert "db restore" in the_fault(site)


def test_a_database_server_that_is_away_does_not_show_its_password(tmp_path):
    site = Site(tmp_path, db=f"postgresql://filter:s3cret@127.0.0.1:{free_ports(1)[0]}/mail")
    site.configure(f'{milter()}[store]\ndb = "{site.db}"\n')
    site.config_path.chmod(0o644)
    open_config, away = faults(site)
    assert "holds a secret" in open_config
    assert "server is running" in away
    assert "s3cret" not in open_config + away


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[scoring]\ncutof = 1", "cutof"),
        ('[text]\nstop_words_file = "absent"', "absent"),
        ("[text]\nfold_case = false", "db rebuild"),
        ('[lmtp]\nlisten = "unix:HOME/in"\ndeliver = "lmtp:unix:HOME/absent"', "next hop"),
        ('[lmtp]\nlisten = "unix:HOME/in"\ndeliver = "maildir:HOME/absent/{local}"', "no folder"),
        ('[maildir]\nwatch = "HOME/absent/{domain}/{local}"', "no folder"),
        ('[maildir]\nwatch = "HOME/{local}"', "default_domain"),
        ('[spamd]\nlisten = "unix:HOME/in"\nmode = "0666"', "teach anybody's model"),
        ('[spamd]\nlisten = "unix:HOME/in"\nowner = ":no-such-group"', "no-such-group"),
        ('[spamd]\nlisten = "unix:HOME/config.toml"', "not a socket"),
    ],
)
def test_a_fault_in_the_config(config, cause):
    with temporary_home("doctor-") as home:
        site = Site(home).train(count=10)
        site.configure(milter() + config.replace("HOME", str(home)))
        assert cause in the_fault(site)


def test_a_next_hop_must_speak_its_protocol(site, server):
    site.train(count=10)
    door = f'[lmtp]\nlisten = "127.0.0.1:{free_ports(1)[0]}"\ndeliver = '
    site.configure(f'{door}"lmtp:127.0.0.1:{server.lmtp_port}"')
    assert faults(site) == []
    site.configure(f'{door}"smtp:127.0.0.1:{server.lmtp_port}"')
    assert "EHLO" in the_fault(site)
    site.configure(f'{door}"lmtp:127.0.0.1:{server.imap_port}"')
    assert "not SMTP or LMTP" in the_fault(site)


def test_an_imap_account_and_its_secret(site, server):
    secret = account(site, server)
    assert faults(site) == []  # an account needs no shared model
    secret.chmod(0o644)
    assert "chmod" in the_fault(site)
    secret.chmod(0o600)
    secret.write_text("wrong-w0rd")
    assert "refused the login" in (refusal := the_fault(site))
    assert "wrong-w0rd" not in refusal
    secret.unlink()
    assert "no file" in the_fault(site)


def test_it_tells_of_a_login_that_failed_only_for_the_daemon(site, server):
    secret = account(site, server)
    secret.write_text("wrong-w0rd")
    with site.serving() as daemon:
        daemon.wait_for_log("refused")
        secret.write_text(PASSWORD)
        wait_until(lambda: "the daemon last reported" in site.run("doctor").stdout)


def test_a_credential_is_found_outside_the_service(site, server, monkeypatch):
    monkeypatch.setattr("nbfilterd.admin.check_accounts.SYSTEM_CONFIG", site.config_path)
    secret = account(site, server, 'password_credential = "imap_ada"')
    assert "cannot find the credential" in the_fault(site)
    (site.home / "credentials").mkdir()
    secret.rename(site.home / "credentials/ada")
    assert faults(site) == []


def test_roots_commands_leave_only_files_that_the_service_can_write(foreign_site):
    site = foreign_site
    site.run("learn", "--spam", "--user", "ada", input=mail.spam(50))
    site.run("db", "rebuild")
    site.run("db", "restore", site.run("db", "backup").stdout.strip())
    assert {path.owner() for path in (site.home / "state").rglob("*")} == {"nobody"}
    assert faults(site) == []
    shutil.chown(site.db, "root")
    assert "chown -R nobody" in the_fault(site)


def test_access_is_judged_for_the_daemons_account_not_for_root(foreign_site, server):
    site = foreign_site
    account(site, server)
    assert "nobody cannot read" in the_fault(site)
    (site.home / "mail/ada/cur").mkdir(parents=True)
    (site.home / "mail/ada/new").mkdir()
    (site.home / "mail").chmod(0o700)
    site.configure(f'[maildir]\nwatch = "{site.home}/mail/{{local}}"')
    assert f"cannot enter {site.home}/mail" in the_fault(site)
    site.configure(f'[milter]\nlisten = "unix:{site.home}/milter.sock"\nowner = ":root"')
    folder, group = faults(site)
    assert "nobody cannot write" in folder
    assert "SupplementaryGroups=root" in group
    assert os.geteuid() == 0


def test_the_installed_unit_decides_the_account_the_sandbox_and_the_store(foreign_site, monkeypatch):
    site = foreign_site
    unit = {"User": "nobody", "ActiveState": "active", "Result": "success", "ProtectSystem": "strict"}
    units = {"nbfilterd.service": unit}
    monkeypatch.setattr(checks, "SYSTEM_CONFIG", site.config_path)
    monkeypatch.setattr(checks, "installed_unit", units.get)
    assert f"ReadWritePaths={site.home}/state" in the_fault(site)
    unit["ReadWritePaths"] = f"-{site.home}/state"
    assert faults(site) == []
    with monkeypatch.context() as another_user:
        another_user.setattr(os, "geteuid", lambda: 1)
        assert "run doctor as root" in the_fault(site)
    units["nbfilterd-backup.service"] = unit | {"User": "root"}
    assert "does not run as nobody" in the_fault(site)
    units["nbfilterd-backup.service"] = unit | {"Result": "exit-code"}
    assert "last backup failed" in the_fault(site)
    del units["nbfilterd-backup.service"]
    unit |= {"ActiveState": "activating", "SubState": "auto-restart"}
    assert "journalctl" in the_fault(site)
    with monkeypatch.context() as from_pyenv:
        from_pyenv.setitem(unit, "ProtectHome", "yes")
        from_pyenv.setattr(sys, "executable", "/home/ada/.pyenv/bin/python3")
        assert any("hides /home/ada/.pyenv/bin/python3" in fault for fault in faults(site))
    site.env["NBFILTERD_DB"] = None
    assert any("names no store" in fault for fault in faults(site))
