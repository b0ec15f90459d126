"""`init --apply`, `doctor --send` and `init --undo`, on a private Postfix and Dovecot."""

import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from nbfilterd.admin.steps.apply import apply, undo, undo_script
from nbfilterd.admin.steps.step import Step
from nbfilterd.common.domain import NbfilterdError
from tests.support import mail
from tests.support.postfix import postfix
from tests.support.servers import free_ports, wait_until

OWN_RULE = {  # a site's own Sieve script, which must go on running
    "2.3": "plugin {; sieve_before = HOME/own.sieve; }",
    "2.4": "sieve_script own {; type = before; path = HOME/own.sieve; }",
}


@pytest.fixture
def mail_server(site, local_dovecot, monkeypatch):
    """Postfix delivers to Dovecot. The filter has the config that `init` wrote, on ports of its own."""

    @contextmanager
    def start(version, door, main=""):
        with local_dovecot(version, extra=OWN_RULE) as imap, postfix(imap.lmtp_port, main=main) as mta:
            monkeypatch.setenv("NBFILTERD_POSTFIX", str(mta.home))
            rule = 'require "fileinto"; if header :is "Subject" "old" { fileinto "Trash"; }'
            (imap.home / "own.sieve").write_text(rule)
            imap.deliver("ada", mail.ham())
            site.config_path.unlink()
            site.run("init", "--door", door)
            text, (port, back) = site.config_path.read_text(), free_ports(2)
            text = re.sub(r'(?m)^listen = ".*"', f'listen = "127.0.0.1:{port}"', text)
            site.configure(text.replace(":10026", f":{back}"))
            site.train()
            yield SimpleNamespace(dovecot=imap, postfix=mta)

    return start


def settings(servers):
    commands = [["postconf", "-c", servers.postfix.home, option] for option in ("-n", "-M")]
    commands.append(["doveconf", "-c", servers.dovecot.home / "dovecot.conf", "-n"])
    return [subprocess.check_output(command, text=True) for command in commands]


def arrives(servers, raw, folder):
    before = len(servers.dovecot.messages("ada", folder))
    servers.postfix.send(raw, "ada")
    return wait_until(lambda: servers.dovecot.messages("ada", folder)[before:])[0]


@pytest.mark.parametrize(("version", "door"), [("2.3", "lmtp"), ("2.4", "milter"), ("2.3", "smtp")])
def test_it_applies_its_steps_and_takes_them_back(site, mail_server, version, door):
    with mail_server(version, door) as servers, site.serving():
        before = settings(servers)
        found = site.run("doctor", expect=1).stdout
        assert "FAULT postfix: it sends no mail" in found
        assert re.search(rf"FAULT dovecot: {version}\S+ files nothing", found)

        site.run("init", "--apply")
        found = site.run("doctor", "--send", "ada").stdout
        assert "the test spam landed in Junk" in found
        assert "the test ham landed in " in found
        assert b"X-Nbfilterd" in arrives(servers, mail.message("old"), "Trash")

        assert "reload" not in site.run("init", "--dry-run").stdout
        site.run("init", "--undo")
        assert settings(servers) == before
        assert not undo_script(site.config_path).exists()
        assert b"X-Nbfilterd" not in arrives(servers, mail.spam(1), "INBOX")


def test_the_way_back_releases_no_held_mail(site, mail_server):
    with mail_server("2.3", "smtp", main="header_checks = regexp:{ {/^Subject: held/ HOLD} }") as servers:
        queue = ["postqueue", "-c", servers.postfix.home, "-j"]
        with site.serving():
            site.run("init", "--apply")
            servers.postfix.send(mail.message("held"), "ada")
            held = wait_until(lambda: subprocess.check_output(queue, text=True))
            assert '"queue_name": "hold"' in held
            site.run("init", "--undo")
        assert subprocess.check_output(queue, text=True) == held


def test_nothing_is_left_changed_when_the_daemon_is_down_or_a_config_check_fails(site, mail_server, capfd):
    with mail_server("2.3", "lmtp") as servers:
        before = settings(servers)
        assert "taken back" in site.run("init", "--apply", expect=1).stderr
        assert "the daemon does not answer" in capfd.readouterr().out
        config = servers.dovecot.home / "dovecot.conf"
        good = config.read_text()
        config.write_text(good + "plugin {\n sieve_extensions = -mailbox\n}\n")  # which our rule needs
        with site.serving():
            assert "`sievec " in site.run("init", "--apply", expect=1).stderr
        config.write_text(good)
        assert settings(servers) == before
        assert not list(servers.dovecot.home.glob("*/*nbfilterd*"))


@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_a_site_with_mdbox_is_learned_from_through_a_master_user(site, local_dovecot, version):
    mdbox = {"2.3": "mail_location = mdbox:~/mdbox", "2.4": "mail_driver = mdbox; mail_path = ~/mdbox"}
    with local_dovecot(version, extra=mdbox) as server:
        with server.login("ada") as client:
            client.append("Junk", mail.spam())
        site.config_path.unlink()
        site.run("init", "--domain", "example.test")
        password = (site.home / "master.password").read_text().strip()
        site.configure(site.config_path.read_text().replace("7624", str(free_ports(1)[0])))
        assert "cannot list its users" in site.run("init", "--apply", expect=1).stderr
        (site.home / "users").write_text("ada\n")
        with site.train().serving():
            assert "FAULT imap_master" in site.run("doctor", expect=1).stdout
            assert password not in site.run("init", "--apply").stdout
            assert "imap_master: signed in" in site.run("doctor").stdout
        with site.serving():
            wait_until(lambda: site.lessons("ada") == (1, 0))


def test_a_milter_joins_those_that_are_there(site, mail_server):
    with mail_server("2.3", "milter", main="smtpd_milters = inet:localhost:11332"):
        output = site.run("init", "--dry-run").stdout
    assert "Present filter: rspamd" in output
    assert "smtpd_milters = inet:localhost:11332, { inet:127.0.0.1:" in output


def test_a_file_in_the_way_comes_back_and_a_failed_second_run_keeps_the_first(tmp_path):
    config, target = tmp_path / "config.toml", tmp_path / "it's here"
    target.write_text("the site's\n")

    def put(text):
        step = Step("Put")
        step.put_file(target, text)
        return step

    apply([put("$HOME `first`\n")], config, print)
    with pytest.raises(NbfilterdError, match="taken back"):
        apply([put("second\n"), Step("Fail", ["false"])], config, print)
    assert target.read_text() == "$HOME `first`\n"
    apply([put("third\n")], config, print)
    undo(config)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(target.name, "the site's\n")]
    with pytest.raises(NbfilterdError, match="nothing to take back"):
        undo(config)
