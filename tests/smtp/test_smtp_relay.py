import socketserver
import threading
import time
from contextlib import contextmanager

import pytest

from nbfilterd.config import doors
from tests.support.doors import door, message, send, without_stamp
from tests.support.milter_client import connect
from tests.support.servers import free_ports


class HopSession(socketserver.StreamRequestHandler):
    """A next hop that treats a recipient as its name says: "rcpt-550", "data-452", "data-hangup", "data-stall"."""

    def say(self, line):
        self.wfile.write(line.encode() + b"\r\n")

    def handle(self):
        hop, recipients = self.server, []
        self.say(hop.greeting)
        for line in map(bytes.decode, self.rfile):
            hop.commands.append(line.strip())
            verb, name = line[:4], line.partition("<")[2].partition(">")[0]
            if verb == "QUIT":
                return
            if verb in ("LHLO", "EHLO"):
                is_lmtp = verb == "LHLO"
                self.say("".join(f"250-{offer}\r\n" for offer in ["hop", *hop.offers]) + "250 HELP")
            elif verb == "RCPT" and name.startswith("rcpt-"):
                self.say(f"{name[5:]} as \x1b asked")
            elif verb == "DATA":
                self.say("354 go on")
                raw = b"".join(text.removeprefix(b".") for text in iter(self.rfile.readline, b".\r\n"))
                for name in recipients if is_lmtp else recipients[:1]:
                    if name == "slow":
                        time.sleep(1.2)
                    if name == "data-stall":
                        self.rfile.read()
                    if name in ("data-hangup", "data-stall"):
                        return
                    hop.received.append((name if is_lmtp else tuple(recipients), raw))
                    self.say(f"{name[5:] if name.startswith('data-') else 250} done")
                if hop.takes_one_message:
                    return
            else:
                recipients = [*recipients, name] if verb == "RCPT" else []
                self.say("250 fine")


@contextmanager
def next_hop(port=0, greeting="220 hop", offers=("PIPELINING",), takes_one_message=False):
    with socketserver.ThreadingTCPServer(("127.0.0.1", port), HopSession) as hop:
        vars(hop).update(greeting=greeting, offers=offers, takes_one_message=takes_one_message)
        hop.commands, hop.received, hop.daemon_threads = [], [], True
        threading.Thread(target=hop.serve_forever, args=(0.01,)).start()
        try:
            yield hop
        finally:
            hop.shutdown()


def relaying(name, protocol, hop, **settings):
    return door(name, {"deliver": f"{protocol}:127.0.0.1:{hop.server_address[1]}", **settings})


@pytest.mark.parametrize("offers", [("PIPELINING",), ()])
def test_each_lmtp_recipient_gets_their_own_copy_and_the_next_hops_word(offers):
    raw = message(body=b".\r\n\xe9" + b"long" * 200_000 + b"\r\n.dot\r\n")
    with next_hop(offers=offers) as hop, relaying("lmtp", "lmtp", hop) as lmtp:
        codes = lmtp.send(raw, "rcpt-550", "ada", "strict", "data-452", "rcpt-450", "data-554", "bob")
    assert codes == [550, 250, 250, 452, 450, 554, 250]
    copies = dict(hop.received)
    assert len(copies) == len(hop.received) == 5
    assert copies["ada"].startswith(b"X-Nbfilterd: ham")
    assert copies["strict"].startswith(b"X-Nbfilterd: spam")
    assert set(map(without_stamp, copies.values())) == {raw}


def test_an_smtp_next_hop_gets_a_transaction_for_each_verdict():
    with next_hop() as hop, relaying("lmtp", "smtp", hop) as lmtp:
        assert lmtp.send(message(), "ada", "strict", "bob") == [250] * 3
    assert [names for names, _ in hop.received] == [("ada", "bob"), ("strict",)]


@pytest.mark.parametrize(
    ("others", "code"), [(["bob"], 250), (["data-452"], 452), (["data-554", "data-452"], 452), (["data-554"], 554)]
)
def test_smtp_says_250_only_if_every_recipient_has_the_message(others, code):
    with next_hop() as hop, relaying("smtp", "lmtp", hop) as smtp:
        assert smtp.send(message(), "ada", *others)[0] == code


@pytest.mark.parametrize("name", ["lmtp", "smtp"])
def test_a_dead_next_hop_defers_until_it_is_back(name, caplog):
    (port,) = free_ports(1)
    with door(name, {"deliver": f"smtp:127.0.0.1:{port}"}) as running, running.client() as client:
        assert send(client, message(), "ada", "bob") == [451, 451]
        with next_hop(port):
            assert send(client, message(), "ada") == [250]
    assert f"deferred next_hop=127.0.0.1:{port}" in caplog.text


@pytest.mark.parametrize("greeting", ["554 go away", "421 busy", "* OK IMAP here"])
def test_a_next_hop_that_will_not_talk_defers(greeting):
    with next_hop(greeting=greeting) as hop, relaying("lmtp", "lmtp", hop) as lmtp:
        assert lmtp.send(message(), "ada") == [451]


