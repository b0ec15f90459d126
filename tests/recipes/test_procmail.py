"""The procmail recipe, with real procmail and spamc."""

import re
import shlex
import subprocess

import pytest

from nbfilterd.mailbox.maildir.names import directory_name
from tests.support import mail
from tests.support.doors import door
from tests.support.recipes import FORGED, RECIPES, recipe, stamps
from tests.support.servers import free_ports, require


def procmail(home, raw, port, rules="", folders=()):
    """The Maildir++ directory that the message reached, and the copy there."""
    require("spamc", "spamc")
    ours = recipe("procmail/procmailrc", spamd=port).replace("spamc -d", "spamc -F /dev/null --connect-retries=1 -d")
    (home / "procmailrc").write_text(ours + rules)
    for folder in ("", *folders):
        (home / "Maildir" / folder).mkdir()
    command = [require("procmail", "procmail"), "-m", f"HOME={home}", home / "procmailrc"]
    subprocess.run(command, input=raw, check=True, timeout=30)
    (path,) = home.glob("Maildir/**/new/*")
    return path.parent.parent.name, path.read_bytes()


def directory(home, verdict, rules="", existing=(), **tables):
    with door("spamd", **tables) as spamd:
        return procmail(home, mail.message(verdict), spamd.address.port, rules, existing)[0]


@pytest.mark.parametrize(
    ("verdict", "expected", "ours"),
    [
        ("spam", ".Spam", [b"spam", b"YES"]),
        ("unsure", ".Unsure", [b"unsure"]),
        ("ham", "Maildir", [b"ham"]),
        ("untrained", "Maildir", [b"unsure"]),
        ("error", "Maildir", [b"unsure"]),
    ],
)
def test_it_files_by_verdict(tmp_path, verdict, expected, ours):
    with door("spamd") as spamd:
        found, copy = procmail(tmp_path, mail.message(verdict, headers=FORGED), spamd.address.port)
    assert (found, stamps(copy)) == (expected, ours)


@pytest.mark.parametrize("verdict", ["spam", "unsure"])
def test_it_moves_no_mail_in_observe_mode(tmp_path, verdict):
    assert directory(tmp_path, verdict, scoring={"observe": True}) == "Maildir"


@pytest.mark.parametrize(
    ("verdict", "target", "expected"),
    [("spam", ".Lists/", ".Spam"), ("unsure", ".Lists/", ".Lists"), ("unsure", "$MAILDIR/", "Maildir")],
)
def test_only_spam_is_filed_ahead_of_the_users_rules(tmp_path, verdict, target, expected):
    assert directory(tmp_path, verdict, f":0\n* ^From:.*someone\n{target}\n") == expected


@pytest.mark.parametrize("name", [".Junk", ".Junk E-mail", directory_name("Спам")])
def test_no_second_spam_folder_is_made(tmp_path, name):
    assert directory(tmp_path, "spam", existing=[name]) == name


@pytest.mark.parametrize(
    ("verdict", "name"),
    [("unsure", "INBOX"), ("spam", "INBOX"), ("spam", "Held mail"), ("unsure", "Tri/À voir"), ("ham", "R&D $(x) `y`")],
)
def test_the_configs_folders_are_obeyed(tmp_path, verdict, name):
    assert directory(tmp_path, verdict, folders={verdict: name}) == (directory_name(name) or "Maildir")


def test_with_the_daemon_down_mail_is_whole_and_a_forged_folder_is_not_made(tmp_path):
    raw = mail.ham(headers="X-Nbfilterd: ham; score=0.0; robinson=0.0; reason=score; folder=Forged\n")
    assert procmail(tmp_path, raw, *free_ports(1)) == ("Maildir", raw)


def test_it_knows_the_spam_folders_that_the_sieve_rule_knows():
    listed = re.search(r"(?s)for name in(.*?);", (RECIPES / "procmail/procmailrc").read_text())[1]
    names = re.findall(r'\{ fileinto "\$\{prefix\}(.*)"; \}', (RECIPES / "dovecot/nbfilterd.sieve").read_text())
    assert [f".{name}" for name in shlex.split(listed.replace("\\\n", ""))] == list(map(directory_name, names))
