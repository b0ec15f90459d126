import os
import socket
import stat

import pytest

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import load_config
from nbfilterd.config.doors import Milter
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.listen import bound
from nbfilterd.mailbox.maildir.names import directory_name, folder_name
from tests.support.milter_client import connect
from tests.support.servers import temporary_home


@pytest.fixture
def path():
    with temporary_home("listen-") as home:
        yield home / "door.sock"


def loaded(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load_config(tmp_path / "config.toml")


def test_every_door_is_on_loopback_by_default(tmp_path):
    config = loaded(tmp_path, '[milter]\n[spamd]\n[lmtp]\ndeliver="maildir:/m"\n[smtp]\ndeliver="maildir:/m"')
    assert {door.address.host for door in (config.milter, config.spamd, config.lmtp, config.smtp)} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[milter]\nlisten="7623"', 'neither "unix:PATH" nor "HOST:PORT"'),
        ('[milter]\nlisten="inet:7623@localhost"', 'neither "unix:PATH" nor "HOST:PORT"'),
        ('[milter]\nlisten="localhost:99999"', "not between 1 and 65535"),
        ('[milter]\nlisten="unix:door.sock"', "needs a full path"),
        (f'[milter]\nlisten="unix:/{"x" * 200}"', "at most 107 bytes"),
        ('[milter]\nlisten="0.0.0.0:7623"', "list their addresses in allow"),
        ('[spamd]\nlisten="[::]:7626"', "list their addresses in allow"),
        ('[spamd]\nallow=["mx.example.test"]', "allow: 'mx.example.test' does not appear to be"),
        ('[spamd]\nlisten="unix:/s"\nallow=["127.0.0.1"]', "allow is for a TCP address"),
        ('[spamd]\nowner="mail"', "owner is for a Unix socket"),
        ('[spamd]\nmode="rw-"', "not an octal mode"),
        ("[milter]\nreject_above=15", "below 1"),
        ('[smtp]\ndeliver="smtp:localhost:26"\nallow=["0.0.0.0/0"]', "open relay"),
        ('[smtp]\ndeliver="smtp:127.0.0.1:7625"', "loop"),
        ('[lmtp]\ndeliver="127.0.0.1:24"', 'does not start with "lmtp:"'),
        ('[lmtp]\ndeliver="lmtp:127.0.0.1"', "deliver: '127.0.0.1' is neither"),
        ('[lmtp]\ndeliver="maildir:vmail/{local}"', "needs a full path"),
        ('[lmtp]\ndeliver="maildir:/vmail/{user}"', "{user} is not known"),
        ('[lmtp]\ndeliver="maildir:/vmail/%d/%n"', "%d is not known"),
        ('[lmtp]\ndeliver="maildir:/vmail/{domain}"', "also needs {local}"),
    ],
)
def test_a_bad_value_fails_at_load_with_its_cause(tmp_path, text, cause):
    with pytest.raises(NbfilterdError) as raised:
        loaded(tmp_path, text)
    assert cause in str(raised.value)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_unix_socket_has_its_owner_and_mode_and_is_removed_afterwards(path):
    with bound(Milter(listen=f"unix:{path}", owner="nobody:mail", mode="0620")):
        assert (path.owner(), path.group(), stat.S_IMODE(path.stat().st_mode)) == ("nobody", "mail", 0o620)
    assert not path.exists()


def test_an_unknown_owner_is_named(path):
    with (
        pytest.raises(NbfilterdError, match="no such user: 'no-such'"),
        bound(Milter(listen=f"unix:{path}", owner="no-such")),
    ):
        pass


def test_a_dead_socket_file_is_replaced_but_a_live_one_is_not(path):
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(path))
    settings = Milter(listen=f"unix:{path}")
    with bound(settings):
        with pytest.raises(NbfilterdError, match="already in use"), bound(settings):
            pass
        connect(path).close()


def test_another_kind_of_file_is_left_alone(path):
    path.write_text("precious")
    with pytest.raises(NbfilterdError, match="not a socket"), bound(Milter(listen=f"unix:{path}")):
        pass
    assert path.read_text() == "precious"


def test_a_port_in_use_is_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(NbfilterdError) as raised, bound(Milter(listen=address)):
            pass
    assert str(raised.value) == f"cannot listen on {address}: Address already in use"


def test_maildirs_on_disk_are_found_with_their_addresses(tmp_path):
    for home in ("a.test/ada", "b.test/bob", "b.test/.hidden"):
        (tmp_path / home / "Maildir/cur").mkdir(parents=True)
    (tmp_path / "a.test/empty").mkdir()
    found = dict(MaildirPath("watch", f"{tmp_path}/{{domain}}/{{local}}/Maildir").existing())
    assert found == {"ada@a.test": tmp_path / "a.test/ada/Maildir", "bob@b.test": tmp_path / "b.test/bob/Maildir"}


@pytest.mark.parametrize(("folder", "directory"), [("INBOX", ""), ("R&D.Café", ".R&-D.Caf&AOk-"), ("Spam", ".Spam")])
def test_folder_names(folder, directory):
    assert (directory_name(folder), folder_name(directory)) == (directory, folder)


def test_no_folder_name_leads_out_of_the_maildir():
    assert directory_name("../../etc") == ".etc"
