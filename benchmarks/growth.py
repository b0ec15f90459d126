"""How the daemon and the store behave as lessons, users, traffic and years pile up.

usage: python -m benchmarks.growth INDEX [PART...]
"""

import os
import random
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from unittest import mock

from benchmarks.measuring import (
    ask_milter,
    costs,
    cpu_seconds,
    lay_out,
    main,
    medians,
    memory_mb,
    milter_site,
    open_files,
    percentile,
    run,
    seconds,
    tree,
    waits,
)
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import DAY, Label, Origin
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.mail.raw import unwrap
from tests.support import mail
from tests.support.daemon import Site
from tests.support.milter_client import MilterClient, packets
from tests.support.postgresql import postgresql
from tests.support.servers import wait_until


def variations(corpus, copies):
    """Further mail like the corpus: each copy has an identity of its own, and a tenth of its words are new."""
    for copy in range(copies):
        chance = random.Random(copy)
        for label, raw in corpus:
            head, blank, body = raw.partition(b"\n\n")
            words = [word + b"q%d" % copy if chance.random() < 0.1 else word for word in body.split(b" ")]
            yield label, re.sub(rb"(?i)(\nmessage-id: *<?)", rb"\g<1>%d" % copy, head) + blank + b" ".join(words)


def lessons(corpus, home):
    """Ten times the lessons."""
    messages, sites = [raw for _, raw in corpus[::3]], []
    for copies in (1, 10):
        site = Site(home / f"{copies}", f'[milter]\nlisten = "unix:{home}/{copies}/milter"')
        options, began = lay_out(list(variations(corpus, copies)), site.home / "mail"), time.perf_counter()
        trainer, peak = site.spawn("train-from-folder", *options, stdout=subprocess.DEVNULL), 0
        while trainer.poll() is None:
            peak = max(peak, memory_mb(trainer.pid))
            time.sleep(0.2)
        taken, stats = time.perf_counter() - began, site.stats()
        print(f"{stats['spam'] + stats['ham']} lessons: trained in {taken:.1f} s, at most {peak:.0f} MB;", end=" ")
        (filtering,) = medians(partial(run, site, "filter", raw=messages[0]))
        print(f"store {stats['bytes'] / 1e6:.0f} MB; filter {filtering:.2f} s")
        sites.append(site)
    began = time.perf_counter()
    with sites[1].serving() as large:
        assert "reason=error" not in ask_milter(sites[1].home / "milter", messages[0])
        print(f"the larger gave its first verdict {time.perf_counter() - began:.2f} s after its start")
        with sites[0].serving() as small:
            spent = [0, 0]
            for start in range(0, len(messages), 50):
                for number, (site, daemon) in enumerate(zip(sites, (small, large), strict=True)):
                    before = cpu_seconds(daemon.process.pid)
                    waits(site.home / "milter", messages[start : start + 50])
                    spent[number] += cpu_seconds(daemon.process.pid) - before
            print(f"CPU time a message: {spent[1] / spent[0]:.2f}x; memory", end=" ")
            print(*(f"{memory_mb(daemon.process.pid):.0f} MB" for daemon in (small, large)), sep=" and ")


def busy(corpus, home):
    """Scoring while another process trains, and how soon a lesson is seen."""
    site, address = milter_site(home, corpus[::2]), home / "milter"
    options = lay_out(list(variations(corpus, 2)), home / "more")
    with site.serving():
        waits(address, [corpus[0][1]] * 20)
        trainer, waited = site.spawn("train-from-folder", *options, stdout=subprocess.DEVNULL), []
        for _, raw in cycle(corpus[1::2]):
            waited += waits(address, [raw])
            if trainer.poll() is not None:
                break
        print(f"during training: {len(waited)} messages, p99 {1000 * percentile(waited, 0.99):.1f} ms")
        _time_to_see_lessons(site.engine(), address)


def _time_to_see_lessons(engine, address):
    learning, seeing = [], []
    for raw in map(mail.unfamiliar, range(20)):
        before = ask_milter(address, raw)
        learning.append(seconds(partial(engine.learn, raw, Label.HAM if before.startswith("spam") else Label.SPAM)))
        seeing.append(seconds(partial(wait_until, lambda raw=raw, before=before: ask_milter(address, raw) != before)))
    print(f"another process's lesson takes {1000 * statistics.median(learning):.0f} ms,", end=" ")
    print(f"and is seen within {1000 * max(seeing):.0f} ms")


def shared(corpus, home):
    """A PostgreSQL store on loopback, which does not sync to disk."""
    with postgresql() as server:
        site = Site(home, f'[milter]\nlisten = "unix:{home}/milter"', db=server.new_database())
        run(site, "train-from-folder", *lay_out(corpus[::2], home / "mail"))
        with site.serving() as daemon:
            pids = daemon.process.pid, server.process_ids()[0]
            before = list(map(cpu_seconds, pids))
            for number, (_, raw) in enumerate(corpus[1::2]):
                ask_milter(home / "milter", raw, f"user{number}")
            ours, theirs = (
                (cpu_seconds(pid) - then) / len(corpus[1::2]) for pid, then in zip(pids, before, strict=True)
            )
            print(
                f"each message for another user: {ours * 1e6:.0f} us of CPU, and {theirs * 1e6:.0f} us of PostgreSQL's"
            )
            _time_to_see_lessons(site.engine(), home / "milter")


def _in_bulk(corpus):
    """The clients need the daemon's cores, so their packets are made beforehand, and sent together as by Postfix."""
    return [b"".join(packets(re.sub(rb"\r?\n", b"\r\n", unwrap(raw)))) for _, raw in corpus]


