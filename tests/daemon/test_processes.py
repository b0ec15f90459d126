"""Whatever happens to one of the daemon's processes, mail goes on, and limits and metrics hold for all together."""

import os
import re
import signal
import smtplib
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import doors, mail
from tests.support.faults import faulty, with_fault
from tests.support.milter_client import MilterClient, inserted
from tests.support.servers import free_ports, wait_until
from tests.support.spamd import Door

SPAM, FAILED = ("spam", "score"), ("unsure", "error")


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


@contextmanager
def stopped(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(state(pid) == "T" for pid in pids))
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def test_with_all_its_processes_stuck_the_master_replaces_the_worker_and_mail_is_scored(site):
    door = Door(site.train(), "[daemon]\nworkers = 1\ndeadline_seconds = 1")
    with site.serving() as daemon, stopped(*daemon.processes("supervisor"), worker := daemon.processes("worker")[0]):
        assert door.ask(mail.spam()) == SPAM
        daemon.wait_for_log(f"worker-replaced pid={worker}")


def test_a_second_worker_starts_when_the_first_does_not_keep_up(site):
    door = Door(site.train(), "[daemon]\ndeadline_seconds = 60")
    with site.serving() as daemon, stopped(*daemon.processes("worker")):
        assert door.ask(mail.spam()) == SPAM
        assert "replaced" not in daemon.log()


def test_it_recovers_when_all_its_children_are_killed_and_takes_them_along_when_it_is(site):
    door = Door(site.train(), "")
    door.configure("allow_tell = true")
    with site.serving() as daemon:
        for child in daemon.descendants():
            os.kill(child, signal.SIGKILL)
        daemon.wait_for_log("-replaced", 2)
        assert door.ask(mail.spam()) == SPAM
        wait_until(lambda: "DidSet" in door.tell("spam", mail.unfamiliar()))
        assert door.ask(mail.unfamiliar())[0] == "spam"
        children = daemon.descendants()
        daemon.process.kill()
        daemon.process.wait()
        wait_until(lambda: all(state(child) == "Z" for child in children))


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_message_that_took_a_worker_down_passes_at_its_retry_and_holds_up_no_other(site, fault):
    door, raw = Door(site.train(), "[daemon]\nworkers = 1\ndeadline_seconds = 2"), with_fault(fault, mail.spam(1))
    with site.serving(faulty(site)) as daemon, ThreadPoolExecutor() as clients:
        with pytest.raises((AssertionError, ConnectionError)):  # the client is left with its message
            door.ask(raw)
        daemon.wait_for_log("worker-replaced")
        retry = clients.submit(door.ask, b"Received: once more\n" + raw)
        assert door.ask(mail.spam(2)) == SPAM
        assert retry.result() == FAILED
        wait_until(lambda: not daemon.processes("helper"))
        assert daemon.log().count("worker-replaced") == 1


def test_a_message_that_raises_costs_its_neighbours_in_a_batch_nothing(site):
    door = Door(site.train(), "[daemon]\nworkers = 1")
    raws = [with_fault("raise" if number == 5 else 0.01, mail.spam(number)) for number in range(10)]
    with site.serving(faulty(site)), ThreadPoolExecutor(10) as clients:
        assert list(clients.map(door.ask, raws)) == [SPAM] * 5 + [FAILED] + [SPAM] * 4


def test_connections_that_are_waiting_are_judged_together(site):
    door, raw = Door(site.train(), "[daemon]\nworkers = 1"), mail.spam()

    def has_batched():
        with ExitStack() as stack:
            with stopped(*daemon.processes("worker")):
                links = [stack.enter_context(socket.create_connection(("127.0.0.1", door.port), 30)) for _ in range(8)]
                for link in links:
                    link.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
            assert all(b"Spam: True" in link.recv(1000) for link in links)
        return "batch of 8" in daemon.log()

    with site.serving(faulty(site)) as daemon:
        wait_until(has_batched)  # a busy machine may cut the gathering short


