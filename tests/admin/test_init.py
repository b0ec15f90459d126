"""`nbfilterd init`."""

import os
import pty
import pwd
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nbfilterd.admin import check_program
from nbfilterd.admin.places import SHIPPED, user_config
from nbfilterd.admin.plan import Account, SetupPlan
from nbfilterd.admin.servers import Servers
from nbfilterd.admin.steps import service, steps
from nbfilterd.admin.steps.apply import apply
from nbfilterd.admin.steps.step import Actor
from nbfilterd.admin.survey import Survey
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import load_config
from nbfilterd.config.load import SYSTEM_CONFIG
from tests.support import mail

MAILDIRS = "/srv/no-mail/{domain}/{local}/Maildir"
IMAP = ("--door", "imap", "--host", "imap.example.test", "--username", "Ada@example.test")


@pytest.fixture
def site(site):
    site.config_path.unlink()
    mail.write_folder(site.home / "spam", map(mail.spam, range(12)))
    mail.write_folder(site.home / "ham", map(mail.ham, range(12)))
    return site


def printed(plan):
    found = steps(plan.config(), plan.config_path, Survey(Servers()), needs_training=False)
    return [line for step in found for command in step.lines for line in command.splitlines()]


def converse(site, *dialogue):
    """Run init on a terminal, typing each answer once its question shows. Returns all that the terminal showed."""
    ours, theirs = pty.openpty()
    shown = ""
    with site.spawn("init", stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        try:
            for question, answer in (*dialogue, ("doctor", None)):
                start = len(shown)
                while question not in shown[start:]:
                    assert select.select([ours], [], [], 30)[0], shown
                    shown += os.read(ours, 4096).decode()
                if answer is not None:
                    os.write(ours, f"{answer}\n".encode())
            assert process.wait(30) == 0, shown
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    return shown


@pytest.mark.parametrize(
    ("options", "table", "recipe"),
    [
        ((), "lmtp", "postfix/lmtp.cf"),
        (("--door", "milter"), "milter", "postfix/milter.cf"),
        (("--door", "smtp"), "smtp", "postfix/smtp-master.cf"),
        (("--door", "spamd"), "spamd", "procmail/procmailrc"),
    ],
)
def test_it_turns_on_one_door_and_prints_its_recipe(site, options, table, recipe):
    output = site.run("init", *options).stdout
    config = load_config(site.config_path)
    assert [door for door in ("lmtp", "milter", "smtp", "spamd", "imap", "web") if getattr(config, door)] == [table]
    assert (SHIPPED / "config" / recipe).read_text() in output
    assert str(getattr(config, table).address.port) in output
    assert "train-from-folder" in output
    assert config.store.db == site.db


@pytest.mark.parametrize("door", ["lmtp", "smtp"])
def test_the_daemon_is_checked_before_mail_is_sent_to_it(site, door):
    output = site.run("init", "--door", door, "--dry-run").stdout
    assert output.index(" --ready") < output.index("postfix reload") < output.index(" --send")


def test_the_maildir_door_delivers_and_watches(site):
    site.run("init", "--door", "maildir", "--maildirs", MAILDIRS, "--domain", "example.test")
    config = load_config(site.config_path)
    assert (config.lmtp.deliver, config.maildir.watch) == (f"maildir:{MAILDIRS}", MAILDIRS)
    assert config.users.name("ada@example.test") == "ada"


def test_it_trains_the_shared_model(site):
    output = site.run("init", "--spam", site.home / "spam", "--ham", site.home / "ham").stdout
    assert site.lessons() == (12, 12)
    assert "train-from-folder" not in output


def test_a_site_that_shares_and_has_mail_needs_no_training_by_hand(site):
    maildirs = ("--maildirs", f"{site.home}/mail/{{local}}", "--dry-run")
    for number in range(12):
        for folder, raw in (("cur", mail.ham(number)), (".Junk/cur", mail.spam(number))):
            (site.home / "mail/ada" / folder).mkdir(parents=True, exist_ok=True)
            (site.home / "mail/ada" / folder / f"{number}:2,S").write_bytes(raw)
    assert "train-from-folder" not in site.run("init", *maildirs).stdout
    assert "train-from-folder" in site.run("init", *maildirs, "--no-share").stdout
    shutil.rmtree(site.home / "mail/ada/.Junk")
    assert "train-from-folder" in site.run("init", *maildirs).stdout


def test_it_overwrites_nothing(site):
    site.configure("# mine\n")
    assert "exists" in site.run("init", expect=1).stderr
    assert "virtual_transport" in site.run("init", "--dry-run", "--spam", site.home / "spam").stdout
    assert site.config_path.read_text() == "# mine\n"
    assert not list(site.home.glob("store*"))


def test_a_password_file_in_the_way_stays_and_no_config_is_left(tmp_path):
    (tmp_path / "ada.password").write_text("old\n")
    plan = SetupPlan(tmp_path / "config.toml", "imap", account=Account("example.test", "ada", None, None, None, "new"))
    with pytest.raises(NbfilterdError, match=r"ada\.password: File exists"):
        plan.write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("ada.password", "old\n")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--door", "imap"), "--host"),
        (("--door", "maildir"), "--maildirs"),
        (("--door", "milter", "--deliver", "smtp:localhost:25"), "--deliver"),
        (("--door", "lmtp", "--username", "ada"), "--door imap"),
        (("--deliver", "dovecot"), '"lmtp:"'),
        (("--maildirs", "/var/vmail/%d/%n"), "%d is not known"),
        (("--spam", "/no/such/folder"), "/no/such/folder"),
        ((*IMAP, "--tls", "none"), "only for loopback"),
    ],
)
def test_a_bad_answer_is_named_and_nothing_is_written(site, options, cause):
    result = site.run("init", *options, expect=None)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert not site.config_path.exists()


