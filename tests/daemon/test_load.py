"""No sender can slow the filter, fill its memory, or get past it by load."""

import smtplib
import socket
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import mail
from tests.support.daemon import Site
from tests.support.doors import send, without_stamp
from tests.support.faults import faulty, with_fault
from tests.support.milter_client import MilterClient, connect, inserted
from tests.support.servers import temporary_home, wait_until

MB = 1 << 20
CONFIG = """
milter = {{ listen = "unix:{home}/milter" }}
spamd = {{ listen = "unix:{home}/spamd" }}
lmtp = {{ listen = "unix:{home}/lmtp", deliver = "maildir:{home}/mail" }}
[daemon]
workers = 1
"""


@pytest.fixture
def site():
    with temporary_home("load-") as home:
        site = Site(home, CONFIG.format(home=home)).train()
        site.limit = lambda keys: site.configure(CONFIG.format(home=home) + keys)
        yield site


def crlf(raw):
    return raw.replace(b"\n", b"\r\n")


def by_lmtp(site, raw, *recipients):
    with smtplib.LMTP(str(site.home / "lmtp"), local_hostname="client.test", timeout=60) as client:
        client.ehlo()
        return send(client, raw, *recipients or ["ada"])


def by_milter(site, raw):
    with MilterClient(site.home / "milter") as client:
        return client.send(raw)


def by_spamd(site, raw, fields=b""):
    with connect(site.home / "spamd") as link, link.makefile("rb") as answer:
        link.sendall(b"PROCESS SPAMC/1.5\r\n%bContent-length: %d\r\n\r\n%b" % (fields, len(raw), raw))
        return answer.read()


def memory_mb(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{name}:")[1].split()[0]) / 1024


def test_a_slow_message_for_many_recipients_is_read_once_and_scored_for_each(site):
    site.limit("deadline_seconds = 3")
    with site.serving(faulty(site)) as daemon:
        codes = by_lmtp(site, crlf(with_fault(0.1, mail.spam())), *[f"user{number}" for number in range(130)])
    assert (codes, daemon.log().count("reason=score")) == ([250] * 130, 130)


def test_mail_that_only_waited_past_the_deadline_is_deferred_and_at_spamd_waits_on(site):
    site.limit("deadline_seconds = 1")
    raws = [crlf(with_fault(0.05, mail.spam(number) + b"x\n" * 100_000)) for number in range(100)]
    doors = {
        "lmtp": lambda raw: by_lmtp(site, raw)[0],
        "milter": lambda raw: by_milter(site, raw)[-1][:4],
        "spamd": lambda raw: b"reason=score" in by_spamd(site, raw),
    }
    with site.serving(faulty(site)) as daemon, ThreadPoolExecutor(len(raws)) as clients:
        asked = [(name, clients.submit(door, raws.pop())) for _ in range(33) for name, door in doors.items()]
        assert "X-Spam-Flag" in inserted(by_milter(site, crlf(mail.spam())))
        answers = {(name, answer.result()) for name, answer in asked}
    assert answers - {("lmtp", 250), ("milter", b"c")} == {("lmtp", 451), ("milter", b"y451"), ("spamd", True)}
    assert "reason=error" not in daemon.log()


def test_once_mail_proves_costly_its_like_is_read_aside(site):
    raw = crlf(with_fault(0.2, mail.spam() + b"x\n" * 10_000))
    with site.serving(faulty(site)) as daemon, ThreadPoolExecutor() as clients:
        assert by_lmtp(site, raw) == [250]
        hanging = clients.submit(by_lmtp, site, raw.replace(b"X-Fault: 0.2", b"X-Fault: hang"))
        wait_until(lambda: daemon.processes("helper"))
        assert "X-Spam-Flag" in inserted(by_milter(site, crlf(mail.spam())))
        assert not hanging.done()
        daemon.kill()


def test_unfinished_uploads_stay_out_of_memory_and_past_the_spool_are_deferred(site):
    site.limit("spool_mb = 100")
    body = (b"x" * 998 + b"\r\n") * 16_000
    with site.serving() as daemon, ExitStack() as stack:
        (worker,) = daemon.processes("worker")
        before = memory_mb(worker, "VmRSS")
        links = [stack.enter_context(connect(site.home / "lmtp")) for _ in range(8)]
        for link in links:
            link.sendall(b"LHLO me\r\nMAIL FROM:<>\r\nRCPT TO:<ada>\r\nDATA\r\n" + crlf(mail.spam()) + body)
        assert memory_mb(worker, "VmHWM") < before + 20
        assert by_lmtp(site, crlf(mail.ham())) == [250]
        codes = Counter()
        for link in links:
            link.sendall(b".\r\nQUIT\r\n")
            codes[link.makefile("rb").read().splitlines()[-2][:3]] += 1
    assert codes == {b"250": 6, b"451": 2}
    assert [without_stamp(path.read_bytes()) for path in site.home.glob("mail/.Spam/new/*")] == [
        crlf(mail.spam()) + body
    ] * 6


def test_large_mail_that_finds_no_memory_is_deferred_while_small_mail_passes(site):
    site.limit("memory_mb = 32\ndeadline_seconds = 2")
    large = crlf(mail.spam()) + (b"x" * 998 + b"\r\n") * 9000
    with site.serving() as daemon:
        with connect(site.home / "spamd") as link:  # its response stays in hand, as it is never read
            link.sendall(b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(large), large))
            link.recv(1, socket.MSG_PEEK)
            assert (by_lmtp(site, large), by_lmtp(site, crlf(mail.spam()))) == ([451], [250])
            assert "memory_mb" in daemon.log()
        assert by_lmtp(site, large) == [250]


AWKWARD = {
    "bare dots": b"\n." * 512,
    "dots": b".\r\n" * 341,
    "forged": b"X-Spam-Flag: YES\r\nA: " + b"b" * 99 + b"\r\n",
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_mail_takes_about_three_times_its_size(site, kind):
    raw = b"Subject: a\r\n" + AWKWARD[kind] * (20 * MB // len(AWKWARD[kind])) + b"\r\n"
    with site.serving() as daemon:
        (worker,) = daemon.processes("worker")
        before = memory_mb(worker, "VmRSS")
        expected = raw.replace(b"X-Spam-Flag: YES\r\n", b"")
        for answer in (by_spamd(site, raw), by_spamd(site, zlib.compress(raw, 1), b"Compress: zlib\r\n")):
            assert without_stamp(answer.partition(b"\r\n\r\n")[2]) == expected
        assert memory_mb(worker, "VmHWM") < before + 3 * 20
