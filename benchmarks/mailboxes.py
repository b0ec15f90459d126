"""The IMAP door and the Maildir watch at scale, with the real daemon and a private Dovecot.

usage: python -m benchmarks.mailboxes [latency] [quiet] [idle] [accounts] [master] [maildirs]
       python -m benchmarks.mailboxes sort INDEX        (lines of "spam PATH" or "ham PATH")

`sort` trains on the even lines, delivers the odd ones while the daemon sorts them, and then corrects some by hand.
"""

import os
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks.measuring import cpu_seconds, memory_mb
from nbfilterd.mail.identity import identity
from nbfilterd.mail.raw import unwrap
from tests.support.daemon import Site
from tests.support.dovecot import dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam, write_folder
from tests.support.mailbox import Mailbox
from tests.support.servers import temporary_home, wait_until

DEFAULTS = 'password_file = "password"\ntls = "none"'
ROOMY = "default_process_limit = 1000; default_client_limit = 4000; default_vsz_limit = 2G"


@contextmanager
def mailbox(train=True):
    with temporary_home("bench-") as home, dovecot(extra=ROOMY) as server:
        site = Site(home).train() if train else Site(home)
        with closing(Mailbox(server, site)) as box:
            site.configure(box.account(keys=DEFAULTS))
            yield box


def idle_percent(daemon, seconds):
    before = cpu_seconds(daemon.process.pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(daemon.process.pid) - before) / seconds


def seconds_until(condition, limit=60):
    began = time.monotonic()
    wait_until(condition, limit)
    return time.monotonic() - began


def size(box, folder):
    return box.client.folder_status(folder, "MESSAGES")[b"MESSAGES"]


def seconds_to_sort(box, raw, pause=0.7):
    """The pause lets the daemon settle into IDLE."""
    time.sleep(pause)
    before = size(box, "Junk")
    box.deliver(raw)
    return seconds_until(lambda: size(box, "Junk") > before)


def spread(times):
    return f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s"


