"""SIGKILL every kind of process at random moments, while mail flows, users move it and waves are pulled.

A short form runs by default. The long one: NBFILTERD_KILLS=1000 pytest tests/faults/test_kills.py -s
"""

import itertools
import os
import random
import re
import signal
import smtplib
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from nbfilterd.common.domain import Label, StoreUnavailable
from nbfilterd.engine.reports.waves import current_waves
from nbfilterd.mail.identity import identity
from tests.support import mail, models
from tests.support.daemon import Daemon, Site
from tests.support.doors import without_stamp
from tests.support.dovecot import dovecot
from tests.support.mailbox import Mailbox
from tests.support.milter_client import MilterClient, connect, inserted
from tests.support.servers import free_ports, temporary_home, wait_until

KILLS = int(os.environ.get("NBFILTERD_KILLS", "10"))
KINDS = ("worker", "supervisor", "helper", "master", "trainer")
WEIGHTS = (9, 5, 3, 2, 1)  # the last two are slow to start again
PAUSE_SECONDS = 0.2
WAVE_USERS = ("wes", "will", "win")
WAVE_SECONDS = 3
LARGE_BODY = (b"x" * 998 + b"\r\n") * 2200  # is spooled, and read by a helper

CONFIG = """
daemon = {{ workers = 2 }}
users = {{ default_domain = "example.test" }}
folders = {{ first_lessons = 0 }}
milter = {{ listen = "unix:{home}/milter" }}
spamd = {{ listen = "unix:{home}/spamd" }}
lmtp = {{ listen = "unix:{home}/lmtp", deliver = "maildir:{home}/mail/{{local}}/Maildir" }}
smtp = {{ listen = "127.0.0.1:{port}", deliver = "lmtp:127.0.0.1:{dovecot}" }}
maildir = {{ watch = "{home}/mail/{{local}}/Maildir" }}
"""


