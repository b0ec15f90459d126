"""What `init` finds out from postconf and doveconf."""

import os
import re
import subprocess

import pytest

from nbfilterd.admin.servers import Servers, doveconf
from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.servers.postfix import Postfix
from nbfilterd.admin.steps.postfix import switch_over
from nbfilterd.admin.survey import Survey
from nbfilterd.config import load_config
from nbfilterd.config.address import HostPort
from nbfilterd.config.doors import Lmtp
from tests.support import mail
from tests.support.servers import require, temporary_home


@pytest.fixture
def postfix_config(tmp_path):
    require("postconf", "postfix")

    def write(main, master=""):
        (tmp_path / "main.cf").write_text(f"myhostname = mx.example.test\n{main.replace('HOME', str(tmp_path))}\n")
        (tmp_path / "master.cf").write_text(f"smtp inet n - y - - smtpd\n{master}\n")
        for name in ("main.cf", "master.cf"):
            os.utime(tmp_path / name, (0, 0))  # Postfix waits for a new file to settle
        return Postfix.read(tmp_path)

    return write


@pytest.mark.parametrize(
    ("main", "master", "door", "keys", "deliver"),
    [
        ("", "", "lmtp", ["mailbox_transport"], None),
        ("virtual_mailbox_domains = a.test", "", "lmtp", ["virtual_transport"], None),
        ("mailbox_transport = lmtp:inet:imap.test", "", "lmtp", ["mailbox_transport"], "lmtp:imap.test:24"),
        (
            "virtual_transport = lmtp:[::1]:2424\nlocal_transport = $virtual_transport",
            "",
            "lmtp",
            ["virtual_transport", "local_transport"],
            "lmtp:[::1]:2424",
        ),
        ("virtual_transport = lmtp:inet:[127.0.0.1]:7624", "", "lmtp", ["virtual_transport"], None),
        ("mailbox_command = procmail -a x", "", "milter", ["mailbox_transport"], None),
        (
            "virtual_mailbox_domains = a.test\nvirtual_transport = dovecot",
            "dovecot unix - n n - - pipe\n  user=vmail argv=/usr/lib/dovecot/dovecot-lda -d ${recipient}",
            "milter",
            ["virtual_transport"],
            None,
        ),
    ],
)
def test_the_door_follows_from_how_postfix_delivers(postfix_config, main, master, door, keys, deliver):
    postfix = postfix_config(main, master)
    survey = Survey(Servers(postfix))
    assert (survey.door, postfix.delivery_keys, survey.deliver) == (door, keys, deliver)


def test_mail_for_root_is_not_sent_to_a_dovecot_that_would_refuse_it(postfix_config):
    postfix = postfix_config("")
    dovecot = Dovecot("2.4.1", config=doveconf.parse("first_valid_uid = 500\nuserdb passwd {\n}"))
    change = switch_over(Servers(postfix, dovecot), "lmtp", Lmtp(deliver="lmtp:unix:/run/dovecot/lmtp")).lines[0]
    subprocess.run(change, shell=True, check=True)
    changed = Postfix.read(postfix.named_folder)

    def transport(user):
        command = ["postmap", "-c", postfix.named_folder, "-q", user, changed["mailbox_transport_maps"]]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    assert (transport("root"), transport("rooted")) == ("", "lmtp:inet:[127.0.0.1]:7624")
    assert changed.sends_to(HostPort("127.0.0.1", 7624))


def test_the_domains_and_the_present_filter(postfix_config, tmp_path):
    (tmp_path / "domains").write_text("# ours\nother.test OK\r\nExample.test OK\n")
    postfix = postfix_config(
        "virtual_mailbox_domains = hash:HOME/domains, mysql:/domains.cf\nsmtpd_milters = inet:localhost:11332"
    )
    assert (postfix.domains, postfix.filters) == (["example.test", "other.test"], ["rspamd"])
    postfix = postfix_config("mydestination = $myhostname, localhost.$mydomain, localhost, $mydomain")
    assert (postfix.domains, postfix.filters) == (["example.test", "mx.example.test"], [])


