"""What `doctor` must notice though no error is logged anywhere, and `doctor --send` without a mail server."""

import os
import shutil
import subprocess

import pytest

from nbfilterd.admin.places import SHIPPED
from nbfilterd.common.domain import Judgement, Label, Reason, Verdict
from nbfilterd.mail.probe import is_probe, probe
from nbfilterd.mail.stamp import stamp
from tests.admin.test_doctor import faults, milter, the_fault
from tests.support import mail
from tests.support.dovecot import PASSWORD, dovecot
from tests.support.servers import free_ports, require, wait_until


@pytest.fixture
def site(site):
    watch = f'[maildir]\nwatch = "{site.home}/mail/{{local}}"\n[users]\ndefault_domain = "example.test"\n'
    site.configure(milter() + watch)
    return site.train(count=10)


def store(site, folder, name, raw, age=0):
    for part in ("cur", "new", "tmp"):
        for each in ("", folder):
            (site.home / "mail/ada" / each / part).mkdir(parents=True, exist_ok=True)
    path = site.home / "mail/ada" / folder / ("cur" if ":" in name else "new") / name
    path.write_bytes(raw)
    os.utime(path, (path.stat().st_mtime - age,) * 2)


def judged_spam(number, observe=False):
    return stamp(mail.spam(number), Judgement(Verdict.SPAM, Reason.SCORE, 1, 1), observe)


def test_spam_that_stays_in_the_inbox_is_a_fault_but_a_rescue_or_a_trial_is_not(site):
    store(site, "", "observed", judged_spam(0, observe=True), age=900)
    store(site, "", "rescued:2,S", judged_spam(1), age=800)
    assert faults(site) == []
    store(site, "", "unfiled", judged_spam(2), age=700)
    assert "files nothing" in the_fault(site)
    store(site, ".Junk", "filed", judged_spam(3), age=600)
    store(site, "", "rescued unread", judged_spam(4), age=500)
    assert faults(site) == []
    for number in (5, 6):
        store(site, "", f"unfiled {number}", judged_spam(number))
    assert "the last 3 judged spam" in the_fault(site)


def test_no_mailbox_to_learn_from(site):
    (site.home / "mail/ada/storage").mkdir(parents=True)
    assert "no Maildir matches" in the_fault(site)
    store(site, "", "1", b"CRYPTED\x03\x07" + bytes(100))
    assert "encrypted" in the_fault(site)
    store(site, "", "2", mail.ham())
    assert faults(site) == []
    site.configure(site.config_path.read_text() + 'opted_out = ["ada"]\n')
    assert "opted out" in the_fault(site)


def test_a_user_with_much_spam_and_no_ham(site):
    store(site, "", "1", mail.ham())
    mail.write_folder(site.home / "spam", map(mail.spam, range(60)))
    site.run("train-from-folder", "--user", "ada", "--spam", site.home / "spam")
    assert "ada has 60 spam lessons and no ham" in the_fault(site)
    site.run("learn", "--ham", "--user", "ada", input=mail.ham())
    assert "note  training: ada has 60 spam lessons and 1 ham" in site.run("doctor").stdout


def test_a_user_who_only_reports_spam_is_no_fault_while_the_site_has_ham_for_them(site):
    store(site, "", "1", mail.ham())
    mail.write_folder(site.home / "spam", map(mail.spam, range(100, 160)))
    site.run("learn", "--spam", "--user", "ada", site.home / "spam")
    assert "note  training: ada has 60 spam lessons and no ham" in site.run("doctor").stdout
    sharing = site.config_path.read_text()
    site.configure(sharing + "share = false\n")
    assert "ada has 60 spam lessons and no ham" in the_fault(site)
    site.configure(sharing)
    mail.write_folder(site.home / "more", map(mail.spam, range(200, 260)))
    site.run("train-from-folder", "--spam", site.home / "more")
    assert "ada has 60 spam lessons and no ham" in the_fault(site)


def test_the_recipe_of_the_wrong_version_is_named_with_the_right_one(site, local_dovecot):
    store(site, "", "1", mail.ham())
    with local_dovecot("2.4", extra="!include_try conf.d/*.conf") as server:
        (server.home / "conf.d").mkdir()
        shutil.copy(SHIPPED / "config/dovecot/95-nbfilterd.conf", server.home / "conf.d")
        assert "config/dovecot/2.4/95-nbfilterd.conf" in the_fault(site)