class Traffic:
    """Each method is one step of one actor. A door that is down or hangs up has not accepted the message."""

    def __init__(self, home, box, smtp_port):
        self.engine, self.in_waves = box.site.engine(), []
        self.home, self.box, self.smtp_port = home, box, smtp_port
        self.accepted = {door: [] for door in ("lmtp", "smtp", "imap", "milter", "spamd")}
        self.rescued, self.dragged = [], []
        self.is_next_large = False
        self.is_over = threading.Event()
        self._numbers = itertools.count(10_000)
        self.maildir = home / "mail/dee/Maildir"

    def repeat(self, step):
        while not self.is_over.wait(PAUSE_SECONDS):
            step()

    def total(self):
        return sum(len(messages) for door, messages in self.accepted.items() if door != "imap")

    def fresh(self):
        number = next(self._numbers)
        chance = random.Random(number)
        raw = chance.choice([mail.spam, mail.ham])(number).replace(b"\n", b"\r\n")
        is_large, self.is_next_large = self.is_next_large, False
        return raw + LARGE_BODY * is_large + b".\r\n\xff\r\n"

    def lmtp(self):
        with suppress(OSError), closing(smtplib.LMTP(str(self.home / "lmtp"), local_hostname="client.test")) as client:
            client.sendmail("", "dee@example.test", raw := self.fresh())
            self.accepted["lmtp"].append(raw)

    def smtp(self):
        with suppress(OSError), closing(smtplib.SMTP("127.0.0.1", self.smtp_port, "client.test")) as client:
            client.sendmail("", "relayed@example.test", raw := self.fresh())
            self.accepted["smtp"].append(raw)

    def milter(self):
        with suppress(OSError), MilterClient(self.home / "milter") as client:
            answers = client.send(raw := self.fresh())
            assert (answers[-1], "X-Nbfilterd" in inserted(answers)) == (b"c", True)
            self.accepted["milter"].append(raw)

    def spamd(self):
        with suppress(OSError), connect(self.home / "spamd") as link:
            raw = self.fresh()
            link.sendall(b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
            link.shutdown(socket.SHUT_WR)
            head, _, body = link.makefile("rb").read().partition(b"\r\n\r\n")
            if head.startswith(b"SPAMD/1.1 0 ") and b"Content-length: %d" % len(body) in head:
                assert without_stamp(body) == raw
                self.accepted["spamd"].append(raw)

    def imap(self):
        self.box.deliver(raw := self.fresh())
        self.accepted["imap"].append(raw)
        client = self.box.client
        client.select_folder("Junk")
        if len(self.accepted["imap"]) % 20 == 0 and (uids := client.search()[-1:]):
            self.rescued.append(identity(client.fetch(uids, ["BODY.PEEK[]"])[uids[0]][b"BODY[]"]))
            client.move(uids, "INBOX")

    def wave(self):
        """Copies in the words of good mail, which the administrator then calls spam."""
        pitch = " ".join(random.Random(number := next(self._numbers)).choices(mail.HAM_WORDS + mail.COMMON_WORDS, k=70))
        copies = {
            user: mail.message(f"Budget {number}", f"Dear {user}, {pitch}", f"desk@{number}.example").replace(
                b"\n", b"\r\n"
            )
            for user in (*WAVE_USERS, "root")
        }
        with suppress(OSError, StoreUnavailable):
            for user in WAVE_USERS:
                with closing(smtplib.LMTP(str(self.home / "lmtp"), local_hostname="client.test")) as client:
                    client.sendmail("", f"{user}@example.test", copies[user])
                    self.in_waves.append(copies[user])
            self.engine.learn(copies["root"], Label.SPAM)
            self.is_over.wait(WAVE_SECONDS)

    def pulled(self):
        return sum(wave.pulled for wave in current_waves(self.engine))

    def drag(self):
        waiting = sorted(self.maildir.glob("new/*"))
        if len(waiting) > 10 * (len(self.dragged) + 1) and (self.maildir / ".Spam/cur").is_dir():
            self.dragged.append(identity(waiting[0].read_bytes()))
            waiting[0].rename(self.maildir / ".Spam/cur" / f"{waiting[0].name}:2,S")


def test_no_kill_loses_alters_or_doubles_mail():
    chance = random.Random(1)
    with temporary_home("kills-") as home, dovecot() as server:
        site, (port,) = Site(home / "site").train(), free_ports(1)
        for user in ("dee", *WAVE_USERS):
            (home / f"mail/{user}/Maildir").mkdir(parents=True)
        box = Mailbox(server, site)
        box.configure(CONFIG.format(home=home, port=port, dovecot=server.lmtp_port))
        box.sort()  # what arrives from now on is new mail
        traffic = Traffic(home, box, port)
        steps = (traffic.lmtp, traffic.smtp, traffic.milter, traffic.spamd, traffic.imap, traffic.drag, traffic.wave)
        with ThreadPoolExecutor(len(steps)) as actors:
            running = [actors.submit(traffic.repeat, step) for step in steps]
            try:
                with closing(Victims(site, home, traffic)) as victims:
                    for kind in [*KINDS, *chance.choices(KINDS, WEIGHTS, k=KILLS - len(KINDS))]:
                        if chance.random() < 0.8:  # else it may come while the last victim's successor starts
                            wait_until(lambda before=traffic.total(): traffic.total() > before, 90)  # noqa: B008
                        victims.kill(kind, chance)
                with site.serving():
                    wait_until(lambda: all(traffic.accepted.values()) and traffic.rescued and traffic.dragged, 90)
                    wait_until(traffic.pulled, 90)
            finally:
                traffic.is_over.set()
        for actor in running:
            actor.result()

        with site.serving():
            engine = site.engine()
            wait_until(lambda: models.labels(engine, box.user) == dict.fromkeys(traffic.rescued, "ham"))
            wait_until(lambda: models.labels(engine, "dee") == dict.fromkeys(traffic.dragged, "spam"))
        box.sort()
        assert_all_there(traffic, server)
        site.run("db", "check")
        site.run("train-from-folder", "--user=pupil", *[f"--ham={batch}" for batch in victims.batches])
        assert site.lessons("pupil") == (0, 250 * len(victims.batches))
        site.run("db", "check")
        print(dict(victims.killed), {door: len(messages) for door, messages in traffic.accepted.items()})
        print(len(traffic.rescued + traffic.dragged), "moves learned;", traffic.pulled(), "copies pulled")


class Victims:
    """A daemon and a trainer, each started again whenever it is killed."""

    def __init__(self, site, home, traffic):
        self._site, self._home, self._traffic = site, home, traffic
        self.killed, self.batches = Counter(), set()
        self._daemon, self._trainer = Daemon(site), None

    def kill(self, kind, chance):
        assert self._daemon.process.poll() is None, self._daemon.log()
        if kind == "trainer":
            self._start_trainer()
        time.sleep(chance.random() * (1.5 if kind == "trainer" else 0.2))
        if kind == "trainer":
            self._trainer.kill()
            assert self._trainer.wait() in (0, -signal.SIGKILL)
        elif kind == "master":
            self._daemon.process.kill()
            self._daemon.process.wait()
            assert "Traceback" not in self._daemon.log()
            wait_until(self._start_daemon)
        else:
            wait_until(lambda: self._kill_one(kind, chance), 90)
        self.killed[kind] += 1

    def close(self):
        self._daemon.kill()

    def _kill_one(self, kind, chance):
        assert self._daemon.process.poll() is None, self._daemon.log()
        with suppress(IndexError, ProcessLookupError):
            os.kill(chance.choice(self._daemon.processes(kind)), signal.SIGKILL)
            return True
        self._traffic.is_next_large = kind == "helper"
        return False

    def _start_daemon(self):
        """Once the children have followed the master, as systemd would see to."""
        try:
            connect(self._home / "lmtp").close()
        except OSError:
            self._daemon = Daemon(self._site)
            return True
        return False

    def _start_trainer(self):
        number = self.killed["trainer"] // 4
        messages = map(mail.unfamiliar, range(250 * number, 250 * (number + 1)))
        self.batches.add(batch := mail.write_mbox(self._home / f"batch{number}", messages))
        self._trainer = self._site.spawn(
            "train-from-folder", "--user=pupil", f"--ham={batch}", stdout=subprocess.DEVNULL
        )


def assert_all_there(traffic, server):
    def as_sent(stored):
        return stored[re.search(rb"(?m)^From: ", stored).start() :]

    def in_dovecot(user):
        return Counter(as_sent(raw) for folder in ("INBOX", "Junk", "Unsure") for raw in server.messages(user, folder))

    files = [path for folder in ("new", "cur") for path in traffic.maildir.rglob(f"{folder}/*")]
    assert set(traffic.accepted["lmtp"]) <= {without_stamp(path.read_bytes()) for path in files}
    assert all(path.read_bytes().endswith(b"\xff\r\n") for path in files), "a part of a message was delivered"
    in_waves = Counter(
        without_stamp(path.read_bytes()) for path in traffic.home.glob("mail/w*/Maildir/**/[nc][eu][wr]/*")
    )
    assert [in_waves[raw] for raw in traffic.in_waves] == [1] * len(traffic.in_waves)
    assert set(traffic.accepted["smtp"]) <= set(in_dovecot("relayed"))
    assert in_dovecot(traffic.box.user) == Counter(traffic.accepted["imap"])
    assert set(traffic.rescued) <= set(map(identity, server.messages(traffic.box.user)))