def _send_all(address, messages):
    with MilterClient(address) as client:
        for message in messages:
            client.link.sendall(message)
            assert b"reason=error" not in b"".join(client.answer())


def cores(corpus, home):
    """One worker against two, from 16 mail servers that keep their connections."""
    site, found = milter_site(home, corpus[::2]), {1: [], 2: []}
    messages = list(islice(cycle(_in_bulk(corpus[1::2])), 6000))
    for workers in [1, 2] * 3:
        site.configure(f'[milter]\nlisten = "unix:{home}/milter"\n[daemon]\nworkers = {workers}')
        with site.serving() as daemon, ThreadPoolExecutor(16) as clients:
            send = partial(clients.map, partial(_send_all, home / "milter"))
            list(send([messages[:20]] * 16))
            before = cpu_seconds(daemon.process.pid)
            taken = seconds(lambda send=send: list(send([messages[n::16] for n in range(16)])))
            found[workers].append((len(messages) / taken, (cpu_seconds(daemon.process.pid) - before) / len(messages)))
    (one, one_cost), (two, two_cost) = (map(statistics.median, zip(*runs, strict=True)) for runs in found.values())
    print(f"one worker {one:.0f} a second, two {two:.0f}: {two / one:.2f}x; a message costs {two_cost / one_cost:.2f}x")


def users(corpus, home, count=1000):
    """A site of 1,000 users against a site of one. Each user's folders teach 20 messages."""
    messages, sites = list(islice(cycle(raw for _, raw in corpus[1::2]), max(count, 2000))), {}
    for size in (1, count):
        site = sites[size] = milter_site(home / f"{size}", corpus[::2], '[users]\ndefault_domain = "example.test"')
        engine, before, chance = site.engine(), site.stats()["bytes"], random.Random(0)
        for user in range(size):
            own = [(label, b"Message-ID: <%d>\n%b" % (user, unwrap(raw))) for label, raw in chance.sample(corpus, 20)]
            for kind in Label:
                engine.learn_all([raw for label, raw in own if label == kind], kind, f"user{user}", Origin.INFERRED)
        expire(engine, routine=True)
        engine.store.close()
    print(f"each user adds {(site.stats()['bytes'] - before) / count / 1000:.0f} KB to the store", flush=True)

    def send(size):
        for number, raw in enumerate(messages):
            ask_milter(sites[size].home / "milter", raw, f"user{number % size}")

    with sites[1].serving() as small, sites[count].serving() as large:
        pids = {1: small.process.pid, count: large.process.pid}
        spent = costs({size: ([pid], partial(send, size)) for size, pid in pids.items()})
        for size, pid in pids.items():
            cost = spent[size] / len(messages)
            print(
                f"{size} users: {cost * 1e6:.0f} us a message, {spent[size] / spent[1]:.2f}x; {memory_mb(pid):.0f} MB"
            )


def more_users(corpus, home):
    """10,000 such users."""
    users(corpus, home, 10_000)


def endurance(corpus, home):
    """200,000 messages through one daemon, from 16 clients that send ten on each connection."""
    site, stream = milter_site(home, corpus[::2]), cycle(_in_bulk(corpus))
    with site.serving() as daemon, ThreadPoolExecutor(16) as clients:
        for tenth in range(1, 11):
            list(clients.map(partial(_send_all, home / "milter"), batches(islice(stream, 20_000), 10)))
            pid = daemon.process.pid
            sizes = f"{memory_mb(pid):.1f} MB, {open_files(pid)} open files, {len(tree(pid))} processes"
            print(f"{tenth * 20_000} messages: {sizes}", flush=True)


def stream(corpus, home):
    """An endless stream of random tokens into a store that keeps 2,000 lessons, while the daemon reads it."""
    site = milter_site(home, corpus[:10], "[store]\nmax_shared_lessons = 2000\nmax_placements = 5000")
    engine = site.engine()
    with site.serving():
        for thousand in range(1, 17):
            for label in [*Label] * 50:
                engine.learn_all([mail.message("x", os.urandom(800).hex(" ", 4)) for _ in range(10)], label, "")
            expire(engine, routine=True)
            sizes = [
                f"{path.name} {path.stat().st_size / 1e6:.1f} MB"
                for path in sorted(home.glob("store.db*"))
                if path.is_file()
            ]
            print(f"{thousand * 1000} lessons taught:", ", ".join(sizes), flush=True)


def years(corpus, home):
    """The first half is trained. The second arrives over ten years, and only its mistakes and Unsure are corrected."""
    half, began = len(corpus) // 2, time.time()
    for does_expire in (False, True):
        site = milter_site(home / f"{does_expire}", corpus[:half])
        engine, found = site.engine(), []
        for number, (label, raw) in enumerate(corpus[half:]):
            with mock.patch("time.time", return_value=began + 60 + number / half * 3650 * DAY):
                found.append((label, engine.classify(raw).verdict))
                if found[-1][1] != label:
                    engine.learn(raw, Label(label))
                if does_expire and number % 25 == 0:
                    expire(engine, routine=True)
        print(f"{'with' if does_expire else 'without'} expiry: {sum(site.lessons())} lessons at the end;", end=" ")
        print(f"{found.count(('ham', 'spam'))} ham in Spam, {found.count(('spam', 'ham'))} spam in the inbox,", end=" ")
        print(f"{sum(verdict == 'unsure' for _, verdict in found)} unsure of {len(found)}")


if __name__ == "__main__":
    main(__doc__, lessons, busy, shared, cores, users, more_users, endurance, stream, years)