def test_a_rule_that_is_missing_or_broken(site, local_dovecot):
    store(site, "", "1", mail.ham())
    rule = "protocol lmtp {; mail_plugins = sieve; }; plugin {; sieve_before = HOME/nbfilterd.sieve; }"
    with local_dovecot(extra=rule) as server:
        assert "there is no file" in the_fault(site)
        (server.home / "nbfilterd.sieve").write_text('if header :is "X-Nbfilterd" "spam" { fileinto "Junk"; }')
        assert "does not compile" in the_fault(site)


@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_send_asks_dovecot_where_mail_lies_that_only_it_can_read(site, local_dovecot, version):
    mdbox = {"2.3": "mail_location = mdbox:~/mdbox", "2.4": "mail_driver = mdbox; mail_path = ~/mdbox"}
    with local_dovecot(version, extra=mdbox) as server:
        door = f'listen = "127.0.0.1:{free_ports(1)[0]}"\ndeliver = "lmtp:127.0.0.1:{server.lmtp_port}"'
        site.configure(f'[users]\ndefault_domain = "example.test"\n[lmtp]\n{door}\n')
        with site.serving():
            found = site.run("doctor", "--send", "ada@example.test", expect=1).stdout
    assert "FAULT send: the test spam landed in INBOX, judged spam" in found
    assert "no mailbox can be learned from" in found


def test_send_looks_over_imap_into_a_mailbox_that_is_elsewhere(site):
    with dovecot() as server:
        door = f'listen = "unix:{site.home}/in"\ndeliver = "lmtp:127.0.0.1:{server.lmtp_port}"'
        login = f'host = "127.0.0.1"\nport = {server.imap_port}\ntls = "none"\npassword_command = "echo {PASSWORD}"'
        site.configure(f'[users]\ndefault_domain = "example.test"\n[lmtp]\n{door}\n')
        with site.serving():
            site.configure(f'{site.config_path.read_text()}[[imap]]\nname = "ada"\n{login}\n')
            assert "the test spam landed in INBOX" in site.run("doctor", "--send", "ada", expect=1).stdout


def test_send_teaches_nothing_even_when_its_messages_are_read_and_moved(site):
    store(site, ".Junk", "1:2,S", mail.spam())
    door = f'[lmtp]\nlisten = "unix:{site.home}/in"\ndeliver = "maildir:{site.home}/mail/{{local}}"\n'
    site.configure(site.config_path.read_text() + door)
    maildir = site.home / "mail/ada"
    with site.serving():
        wait_until(lambda: site.lessons("ada") == (1, 0))
        assert "the test spam landed in Junk" in site.run("doctor", "--send", "ada").stdout
        for path in list(maildir.glob("**/new/*")):
            path.rename(maildir / ("cur" if ".Junk" in path.parts else ".Junk/cur") / f"{path.name}:2,S")
        store(site, ".Junk", "2:2,S", mail.spam(1))
        wait_until(lambda: site.lessons("ada")[0] > 1)
    assert site.lessons("ada") == (2, 0)


@pytest.mark.parametrize("how", [b"", b"X-Nbfilterd-Lesson: moved\r\n"])
def test_nor_do_they_teach_when_dovecot_reports_their_moves(site, how):
    site.configure(f'[spamd]\nlisten = "unix:{site.home}/spamd"\n')
    tell = [require("spamc", "spamc"), "-F", "/dev/null", "-x", "-U", site.home / "spamd", "-u", "ada", "-L", "spam"]
    with site.serving():
        for raw in (probe(Label.HAM, "ada@example.test", "<1@example.test>"), mail.spam(50)):
            subprocess.run(tell, input=how + raw, check=True)
    assert site.lessons("ada") == (1, 0)


@pytest.mark.parametrize(
    ("address", "cause"),
    [("ada@elsewhere.test", "not in a domain of this site"), ("a>\r\nDATA", "not a mail address"), ("bob", "mailbox")],
)
def test_send_refuses_what_is_no_mailbox_here(site, address, cause):
    store(site, "", "1", mail.ham())
    door = f'[lmtp]\nlisten = "unix:{site.home}/in"\ndeliver = "maildir:{site.home}/mail/{{local}}"\n'
    site.configure(site.config_path.read_text() + door)
    assert cause in site.run("doctor", "--send", address, expect=1).stdout


def test_a_sender_cannot_pass_their_own_text_off_as_a_test():
    raw = probe(Label.SPAM, "ada@example.test", "<1@example.test>")
    assert is_probe(b"Received: by mx\n" + raw.replace(b"\r", b""))
    assert not is_probe(raw + b"Buy pills\r\n")
    assert not is_probe(raw.replace(b"Subject: ", b"Subject: Buy pills "))
