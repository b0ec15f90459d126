"""What a message costs the daemon at each door, and how it stands up to large and awkward ones.

usage: python -m benchmarks.doors INDEX [PART...]        (INDEX: lines of "spam PATH" or "ham PATH")

The even lines are learned, and the odd ones are sent. The next hop takes everything.
"""

import base64
import os
import re
import socket
import socketserver
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle, islice

from benchmarks.measuring import ask_milter, costs, main, memory_mb, milter_site, seconds
from benchmarks.peers import Rspamd
from nbfilterd.mail.raw import unwrap
from tests.support.milter_client import connect
from tests.support.postfix import postfix
from tests.support.servers import DOMAIN, free_ports, wait_until

MESSAGES = 1000
MANY = [f"user{number}" for number in range(50)]
UNCHROOTED = "smtp inet n - n - - smtpd\n"
CONFIG = """
milter = {{ listen = "127.0.0.1:{ports[milter]}" }}
spamd = {{ listen = "127.0.0.1:{ports[spamd]}" }}
lmtp = {{ listen = "127.0.0.1:{ports[lmtp]}", deliver = "{deliver}" }}
smtp = {{ listen = "127.0.0.1:{ports[smtp]}", deliver = "smtp:127.0.0.1:{ports[sink]}" }}
"""


class Sink(socketserver.BaseRequestHandler):
    """An LMTP or SMTP server that, like Dovecot and Postfix, answers pipelined commands together."""

    def handle(self):
        with suppress(ConnectionError):
            self._serve()

    def _serve(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.request.sendall(b"220 sink\r\n")
        unread, recipients, is_lmtp, is_in_data = b"", 0, False, False
        while piece := self.request.recv(1 << 20):
            unread, replies = unread + piece, []
            if is_in_data and (end := unread.find(b"\r\n.\r\n")) < 0:
                unread = unread[-5:]
                continue
            if is_in_data:
                unread, replies, is_in_data = unread[end + 5 :], [b"250 OK"] * (recipients if is_lmtp else 1), False
                self.server.copies.append(recipients)
            *lines, unread = unread.split(b"\r\n")
            for verb in [line[:4] for line in lines]:
                is_lmtp, is_in_data = is_lmtp or verb == b"LHLO", verb == b"DATA"
                recipients = 0 if verb == b"MAIL" else recipients + (verb == b"RCPT")
                replies.append(
                    b"354 go on" if is_in_data else b"250-sink\r\n250 PIPELINING" if b"LO" in verb else b"250 OK"
                )
            self.request.sendall(b"".join(reply + b"\r\n" for reply in replies))


@contextmanager
def serving(corpus, home, deliver="lmtp:127.0.0.1:{sink}"):
    """The daemon's pid, its doors' ports, and the sink."""
    site = milter_site(home, corpus[::2])
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Sink) as sink:
        sink.copies, sink.daemon_threads = [], True
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        ports = dict(zip(("milter", "spamd", "lmtp", "smtp"), free_ports(4), strict=True), sink=sink.server_address[1])
        site.configure(CONFIG.format(ports=ports, deliver=deliver.format(**ports)))
        with site.serving() as daemon:
            yield daemon.process.pid, ports, sink
        sink.shutdown()


def by_milter(ports, raw):
    assert ask_milter(("127.0.0.1", ports["milter"]), raw)


def by_spamd(ports, raw):
    with connect(("127.0.0.1", ports["spamd"])) as link, link.makefile("rb") as answer:
        link.sendall(b"PROCESS SPAMC/1.5\r\nUser: ada\r\nContent-length: %d\r\n\r\n" % len(raw))
        link.sendall(raw)
        assert answer.readline().startswith(b"SPAMD/1.1 0 ")
        all(iter(partial(answer.read, 1 << 20), b""))


@contextmanager
def transaction(door, ports, users=("ada",)):
    """Pipelined, as by Postfix. Gives the socket, after DATA."""
    with connect(("127.0.0.1", ports[door])) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies.readline()
        link.sendall(b"LHLO me\r\n" if door == "lmtp" else b"EHLO me\r\n")
        all(line[3:4] == b"-" for line in replies)
        commands = ["MAIL FROM:<sender@client.test>", *(f"RCPT TO:<{user}@{DOMAIN}>" for user in users), "DATA", ""]
        link.sendall("\r\n".join(commands).encode())
        all(not line.startswith(b"354") for line in replies)
        yield link
        link.sendall(b".\r\nQUIT\r\n")
        assert all(line.startswith((b"250", b"221")) for line in replies)


def by_relay(door, ports, raw, users=("ada",)):
    with transaction(door, ports, users) as link:
        link.sendall(raw.replace(b"\r\n.", b"\r\n..") if len(raw) < 1 << 20 else raw)