def test_limits_health_and_metrics_are_those_of_all_workers_together(site):
    (port,) = free_ports(1)
    door = Door(site.train(), f'max_connections = 2\n[daemon]\nworkers = 2\n[web]\nlisten = "127.0.0.1:{port}"')
    with site.serving() as daemon:
        with ExitStack() as links:
            for worker in daemon.processes("worker"):
                wait_until(lambda: get(port, "/healthz")[0] == 200)  # the last message's connection is let go
                with stopped(worker):  # so each of them gets one connection that stays, and one message
                    link = links.enter_context(socket.create_connection(("127.0.0.1", door.port), 30))
                    link.sendall(b"CHECK SPAMC/1.5\r\n")
                    with socket.create_connection(("127.0.0.1", door.port), 30) as third:
                        third.sendall(b"CHECK SPAMC/1.5\r\nContent-length: 1\r\n\r\n\n")
                        answer = third.recv(100)
            assert answer.startswith(b"SPAMD/1.1 75 ")
            status, text = get(port, "/healthz")
            assert (status, "max_connections" in text) == (503, True)
        wait_until(lambda: get(port, "/healthz") == (200, "ok\n"))
        for worker in daemon.processes("worker"):
            with stopped(worker):
                assert door.ask(mail.spam()) == SPAM
        assert 'nbfilterd_verdicts_total{door="spamd",reason="score",verdict="spam"} 2.0' in get(port, "/metrics")[1]
        os.kill(worker, signal.SIGKILL)
        daemon.wait_for_log("worker-replaced")
        wait_until(lambda: 'nbfilterd_errors_total{part="worker"} 1.0' in get(port, "/metrics")[1])
        assert re.search(r"nbfilterd_scoring_seconds_count 3.0", get(port, "/metrics")[1])


def test_health_fails_while_the_store_is_gone_and_mail_is_still_scored(site):
    (port,) = free_ports(1)
    door = Door(site.train(), f'[web]\nlisten = "127.0.0.1:{port}"')
    with site.serving():
        assert (door.ask(mail.spam()), get(port, "/healthz")[0]) == (SPAM, 200)
        for suffix in ("", "-wal", "-shm"):
            Path(site.db + suffix).unlink(missing_ok=True)
        wait_until(lambda: get(port, "/healthz") == (503, "the store cannot be read; the log says why\n"))
        assert door.ask(mail.spam()) == SPAM


def test_a_reload_neither_waits_for_a_slow_next_hop_nor_cuts_its_delivery_short(site, tmp_path):
    (port,) = free_ports(1)
    with doors.door("lmtp", {"deliver": f"maildir:{tmp_path}/mail"}) as hop, ThreadPoolExecutor() as clients:
        lmtp = f'[lmtp]\nlisten = "127.0.0.1:{port}"\ndeliver = "lmtp:{hop.address}"\n'
        site.configure(lmtp)
        with site.serving() as daemon, closing(smtplib.LMTP("127.0.0.1", port, "client.test", timeout=60)) as client:
            sending = clients.submit(client.sendmail, "", "ada", doors.message("slow"))
            wait_until(lambda: hop.service.judged)
            site.configure(lmtp + 'max_message_mb = 20\nmode = "0600"')  # the socket too is made anew
            daemon.reload()
            daemon.wait_for_log("reloaded")
            assert not sending.done()
            hop.service.release.set()
            assert sending.result() == {}


def test_a_reload_keeps_the_connections_of_a_door_that_has_not_changed(site):
    (port,) = free_ports(1)
    milter = f'[milter]\nlisten = "127.0.0.1:{port}"\n'
    Door(site.train(), milter)
    raw = mail.spam().replace(b"\n", b"\r\n")
    with site.serving() as daemon, MilterClient(("127.0.0.1", port)) as client:
        assert "X-Spam-Flag" in inserted(client.send(raw))
        moved = Door(site, milter + "[scoring]\nobserve = true")
        daemon.reload()
        daemon.wait_for_log("reloaded")
        assert list(inserted(client.send(raw))) == ["X-Nbfilterd"]
        assert moved.ask(raw) == ("spam", "observe")


def test_it_starts_although_the_helper_that_prepares_the_store_dies(site):
    door = Door(site.train())
    (site.home / "sitecustomize.py").write_text(
        "import os\nfrom nbfilterd.engine.upkeep import rebuild\n"
        "def prepare(engine, mapper): os._exit(1)\nrebuild.prepare = prepare"
    )
    with site.serving({"PYTHONPATH": str(site.home)}) as daemon:
        assert door.ask(mail.spam()) == SPAM
        daemon.wait_for_log('store-not-ready cause="the helper died"')


def test_a_config_of_any_size_reaches_every_process(site):
    aliases = "".join(f'"first.last{number}@example.org" = "user{number}"\n' for number in range(20_000))
    door = Door(site.train(), f"[users.aliases]\n{aliases}")
    with site.serving() as daemon:
        assert door.ask(mail.spam(), "first.last19999@example.org") == SPAM
        assert " user=user19999 " in daemon.log()
        assert "ERROR" not in daemon.log()
