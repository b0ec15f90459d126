"""Names and passwords reach the server as they are, whatever they hold."""

import re

import pytest

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import load_config
from nbfilterd.config.mailboxes import ImapAccount, ImapServer
from nbfilterd.doors.imap.connect import clear_errors, connected, is_password
from nbfilterd.doors.imap.layout import Layout, decoded
from tests.support.dovecot import PASSWORD, SYSTEMS, dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam

ODD = ["two words", 'a"b', '"quoted"', "a\\b", "ends\\", "{3}", "a(b)", "50%*", "o'clock", "r&d", "grüße"]
FOLDERS = [*(name for name in ODD if "*" not in name), "NIL", "007", "12", "a[b", "[shut]", "迷惑 箱"]


@pytest.fixture(scope="module")
def odd_users(dovecot_version):
    """Each has a name from ODD, and that name twice for a password."""
    with SYSTEMS[dovecot_version].home("odd-") as home:
        keys = {name: re.sub(r"""["'\\]""", r"\\\g<0>", name) for name in ODD}  # as Dovecot looks them up
        (home / "users").write_text("".join(f"{keys[name]}:{{PLAIN.HEX}}{(name * 2).encode().hex()}\n" for name in ODD))
        passdb = {
            "2.3": f"passdb {{; driver = passwd-file; args = {home}/users; }}",
            "2.4": f"passdb passwd-file {{; passwd_file_path = {home}/users; }}",
        }
        with dovecot(version=dovecot_version, extra=f"auth_username_chars =; {passdb[dovecot_version]}") as server:
            yield server


@pytest.mark.parametrize("hidden", [[], ["AUTH=PLAIN"]])
@pytest.mark.parametrize("name", ODD)
def test_odd_names_and_passwords_log_in_at_the_first_try(odd_users, name, hidden):
    with ImapProxy(odd_users.imap_port, hidden) as proxy:
        assert is_password(ImapServer(host="127.0.0.1", port=proxy.port, tls="none"), name, name * 2)
    (command,) = proxy.sent("LOGIN|AUTHENTICATE")
    assert command.startswith("LOGIN" if hidden and name.isascii() else "AUTHENTICATE")


@pytest.mark.parametrize("password", ["a\0b", "it's"])
def test_a_wrong_password_is_refused_in_the_servers_words(server, tmp_path, password):
    (tmp_path / "password").write_text(password)
    with ImapProxy(server.imap_port, ["AUTH=PLAIN"]) as proxy:
        keys = {"host": "127.0.0.1", "port": proxy.port, "tls": "none", "password_file": tmp_path / "password"}
        account = ImapAccount(name="ada", **keys)
        with pytest.raises(NbfilterdError, match=r"login of ada: \[AUTH"), clear_errors(account), connected(account):
            pass


def test_quotes_around_a_password_are_part_of_it(server):
    with ImapProxy(server.imap_port, ["AUTH=PLAIN"]) as proxy:
        assert not is_password(ImapServer(host="127.0.0.1", port=proxy.port, tls="none"), "ada", f'"{PASSWORD}"')


def test_one_list_gives_the_status_of_every_folder(new_box):
    for name in FOLDERS:
        new_box.append(name, ham())
    with ImapProxy(new_box.server.imap_port) as proxy:
        new_box.configure(port=proxy.port)
        config = load_config(new_box.site.config_path)
        with connected(config.imap[0]) as client:
            statuses = client.statuses(list(Layout(client, config.folders).folders))
    assert {decoded(name) for name, status in statuses.items() if status.size == 1} == set(FOLDERS)
    assert (len(proxy.sent("LIST.*RETURN")), proxy.sent("STATUS")) == (1, [])


@pytest.mark.parametrize("hidden", [[], ["LIST-STATUS"]])
def test_a_name_with_an_unclosed_bracket_does_not_stop_the_account(new_box, hidden):
    new_box.client.create_folder("[open")
    with ImapProxy(new_box.server.imap_port, hidden) as proxy:
        new_box.configure(port=proxy.port)
        config = load_config(new_box.site.config_path)
        with connected(config.imap[0]) as client:
            assert "[open" in client.statuses(list(Layout(client, config.folders).folders))
    assert bool(proxy.sent("STATUS")) == bool(hidden)


@pytest.mark.parametrize("hidden", [[], ["MOVE", "LIST-STATUS"]])
def test_mail_is_sorted_into_an_odd_folder_and_learned_when_it_leaves(box, hidden):
    name = '"a\\b" (é) & {3}'
    with ImapProxy(box.server.imap_port, hidden) as proxy:
        box.configure(f"[folders]\nspam = '{name}'", port=proxy.port)
        box.deliver(spam())
        box.sort()
        assert box.where(spam()) == [name]
        box.move(spam(), name, "INBOX")
        box.sort()
    assert box.learned(rescued=spam()) == {"rescued": "ham correction"}