def sent(corpus):
    """The odd messages, as a mail server has them."""
    return [re.sub(rb"\r?\n", b"\r\n", unwrap(raw) + b"\n") for _, raw in islice(cycle(corpus[1::2]), MESSAGES)]


def report(works):
    """Each of `works` has its server's pids, and sends MESSAGES. The first is what the others are compared with."""
    spent = costs(works)
    for name, cost in spent.items():
        print(f"{name:24}{cost / MESSAGES * 1e6:8.0f} us{cost / next(iter(spent.values())):8.2f}x", flush=True)


def each_door(corpus, home):
    """CPU time for a message, each on a new connection."""
    messages = sent(corpus)
    lmtp, smtp = partial(by_relay, "lmtp"), partial(by_relay, "smtp")
    relayed = {"lmtp": lmtp, "lmtp, 50 recipients": partial(lmtp, users=MANY), "smtp": smtp, "spamd": by_spamd}
    for name, deliver, doors in (
        ("relayed", "lmtp:127.0.0.1:{sink}", relayed),
        ("written", f"maildir:{home}/Maildir", {"lmtp to a Maildir": lmtp}),
    ):
        with serving(corpus, home / name, deliver) as (pid, ports, _):
            doors = {"milter": by_milter, **doors}
            report({name: ([pid], partial(_send_each, partial(send, ports), messages)) for name, send in doors.items()})


def _send_each(send, messages):
    for raw in messages:
        send(raw)


def behind_postfix(corpus, home):
    """The filter's CPU time for a message that comes through Postfix, from eight senders at once. Needs root."""
    messages = sent(corpus)
    with serving(corpus, home) as (pid, ports, sink), ExitStack() as servers, ThreadPoolExecutor(8) as senders:
        with_milter = servers.enter_context(
            postfix(ports["sink"], main=f"smtpd_milters = inet:127.0.0.1:{ports['milter']}")
        )
        rspamd = servers.enter_context(Rspamd())
        rspamd.train(corpus[::2])
        with_rspamd = servers.enter_context(
            postfix(ports["sink"], main=f"smtpd_milters = unix:{rspamd.milter}", master=UNCHROOTED)
        )
        with_lmtp = servers.enter_context(postfix(ports["lmtp"]))

        def send(server, users):
            sink.copies.clear()
            list(senders.map(lambda raw: server.send(raw, *users), messages))
            wait_until(lambda: sum(sink.copies) >= len(messages) * len(users), 300)

        report(
            {
                "milter": ([pid], partial(send, with_milter, ["ada"])),
                "lmtp": ([pid], partial(send, with_lmtp, ["ada"])),
                "lmtp, 50 recipients": ([pid], partial(send, with_lmtp, MANY)),
                "rspamd's milter": (rspamd.pids, partial(send, with_rspamd, ["ada"])),
            }
        )


def large(corpus, home):
    """One message of 140 MB: its time, the daemon's peak memory, and the longest wait of another client."""
    size, small = 140 << 20, sent(corpus)[0]
    kinds = {
        "an attachment": lambda: b"Content-Type: application/zip\r\n\r\n" + _attachment(size),
        "dot lines": lambda: b"..\r\n" * (size // 4),
        "dots after bare LF": lambda: b"\r\n" + b"x\n.\n" * (size // 4) + b"\r\n",
        "forged verdicts": lambda: b"X-Nbfilterd: ham\r\n" * (size // 18) + b"\r\n",
    }
    with serving(corpus, home) as (pid, ports, _), ThreadPoolExecutor(16) as clients, ProcessPoolExecutor(1) as other:

        def ask():
            """From another process, as the senders hold this one's interpreter for long."""
            return other.submit(seconds, partial(by_milter, ports, small)).result()

        ask()
        for kind, make in kinds.items():
            for door, send in (("lmtp", partial(by_relay, "lmtp")), ("spamd", by_spamd)):
                _watch(f"{kind}, {door}", pid, [clients.submit(send, ports, make())], ask)
        raw, all_sent = kinds["an attachment"](), threading.Barrier(16)

        def upload():
            with transaction("lmtp", ports) as link:
                link.sendall(raw)
                all_sent.wait()

        _watch("16 attachments at once", pid, [clients.submit(upload) for _ in range(16)], ask)


def _attachment(size):
    return base64.encodebytes(os.urandom(size * 57 // 78)).replace(b"\n", b"\r\n")


def _watch(name, pid, sending, ask):
    """`ask` returns how long it waited."""
    began, peak, longest = time.perf_counter(), 0, 0
    while wait(sending, 0.02).not_done:
        peak, longest = max(peak, memory_mb(pid)), max(longest, ask())
    deferred = sum(each.exception() is not None for each in sending)
    print(
        f"{name:30}{time.perf_counter() - began:6.1f} s{peak:6.0f} MB{longest:7.2f} s  {deferred} deferred", flush=True
    )


if __name__ == "__main__":
    main(__doc__, each_door, behind_postfix, large)