def test_answers_stay_text(site):
    login = 'DOMAIN\\a"d/é\n[web]'
    site.run("init", "--host", "imap.example.test", "--username", login)
    config = load_config(site.config_path)
    assert (config.imap[0].username, config.web) == (login, None)
    assert config.imap[0].password_file.parent == site.home


def test_without_a_terminal_it_never_waits_for_input(site):
    with site.spawn("init", *IMAP, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.wait(30) == 0
        assert f">{site.home}/ada.password" in process.stdout.read().decode()
    (site.home / "ada.password").write_text("saved")
    assert "ada.password" not in site.run("init", *IMAP, "--dry-run").stdout


def test_on_a_terminal_it_asks_and_offers_to_train(site):
    converse(
        site,
        ("Door [", "milter"),
        ("domain", "example.test"),
        ("Maildirs", ""),
        ("teach the shared model?", "n"),
        ("in the DNS?", "y"),
        ("of spam", "/no/such/folder"),
        ("no such file", site.home / "spam"),
        ("Another", ""),
        ("of good mail", site.home / "ham"),
        ("Another", ""),
    )
    config = load_config(site.config_path)
    assert config.milter
    assert (config.users.share, config.senders.verify) == (False, True)
    assert site.lessons() == (12, 12)


def test_a_typed_password_is_hidden_and_kept_private(site):
    shown = converse(site, ("Door [", "imap"), ("server", "example.test"), ("Login", "ada"), ("Password", "s3cret"))
    saved = load_config(site.config_path).imap[0].password_file
    assert (saved.read_text(), saved.stat().st_mode & 0o777) == ("s3cret\n", 0o600)
    assert "s3cret" not in shown + site.config_path.read_text()


def test_a_config_with_a_database_password_is_not_for_everybody(site):
    output = site.run("--db", "postgresql://filter:s3cret@localhost/mail", "init").stdout
    assert site.config_path.stat().st_mode & 0o777 == 0o640
    assert "s3cret" not in output


def test_the_system_config_names_the_services_store():
    assert '\ndb = "/var/lib/nbfilterd/store.db"\n' in SetupPlan(SYSTEM_CONFIG, "lmtp").text()


@pytest.mark.parametrize("is_system", [True, False])
def test_the_service_steps_are_shell_and_name_shipped_files(is_system):
    account = Account("example.test", "ada", None, None, None)
    plan = SetupPlan(SYSTEM_CONFIG if is_system else user_config(), "imap", maildirs=MAILDIRS, account=account)
    lines = printed(plan)
    subprocess.run(["sh", "-n"], input="\n".join(lines), text=True, check=True)
    sources = [word for line in lines for word in line.split() if word.startswith(f"{SHIPPED}/")]
    assert sources
    assert all(list(SHIPPED.glob(source.removeprefix(f"{SHIPPED}/"))) for source in sources)
    assert any("--user enable" in line for line in lines) != is_system


@pytest.fixture
def service_steps(tmp_path, monkeypatch):
    """Those of a first install without the package."""
    monkeypatch.setattr(service, "PACKAGED_UNITS", tmp_path)
    monkeypatch.setattr(service, "installed_unit", lambda name: None)
    monkeypatch.setattr(check_program, "_PACKAGE", Path("/opt/nbfilterd/lib/nbfilterd"))
    return lambda: list(service.system_service(SetupPlan(SYSTEM_CONFIG, "milter").config(), Survey(Servers())))


def test_a_python_that_the_sandbox_hides_is_named_before_anything_is_applied(service_steps, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "has_systemd", lambda: True)
    monkeypatch.setattr(sys, "executable", "/opt/python/bin/python3")
    assert [step.actor for step in service_steps()] == [Actor.APPLY]

    monkeypatch.setattr(service, "_SANDBOX", {"ProtectHome": "yes"})  # so that tmp_path can stand for /opt
    (tmp_path / "python").symlink_to("python3")
    (tmp_path / "python3").symlink_to("/home/ada/.pyenv/bin/python3")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(NbfilterdError, match=r"nothing was applied.* hides /home/ada/\.pyenv/bin/python3"):
        apply(service_steps()[:1], tmp_path / "config.toml", print)


@pytest.mark.parametrize(("found", "maker"), [("/bin/systemd-sysusers", "systemd-sysusers "), (None, "useradd ")])
def test_the_account_is_made_by_a_program_that_is_there(service_steps, monkeypatch, found, maker):
    monkeypatch.setattr(service, "find_program", lambda name: found)
    monkeypatch.setattr(service, "has_systemd", lambda: False)
    makers = [line for line in service_steps()[0].lines if "systemd-sysusers " in line or "useradd " in line]
    assert [maker in line for line in makers] == [True]


def test_the_maildir_drop_in_names_the_owner_and_the_folder(tmp_path):
    (tmp_path / "ada/cur").mkdir(parents=True)
    if os.geteuid() == 0:
        shutil.chown(tmp_path / "ada", "nobody")
    owner = pwd.getpwuid((tmp_path / "ada").stat().st_uid).pw_name
    lines = printed(SetupPlan(SYSTEM_CONFIG, "maildir", maildirs=f"{tmp_path}/{{local}}"))
    assert {f"User={owner}", f"ReadWritePaths={tmp_path}"} <= set(lines)
    homes = printed(SetupPlan(SYSTEM_CONFIG, "maildir", maildirs="/home/{local}/Maildir"))
    assert {"User=root", "ProtectHome=no"} <= set(homes)
