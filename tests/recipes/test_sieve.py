"""The filing rules in real Dovecots of both versions: beside users' own rules, and with any layout of folders."""

import os
import re
import smtplib
from itertools import count

import pytest

from nbfilterd.common.domain import Role
from nbfilterd.mailbox.folders import _NAMES, _plain
from tests.support.doors import door, message
from tests.support.recipes import RECIPES, dovecot_with_recipe

_numbers = count()
OWN_SCRIPTS = {
    "2.3": "plugin {; sieve = ~/own.sieve; }",
    "2.4": "sieve_script personal {; path = ~/sieve; active_path = ~/own.sieve; }",
}
LAYOUTS = {"plain": ("", "."), "slashes": ("", "/"), "INBOX.": ("INBOX.", "."), "INBOX/": ("INBOX/", "/")}


@pytest.fixture(scope="module", params=LAYOUTS)
def bare(request, dovecot_version):
    """No folder has a special use, and users have only an inbox."""
    prefix, separator = LAYOUTS[request.param]
    with dovecot_with_recipe(dovecot_version, prefix=prefix, separator=separator, mailboxes={}) as server:
        server.name = lambda name: name if name == "INBOX" else prefix + name.replace("/", separator)
        yield server
        assert "Error" not in server.log()


@pytest.fixture(scope="module")
def server(dovecot_version):
    """What the users' rules send out is written to a file."""
    sendmail = "; sendmail_path = /bin/sh -c cat>>HOME/mail/sent"
    extra = OWN_SCRIPTS[dovecot_version] + sendmail
    with dovecot_with_recipe(dovecot_version, mailboxes={"Müll": r"\Junk", "Raus": r"\Sent"}, extra=extra) as server:
        yield server
        assert "Error" not in server.log()


def new_user(server, *folders, rules=None):
    user = f"user{next(_numbers)}"
    with server.login(user) as client:
        client.select_folder("INBOX")
        for folder in folders:
            client.create_folder(folder)
    if rules:
        script = server.maildir(user).parent / "own.sieve"
        script.write_text(f'require ["copy", "fileinto", "imap4flags", "vacation"];\n{rules}')
        os.chown(script, script.parent.stat().st_uid, -1)
    return user


def deliver(server, user, *verdicts, **tables):
    with door("lmtp", {"deliver": f"lmtp:127.0.0.1:{server.lmtp_port}"}, **tables) as lmtp:
        for verdict in verdicts:
            extra = f"To: {user}@example.test\r\nMessage-ID: <{next(_numbers)}@client.test>\r\n".encode()
            assert lmtp.send(message(verdict, extra=extra), f"{user}@example.test") == [250]


def filed(server, user):
    """The subjects in each folder that has any."""
    with server.login(user) as client:
        folders = [name for flags, _, name in client.list_folders() if rb"\Noselect" not in flags]
    found = {name: re.findall(r"Subject: (\w+)", b"".join(server.messages(user, name)).decode()) for name in folders}
    return {name: " ".join(subjects) for name, subjects in found.items() if subjects}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ('fileinto "INBOX";', {"INBOX": "unsure"}),
        ("keep; stop;", {"Unsure": "unsure"}),  # a later script cannot tell this from no rule at all
        ('fileinto "Lists";', {"Lists": "unsure"}),
        ("discard;", {}),
        ('redirect "away@example.test";', {}),
        ('redirect :copy "away@example.test";', {"Unsure": "unsure"}),
        ('vacation "I am away";', {"Unsure": "unsure"}),
        ('if header :is "Subject" "other" { fileinto "Lists"; }', {"Unsure": "unsure"}),
    ],
)
def test_only_spam_is_filed_ahead_of_a_users_rules(server, rules, expected):
    (sent := server.home / "mail/sent").unlink(missing_ok=True)
    user = new_user(server, "Lists", rules=rules)
    deliver(server, user, "spam")
    assert not sent.exists()
    deliver(server, user, "unsure")
    assert filed(server, user) == {"Müll": "spam", **expected}
    assert sent.exists() == ("away" in rules)