def test_a_next_hop_that_wants_a_login_defers():
    with next_hop() as hop, relaying("smtp", "smtp", hop) as smtp:
        assert smtp.send(message(), "rcpt-530") == [451]


def test_a_next_hop_that_hangs_up_defers_only_those_it_had_not_answered():
    with next_hop() as hop, relaying("lmtp", "lmtp", hop) as lmtp:
        assert lmtp.send(message(), "ada", "data-hangup", "bob", "strict") == [250, 451, 451, 451]


def test_a_next_hop_that_stalls_defers():
    with next_hop() as hop, relaying("lmtp", "lmtp", hop, next_hop_seconds=0.3) as lmtp:
        assert lmtp.send(message(), "data-stall") == [451]


def test_the_answer_to_a_whole_message_may_take_longer_than_any_other_step(monkeypatch):
    monkeypatch.setattr(doors, "DEFAULT_WAITS", doors.DEFAULT_WAITS._replace(step=1))
    with next_hop() as hop, relaying("smtp", "smtp", hop) as smtp:
        assert smtp.send(message(), "slow") == [250]


@pytest.mark.parametrize("takes_one_message", [False, True])
def test_a_link_is_used_again_unless_the_next_hop_closed_it(takes_one_message):
    with next_hop(takes_one_message=takes_one_message) as hop, relaying("lmtp", "lmtp", hop) as lmtp:
        assert [lmtp.send(message(), "ada") for _ in range(5)] == [[250]] * 5
    assert len(hop.received) == 5
    assert (sum(command.startswith("LHLO") for command in hop.commands) == 5) == takes_one_message


@pytest.mark.parametrize(
    ("offers", "passed_on"),
    [
        (
            ("DSN", "8BITMIME", "SMTPUTF8"),
            ["MAIL FROM:<> BODY=8BITMIME SMTPUTF8 ENVID=aB", "RCPT TO:<Zoë> NOTIFY=NEVER"],
        ),
        ((), ["MAIL FROM:<>", "RCPT TO:<Zoë>"]),
    ],
)
def test_a_pipelined_envelope_is_passed_on_with_the_options_that_the_next_hop_takes(offers, passed_on):
    envelope = "MAIL FROM:<> SIZE=9 BODY=8BITMIME SMTPUTF8 ENVID=aB\r\nRCPT TO:<Zoë> NOTIFY=NEVER\r\n"
    with next_hop(offers=offers) as hop, relaying("smtp", "smtp", hop) as smtp, connect(smtp.address) as link:
        link.sendall(f"HELO me\r\n{envelope}DATA\r\n".encode() + message() + b".\r\nNOOP\r\nQUIT\r\n")
        codes = [int(line[:3]) for line in link.makefile("rb")]
    assert codes == [220, 250, 250, 250, 354, 250, 250, 221]
    assert hop.commands[1:3] == passed_on


def test_commands_out_of_order_and_strange_text_get_plain_refusals():
    commands = [b"MAIL FROM:<>", b"EHLO me", b"LHLO me", b"RCPT TO:<ada>", b"MAIL FROM:<>", b"MAIL FROM:<>", b"DATA"]
    commands += [b"RCPT TO:<a\rRSET>", b"RCPT TO:<rcpt-550>", b"\x1b[2J\r250", b"AUTH PLAIN", b"QUIT\r\n"]
    with next_hop() as hop, relaying("lmtp", "lmtp", hop) as lmtp, connect(lmtp.address) as link:
        link.sendall(b"\r\n".join(commands))
        lines = link.makefile("rb").read().decode().split("\r\n")
    codes = [int(line[:3]) for line in lines if line[3:4] == " "]
    assert codes == [220, 503, 500, 250, 503, 250, 503, 503, 501, 550, 500, 500, 221]
    assert all(map(str.isprintable, lines))


def test_pipelined_recipients_get_their_own_replies_in_order(tmp_path):
    for user in ("ada", "bob"):
        (tmp_path / user).mkdir()
    with (
        door("lmtp", {"deliver": f"maildir:{tmp_path}/{{local}}"}) as last,
        door("lmtp", {"deliver": f"lmtp:{last.address}"}) as first,
        first.client() as client,
    ):
        names = ["<ada>", "<nobody>", "<", *["<nobody>"] * 150, "<bob> NOTIFY=NEVER"]
        client.send("".join(["MAIL FROM:<>\r\n", *(f"RCPT TO:{name}\r\n" for name in names), "DATA\r\n"]))
        assert [client.getreply()[0] for _ in range(len(names) + 2)] == [250, 250, 550, 501, *[550] * 150, 250, 354]
        client.send(message() + b".\r\n")
        assert [client.getreply()[0] for _ in range(2)] == [250, 250]
    assert sorted(path.parts[-3] for path in tmp_path.glob("*/new/*")) == ["ada", "bob"]
