"""What undo, expiry and rebuilds cost in a large store, and for how long they keep others from writing.

usage: python -m benchmarks.upkeep INDEX [PART...]        PART: large users
"""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

from benchmarks.growth import variations
from benchmarks.measuring import lay_out, read_corpus, run
from nbfilterd.common.domain import Label
from tests.support import mail
from tests.support.daemon import Site
from tests.support.servers import temporary_home

LESSONS = 106_000
USERS = 1000


def cost(site, *arguments):
    """A command's CPU seconds, and the longest time for which it held the write lock."""
    before, longest, free_at = sum(os.times()[2:4]), 0, time.monotonic()
    process = site.spawn(*arguments, stdout=subprocess.DEVNULL)
    with closing(sqlite3.connect(site.db, timeout=0, isolation_level=None)) as connection:
        while process.poll() is None:
            try:
                connection.executescript("BEGIN IMMEDIATE; COMMIT")
                free_at = time.monotonic()
            except sqlite3.OperationalError:
                longest = max(longest, time.monotonic() - free_at)
            time.sleep(0.01)
    assert process.returncode == 0, arguments
    return sum(os.times()[2:4]) - before, longest


def large(corpus, home):
    """A shared model of about 106,000 lessons."""
    site, messages = Site(home), list(islice(variations(corpus, LESSONS), LESSONS))
    run(site, "train-from-folder", *lay_out(messages, home / "mail"))
    for number in range(3):
        run(site, "learn", "--spam", "--user=ada", raw=mail.unfamiliar(number))
    for command in (["undo", "--user=ada", "--since=1h"], ["db", "rebuild"], ["db", "expire"]):
        print("{}: {:.2f} s of CPU; the lock for at most {:.2f} s".format(" ".join(command), *cost(site, *command)))


def users(corpus, home):
    """A rebuild with 1,000 users who each have a model of two lessons."""
    site = Site(home, "[users]\nshare = false")
    run(site, "train-from-folder", *lay_out(corpus[:1000], home / "mail"))
    (alone, _), engine = cost(site, "db", "rebuild"), site.engine()
    for user in range(USERS):
        for label, raw in corpus[2 * user : 2 * user + 2]:
            engine.learn(raw, Label(label), f"user{user}")
    engine.store.close()
    spent, held = cost(site, "db", "rebuild")
    print(f"{1000 * (spent - alone) / USERS:.1f} ms of CPU for each user; the lock for at most {held:.2f} s")


PARTS = {part.__name__: part for part in (large, users)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        sys.exit(__doc__)
    for name in sys.argv[2:] or PARTS:
        print(f"# {PARTS[name].__doc__}", flush=True)
        with temporary_home("upkeep-") as folder:
            PARTS[name](read_corpus(sys.argv[1]), folder)