@pytest.mark.parametrize(
    ("version", "settings", "maildirs"),
    [
        ("2.3.19", "mail_location = maildir:/srv/%Ld/%n:LAYOUT=fs", "/srv/{domain}/{local}"),
        ("2.3.19", "mail_location = maildir:~/mail\nmail_home = /srv/%u", "/srv/{local}@{domain}/mail"),
        ("2.3.19", "mail_location = maildir:%h/Maildir\nuserdb {\ndriver = passwd\n}", "/home/{local}/Maildir"),
        ("2.3.19", "mail_location = maildir:/srv/%2Mn/%n", None),
        ("2.3.19", "mail_location = maildir:/srv/%n:INBOX=/srv/%n/.INBOX", "/srv/{local}"),
        ("2.3.19", "mail_location = maildir:/srv/%n:INBOX=/var/mail/%n", None),
        ("2.3.19", "mail_location = maildir:/srv/%n:LAYOUT=fs:DIRNAME=mail", None),
        ("2.3.19", "mail_location = maildir:/srv/%n\nplugin {\nzlib_save = lz4\n}", None),
        ("2.3.19", "mail_location = maildir:/srv/%n\nprotocol lmtp {\nplugin {\nzlib_save = lz4\n}\n}", None),
        ("2.3.19", "userdb {\ndriver = static\nargs = mail=maildir:/srv/%n:DIRNAME=mail\n}", None),
        ("2.4.1", "mail_driver = maildir\nmail_path = /srv/%{user}\nmail_compress_write_method = lz4", None),
        ("2.4.1", "mail_driver = maildir\nmail_path = /srv/%{user}\nmaildir {\nmailbox_directory_name = m\n}", None),
        ("2.4.1", "mail_driver = maildir\nmail_path = /srv/%{user}\nmailbox_list_layout = index", None),
        ("2.3.19", "mail_location = mdbox:/srv/%d/%n", None),
        ("2.3.19", "mail_location = maildir:/srv/%d/%n\nmail_plugins = zlib mail_crypt", None),
        (
            "2.4.1",
            "mail_driver = maildir\nmail_path = %{home}/Maildir\nmail_home = /srv/%{user | domain}/%{user|username}",
            "/srv/{domain}/{local}/Maildir",
        ),
        ("2.4.1", "mail_driver = maildir\nmail_path = /srv/%{user}\nmail_plugins {\nmail_crypt = yes\n}", None),
    ],
)
def test_the_maildirs_in_the_words_of_each_version(version, settings, maildirs):
    survey = Survey(Servers(dovecot=Dovecot(version, config=doveconf.parse(settings))))
    survey.users = []  # as when its user database cannot list them
    assert survey.maildirs == maildirs
    assert survey.needs_imap == (maildirs is None and "%2Mn" not in settings)


def test_a_path_that_only_the_user_database_knows(site, local_dovecot):
    with temporary_home("users-") as folder:
        (folder / "users").write_text(f"ada@example.test::1:1::{folder}/example.test/ada::\n")
        with local_dovecot(extra=f"userdb {{; driver = passwd-file; args = {folder}/users; }}") as server:
            config = server.home / "dovecot.conf"
            config.write_text(
                re.sub(r"userdb \{\s*driver = static[^}]*\}|auth_username_format.*", "", config.read_text())
            )
            server.restart()
            site.config_path.unlink()
            site.run("init")
    config = load_config(site.config_path)
    assert config.maildir.watch == f"{folder}/{{domain}}/{{local}}/Maildir"
    assert config.users.default_domain == "example.test"


@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_it_asks_dovecot_and_picks_the_recipe_of_its_version(site, local_dovecot, version):
    site.config_path.unlink()
    with local_dovecot(version, prefix="Mail/", separator="/", mailboxes={"Unwanted": r"\Junk"}) as server:
        server.deliver("ada", mail.ham())
        output = site.run("init").stdout
    config = load_config(site.config_path)
    assert config.maildir.watch == f"{server.home}/mail/{{local}}/Maildir"
    assert config.lmtp.deliver == f"lmtp:unix:{server.home}/run/lmtp"
    assert config.folders.spam == "Unwanted"
    assert "owned by nobody" in output
    assert 'set "prefix" "Mail/";' in output
    assert ("sieve_script nbfilterd {" in output, "plugin {" in output) == (version == "2.4", version == "2.3")


def test_a_config_that_is_named_must_exist(site):
    assert "/no/such: no such file" in site.run("init", "--dry-run", "--dovecot", "/no/such", expect=1).stderr
