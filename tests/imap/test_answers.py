"""Answers that Dovecot never gives, from a server that follows a script."""

import imaplib
import os
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
import trustme

from nbfilterd.config.mailboxes import ImapAccount, ImapServer
from nbfilterd.doors.imap.connect import connected, is_password
from nbfilterd.doors.imap.faults import Throttled

OFFER = "CAPABILITY IMAP4rev1 IDLE STARTTLS"
USUAL = {
    "CAPABILITY": f"* {OFFER}\nTAG OK Done\n",
    "EXAMINE": "* 2 EXISTS\n* OK [UIDVALIDITY 1] .\n* OK [UIDNEXT 3] .\nTAG OK Done\n",
    "LOGOUT": "* BYE Bye\nTAG OK Done\n",
}
FIELDS = 'FLAGS () INTERNALDATE "01-Jan-2020 00:00:00 +0000" RFC822.SIZE 99'


@contextmanager
def scripted(answers, hang_up_after=None, context=None):
    """Gives its port. Each answer is sent in one write. TAG is the last command's tag."""

    def talk():
        link, _ = listener.accept()
        with suppress(OSError):
            link.sendall(f"* OK [{OFFER}] Ready\r\n".encode())
            while words := link.makefile("rb", buffering=0).readline().decode().split():
                if words != ["DONE"]:
                    tag, *words = words
                answer = (USUAL | answers).get(words[0], "TAG OK Done\n").replace("\n", "\r\n").replace("TAG", tag)
                link.sendall(answer.encode())
                if words[0] == hang_up_after:
                    break
                if words[0] == "STARTTLS":
                    link = context.wrap_socket(link, server_side=True)
        link.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=talk, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.fixture
def inbox(tmp_path):
    @contextmanager
    def opened(answers, hang_up_after=None):
        (tmp_path / "password").write_text("secret")
        with scripted(answers, hang_up_after) as port:
            keys = {"host": "127.0.0.1", "port": port, "tls": "none", "password_file": tmp_path / "password"}
            with connected(ImapAccount(name="ada", **keys), patience=5) as client:
                client.open("INBOX")
                yield client

    return opened


@pytest.fixture
def never():
    """A descriptor that does not become readable."""
    ends = os.pipe()
    yield ends[0]
    for end in ends:
        os.close(end)


def test_messages_come_in_the_order_asked_for(inbox):
    with inbox({"UID": f"* 2 FETCH (UID 2 {FIELDS})\n* 1 FETCH (UID 1 {FIELDS})\nTAG OK Done\n"}) as client:
        assert [message.uid for message in client.summaries([1, 2])] == [1, 2]


def test_half_a_message_is_not_taken_for_the_servers_words(inbox):
    half = f"* 1 FETCH (UID 1 {FIELDS} BODY[]<0> {{99}}\nSubject: private\n* BYE rate limit\n"
    with pytest.raises(imaplib.IMAP4.abort, match="EOF"), inbox({"UID": half}, "UID") as client:
        list(client.starts([1]))


def test_an_overlong_line_ends_the_connection_and_blames_no_message(inbox):
    with pytest.raises(imaplib.IMAP4.abort, match="more than"), inbox({"UID": f"* OK {'x' * 2_000_000}\n"}) as client:
        list(client.summaries([1]))
    assert not client.unfetched


@pytest.mark.parametrize(
    ("answer", "is_news"),
    [
        ("+ idling\n* OK Still here\n* 3 EXISTS\n", True),
        ("* 3 EXISTS\n+ idling\n", True),
        ("+ idling\n* OK .\n", False),
    ],
)
def test_news_in_one_packet_with_the_go_ahead_ends_the_idle(inbox, never, answer, is_news):
    ticks = []
    with inbox({"IDLE": answer}) as client:
        assert client.wait_for_news(0.2, never, lambda: ticks.append(1)) == is_news
    assert bool(ticks) != is_news


def test_a_throttle_is_recognised_in_a_bye_that_ends_an_idle(inbox, never):
    with pytest.raises(Throttled), inbox({"IDLE": "+ idling\n* BYE Over the rate limit\n"}, "IDLE") as client:
        client.wait_for_news(5, never, lambda: None)


def test_a_link_that_closes_in_an_idle_is_noticed(inbox, never):
    with pytest.raises(imaplib.IMAP4.abort, match="EOF"), inbox({"IDLE": "+ idling\n"}, "IDLE") as client:
        client.wait_for_news(5, never, lambda: None)


def test_what_came_in_the_clear_is_not_read_after_starttls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted({"STARTTLS": "TAG OK Begin\n* BYE Not from the server\n"}, context=context) as port:
        server = ImapServer(host="127.0.0.1", port=port, tls="starttls", ca_file=tmp_path / "ca.pem")
        assert is_password(server, "ada", "secret")