def fill(folder, messages, flags=""):
    for name in ("cur", "new", "tmp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        # As Dovecot names them: it is slow on names that lack sizes, or that differ as little as counted ones.
        unique = f"{1_700_000_000 + 997 * number}.M{random.randrange(10**6)}P{random.randrange(10**5)}.bench"
        (folder / f"cur/{unique},S={len(raw)},W={len(raw) + len(raw.splitlines())}:2,{flags}").write_bytes(raw)


def hand_over(server):
    owner = (server.home / "mail").stat()
    for path in (server.home / "mail").rglob("*"):
        os.chown(path, owner.st_uid, owner.st_gid)


def latency():
    with mailbox() as box, ImapProxy(box.server.imap_port) as proxy:
        box.site.configure(box.account(proxy.port, DEFAULTS))
        with box.site.serving():
            print("sorting under IDLE:", spread([seconds_to_sort(box, spam(number)) for number in range(20)]))
            for name, disturb in [("cut", proxy.cut), ("silent stall", proxy.stall), ("restart", box.server.restart)]:
                times = []
                for number in range(3):
                    time.sleep(1)
                    disturb()
                    box.client = box.server.login(box.user)
                    times.append(seconds_to_sort(box, spam(number), pause=0))
                print(f"sorting after a {name}:", spread(times))
            for target in ("INBOX", "Archive"):
                times = []
                for _ in range(5):
                    count = box.lesson_count()
                    box.move(spam(10 + count), "Junk", target)
                    times.append(seconds_until(lambda count=count: box.lesson_count() > count))
                print(f"learning a move from Junk to {target}:", spread(times))


def quiet():
    for count in (500, 50_000):
        with mailbox() as box, ImapProxy(box.server.imap_port) as proxy:
            maildir = box.server.maildir(box.user)
            size(box, "INBOX")
            fill(maildir, map(ham, range(count)), "S")
            hand_over(box.server)
            box.client.select_folder("INBOX")
            box.client.unselect_folder()
            box.site.configure(box.account(proxy.port, DEFAULTS + "\npoll_seconds = 0.1"))
            with box.site.serving() as daemon:
                first = seconds_until(lambda: "state=watching" in daemon.log(), 120)
                time.sleep(3)
                server = int(box.server.log().split("mpid=")[-1].partition(",")[0])
                proxy.commands.clear()
                before = cpu_seconds(daemon.process.pid), cpu_seconds(server)
                time.sleep(10)
                looks = len(proxy.sent("IDLE"))
                ours, theirs = cpu_seconds(daemon.process.pid) - before[0], cpu_seconds(server) - before[1]
                print(
                    f"{count} messages: first look {first:.1f} s; a rescan takes {len(proxy.commands) / looks:.0f} "
                    f"commands, {len(proxy.sent('UID'))} fetches, {1000 * ours / looks:.1f} ms of our CPU and "
                    f"{1000 * theirs / looks:.1f} ms of Dovecot's"
                )
                print("  sorting:", spread([seconds_to_sort(box, spam(number)) for number in range(5)]))


def idle(minutes=8):
    """Accounts of 19 folders, on servers that lack more and more. Counts DONE as a command."""
    lacking = [[], ["CONDSTORE"], ["LIST-STATUS"], ["CONDSTORE", "LIST-STATUS"], ["CONDSTORE", "LIST-STATUS", "IDLE"]]
    with mailbox() as first, ExitStack() as stack:
        boxes = [stack.enter_context(closing(Mailbox(first.server, first.site))) for _ in lacking]
        proxies = [stack.enter_context(ImapProxy(first.server.imap_port, [*each, "QRESYNC"])) for each in lacking]
        for box in boxes:
            for folder in ("INBOX", "Sent", *(f"Folder {number}" for number in range(14))):
                box.append(folder, ham(), flags=["$NotJunk"])
        first.site.configure("".join(b.account(p.port, DEFAULTS) for b, p in zip(boxes, proxies, strict=True)))
        with first.site.serving() as daemon, ThreadPoolExecutor(len(boxes)) as pool:
            daemon.wait_for_log("state=watching", len(boxes))

            def measure(box, proxy, hidden):
                seconds_to_sort(box, spam())
                time.sleep(120)
                counts = [len(proxy.commands) for _ in range(60 * minutes + 1) if not time.sleep(1)]
                busiest = max(later - earlier for earlier, later in zip(counts, counts[60:], strict=False))
                sorting = seconds_to_sort(box, spam(1))
                time.sleep(130)
                box.move(spam(), "Junk", "Folder 7")
                learning = seconds_until(box.lesson_count, 300)
                return (
                    f"without {', '.join(hidden) or 'nothing'}: {(counts[-1] - counts[0]) * 1440 / minutes:.0f} "
                    f"commands a day, {busiest} in the busiest minute; a move is learned in {learning:.0f} s, "
                    f"new mail sorted in {sorting:.1f} s"
                )

            print(*pool.map(measure, boxes, proxies, lacking), sep="\n")


def accounts(count=200):
    with mailbox() as first:
        users = [first.user, *(f"more{number}" for number in range(1, count))]
        for maildir in map(first.server.maildir, users):
            fill(maildir, map(ham, range(10)), "S")
            fill(maildir / ".Junk", map(spam, range(100, 110)))
        hand_over(first.server)
        first.site.configure("".join(first.account(keys=DEFAULTS).replace(first.user, user) for user in users))
        with first.site.serving() as daemon:
            started = seconds_until(lambda: daemon.log().count("state=watching") >= count, 600)
            for user in users:
                first.server.deliver(user, spam())
            wait_until(lambda: daemon.log().count("door=imap") >= count, 600)
            time.sleep(5)
            cpu, sockets = idle_percent(daemon, 20), Path(f"/proc/{daemon.process.pid}/net/tcp").read_text()
            links = sockets.count(f":{first.server.imap_port:04X} 01 ") - 1
            times = [seconds_to_sort(first, spam(number)) for number in range(1, 6)]
            memory = memory_mb(daemon.process.pid)
            print(
                f"{count} accounts: day one {started:.0f} s, {memory:.0f} MB in all processes, {links} "
                f"connections, {cpu:.1f}% of a core when idle; sorting {spread(times)}; "
                f"{daemon.log().count('state=') - count} interruptions"
            )


def master(count=1000):
    settings = "mail_location = mdbox:~/mdbox; passdb {; driver = static; args = password=secret; master = yes; }"
    with temporary_home("bench-") as home, dovecot(extra=settings) as server:
        site, users = Site(home), [f"more{number}" for number in range(1, count)]
        for number, user in enumerate(users):
            with server.login(user) as client:
                client.multiappend("INBOX", [{"msg": ham(10 * number + n), "flags": [r"\Seen"]} for n in range(10)])
                client.multiappend("Junk", [spam(10 * number + n) for n in range(10)])
        with closing(Mailbox(server, site)) as box:
            (home / "users").write_text("\n".join([*users, box.user]))
            (home / "master").write_text("secret")
            keys = f'host = "127.0.0.1"\nport = {server.imap_port}\ntls = "none"\npassword_file = "master"'
            site.configure(f'[imap_master]\n{keys}\nusers_file = "users"')
            box.append("INBOX", *map(ham, range(-6, 0)))
            with site.serving() as daemon:
                first = seconds_until(lambda: time.sleep(1) or server.log().count("Logged out") > 2 * len(users), 3600)
                time.sleep(60)  # for the upkeep that follows so many lessons
                cpu, logins = cpu_seconds(daemon.process.pid), server.log().count("Logged out")
                idle = idle_percent(daemon, 60)
                looks = server.log().count("Logged out") - logins
                times = []
                for number in range(6):
                    time.sleep(1)  # or the look that found the last move would find this one
                    box.move(ham(-1 - number), "INBOX", "Junk")
                    times.append(seconds_until(lambda number=number: box.lesson_count() > number, 600))
                print(
                    f"{count} mailboxes: day one {first:.0f} s ({cpu:.0f} s of CPU); then {looks} looks a minute, "
                    f"{idle:.1f}% of a core, {memory_mb(daemon.process.pid):.0f} MB; a first move is learned in "
                    f"{times[0]:.0f} s, further ones: {spread(times[1:])}"
                )


def maildirs(count=1000):
    with temporary_home("bench-") as home:
        site = Site(home, f'[maildir]\nwatch = "{home}/mail/{{domain}}/{{local}}/Maildir"').train()
        for number in range(count):
            for directory in ("", ".Junk", ".Sent", ".Trash", ".Archive"):
                fill(home / f"mail/d{number % 10}.test/u{number}/Maildir/{directory}", [ham(number)] * (not directory))
        fill(home / "mail/d0.test/u0/Maildir", map(ham, range(1, 50_000)))
        with site.serving() as daemon:
            started = seconds_until(lambda: idle_percent(daemon, 1) < 5, 600)
            cpu = idle_percent(daemon, 120)
            for users in (range(10, 110, 10), [0] * 5):
                times = []
                for user in users:
                    maildir, told = home / f"mail/d0.test/u{user}/Maildir", daemon.log().count("origin=correction")
                    newest = max((maildir / "cur").iterdir())
                    newest.rename(maildir / ".Junk/cur" / newest.name)
                    times.append(seconds_until(lambda told=told: daemon.log().count("origin=correction") > told))
                print(f"learning a move from an inbox of {1 if users[0] else 50_000}:", spread(times))
            memory = memory_mb(daemon.process.pid)
            print(f"{count} Maildirs: first look {started:.0f} s, {cpu:.2f}% of a core, {memory:.0f} MB")


def sort(index):
    lines = [line.split(maxsplit=1) for line in index.read_text().splitlines()]
    corpus = [(label, unwrap((index.parent / name).read_bytes())) for label, name in lines]
    with mailbox(train=False) as box:
        for label in ("spam", "ham"):
            write_folder(box.site.home / label, [raw for kind, raw in corpus[::2] if kind == label])
        box.site.run("train-from-folder", "--spam", box.site.home / "spam", "--ham", box.site.home / "ham")
        with box.site.serving() as daemon:
            began, before = time.monotonic(), cpu_seconds(daemon.process.pid)
            box.deliver(*(raw for _, raw in corpus[1::2]))
            wait_until(lambda: daemon.log().count("door=imap") >= len(corpus[1::2]), 600)
            seconds, cpu = time.monotonic() - began, cpu_seconds(daemon.process.pid) - before
            time.sleep(2)
            labels = {identity(raw): label for label, raw in corpus[1::2]}
            found = [
                (labels[identity(fields[b"BODY[]"])], folder, uid)
                for folder in ("INBOX", "Unsure", "Junk")
                for uid, fields in box.listing(folder).items()
            ]
            counts, hams = Counter(place[:2] for place in found), sum(label == "ham" for label, *_ in found)
            print(f"{len(found)} of {len(corpus[1::2])} delivered and sorted in {seconds:.0f} s ({cpu:.1f} s of CPU)")
            print(", ".join(f"{label} in {folder}: {count}" for (label, folder), count in sorted(counts.items())))
            right = counts["ham", "INBOX"] + counts["spam", "Junk"]
            print(f"right folder: {right / len(found):.2%}; ham in Junk: {counts['ham', 'Junk'] / hams:.2%}")
            print("lessons before any move (spam, ham):", box.site.lessons(box.user))
            moved = Counter()
            for label, folder, uid in found:
                if folder != (target := "Junk" if label == "spam" else "INBOX") and moved[label] < 5:
                    box.client.select_folder(folder)
                    box.client.move(uid, target)
                    moved[label] += 1
            took = seconds_until(lambda: box.lesson_count() >= moved.total())
            print(f"moved by hand: {dict(moved)}; lessons {took:.1f} s later:", box.site.lessons(box.user))
        folders = f"--spam=imap:{box.user}/Junk", f"--ham=imap:{box.user}/INBOX"
        began = time.monotonic()
        print(box.site.run("train-from-folder", "--user=another", "--include-filed", *folders).stdout, end="")
        print(f"trained over IMAP in {time.monotonic() - began:.1f} s")
        print(box.site.run("stats", "--user", box.user).stdout, box.site.run("db", "check").stdout)


if __name__ == "__main__":
    if sys.argv[1:2] == ["sort"]:
        sort(Path(sys.argv[2]))
    else:
        scales = {each.__name__: each for each in (latency, quiet, idle, accounts, master, maildirs)}
        for name in sys.argv[1:] or scales:
            scales[name]()