def test_the_flags_that_a_users_rules_set_go_along_to_unsure(server):
    user = new_user(server, rules=r'addflag "\\Flagged";')
    deliver(server, user, "unsure")
    with server.login(user) as client:
        client.select_folder("Unsure")
        assert client.search("FLAGGED") == [1]


def test_the_folder_with_the_special_use_comes_before_any_name(server):
    user = new_user(server, "Junk", "Spam")
    deliver(server, user, "spam")
    assert filed(server, user) == {"Müll": "spam"}


def test_missing_folders_are_made_and_subscribed(bare):
    user = new_user(bare)
    deliver(bare, user, "spam", "unsure", "ham", "untrained", "error")
    made = {bare.name("Spam"): "spam", bare.name("Unsure"): "unsure"}
    assert filed(bare, user) == {"INBOX": "ham untrained error", **made}
    with bare.login(user) as client:
        assert {name for _, _, name in client.list_sub_folders()} == set(made)


@pytest.mark.parametrize(
    ("settings", "mailboxes"),
    [
        (
            {
                "2.3": "mail_location = sdbox:~/box:LAYOUT=index",
                "2.4": "mail_driver = sdbox; mailbox_list_layout = index",
            },
            {},
        ),
        ({"2.3": "mail_plugins = listescape", "2.4": "mailbox_list_storage_escape_char = ^"}, {"Trash": r"\Trash"}),
    ],
    ids=["index", "escaped"],
)
def test_the_prefix_is_found_at_a_first_delivery_however_folders_are_stored(dovecot_version, settings, mailboxes):
    with dovecot_with_recipe(dovecot_version, extra=settings, prefix="INBOX.", mailboxes=mailboxes) as server:
        deliver(server, "new", "spam")
        assert filed(server, "new") == {"INBOX.Spam": "spam"}


@pytest.mark.parametrize("name", ["Junk E-mail", "Courrier indésirable"])
def test_no_second_spam_folder_is_made(bare, name):
    user = new_user(bare, bare.name(name))
    deliver(bare, user, "spam")
    assert filed(bare, user) == {bare.name(name): "spam"}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ({"unsure": "inbox"}, {"Junk": "spam spam", "INBOX": "unsure unsure ham ham"}),
        (
            {"spam": "INBOX.Quarantine", "unsure": "À voir", "ham": "Sorted/Good"},
            {"Quarantine": "spam spam", "À voir": "unsure unsure", "Sorted/Good": "ham ham"},
        ),
    ],
    ids=["inbox", "names"],
)
def test_the_configs_folders_are_obeyed(bare, folders, expected):
    user = new_user(bare, bare.name("Junk"), bare.name("Sorted/Good"))
    deliver(bare, user, "spam", "spam", "unsure", "unsure", "ham", "ham", folders=folders)
    assert filed(bare, user) == {bare.name(name): subjects for name, subjects in expected.items()}


def test_a_forged_folder_name_does_little(server):
    user = new_user(server, "Sent")
    with smtplib.LMTP("127.0.0.1", server.lmtp_port, local_hostname="client.test") as lmtp:
        for name in ("Sent", "Raus", "Drafts", "../../up", "Deep/Down", "One", "Two", "Three"):
            stamp = f"X-Nbfilterd: unsure; score=0.5; robinson=0.5; reason=score; folder={name}\r\n"
            lmtp.sendmail("", user, message("forged", extra=stamp.encode()))
    assert set(filed(server, user)) == {"INBOX", "Unsure", "One"}


def test_the_scripts_know_the_spam_and_trash_folders_that_the_daemon_knows():
    def known(role):
        return {name for name in _NAMES if _NAMES[name] is role}

    names = re.findall(r'\{ fileinto "\$\{prefix\}(.*)"; \}', (RECIPES / "dovecot/nbfilterd.sieve").read_text())
    assert set(map(_plain, names)) == known(Role.SPAM)

    learning = (RECIPES / "dovecot/nbfilterd-learn.sieve").read_text()
    for role in (Role.SPAM, Role.TRASH):
        names = re.search(rf'set :lower "{role}" "([^"]*)"', learning)[1].split("|")
        assert set(map(_plain, names)) - {""} == known(role)
