"""The review page and `trace`, with as many records as the defaults allow, or a multiple of that.

python -m benchmarks.help_desk INDEX [PART...]
"""

import os
import random
import sqlite3
import statistics
import time
from contextlib import closing

from msgspec.structs import replace

from benchmarks.measuring import cpu_seconds, main, run, seconds
from nbfilterd.common.domain import DAY, Judgement, Label, Reason, Role, Verdict
from nbfilterd.config.site import Storage
from nbfilterd.config.web import Web
from nbfilterd.engine.deliveries.record import Copy, save_copies, summarise
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.store import activity, schema
from nbfilterd.store.stays import Stay
from tests.support.daemon import Site
from tests.support.web import WebSite

USERS, ROUNDS, BATCH = 1000, 5, 5000
VERDICTS = [Verdict.HAM] * 15 + [Verdict.SPAM] * 4 + [Verdict.UNSURE]
ROLES = {Verdict.HAM: Role.INBOX, Verdict.SPAM: Role.SPAM, Verdict.UNSURE: Role.UNSURE}


def at_the_limit(corpus, home):
    """50,000 review records and 200,000 deliveries, of 1,000 users"""
    _measure(corpus, home, 1)


def at_ten_times(corpus, home):
    """500,000 review records and 2,000,000 deliveries"""
    _measure(corpus, home, 10)


def _measure(corpus, home, times):
    records, traces, web = times * Web().max_records, times * Storage().max_traces, WebSite(Site(home))
    web.configure(keys=f"max_records = {records}", more=f"[store]\nmax_traces = {traces}")
    last = _fill(web.site, corpus[:1000], records // times, traces // times)
    _multiply(web.site.db, times)
    print(f"store: {os.path.getsize(web.site.db) / 1e6:.0f} MB")  # noqa: PTH202
    with web.site.serving() as daemon:
        time.sleep(5)  # for its first look through the records
        why = f"/why?message={last.message.identity.hex()}&owner={last.user}"
        pages = ["/review", "/review?verdict=all", "/review?q=no+such+sender", "/lessons", "/", why]
        for name, client, paths in (
            ("user", web.signed_in(last.user), pages),
            ("admin", web.signed_in(), [*pages, "/users"]),
        ):
            for path in paths:
                assert client.get(path).status == 200
                before = cpu_seconds(daemon.process.pid)
                wall = statistics.median(seconds(lambda: client.get(path)) for _ in range(ROUNDS))  # noqa: B023
                cpu = (cpu_seconds(daemon.process.pid) - before) / ROUNDS
                print(f"{name:5} {path[:28]:28} {wall:6.3f} s, {cpu:6.3f} CPU s", flush=True)
    searches = (
        ["--user", last.user],
        ["--from", "nobody@example.org"],
        ["--from", "no name"],
        ["--message-id", "x@y"],
        [],
    )
    for options in searches:
        before = sum(os.times()[2:4])
        wall = seconds(lambda: run(web.site, "trace", *options))  # noqa: B023
        print(f"trace {' '.join(options):28} {wall:6.3f} s, {sum(os.times()[2:4]) - before:6.3f} CPU s", flush=True)


def _fill(site, corpus, records, traces):
    """Every copy is watched, and every user has had mail on each of 30 days. Returns the newest copy."""
    engine, chance, now = site.engine(), random.Random(1), time.time()
    for number, (label, raw) in enumerate(corpus[:300]):
        engine.learn(raw, Label(label), f"user{number % 20}")
    messages = [summarise(raw, read_excerpt(raw), engine.config) for _, raw in corpus]
    for first in range(0, traces, BATCH):
        copies = []
        for number in range(first, first + BATCH):
            message = replace(
                chance.choice(messages), identity=chance.randbytes(16), message_id=f"{number}@example.test"
            )
            message = message if number >= traces - records else replace(message, packed_excerpt=b"")
            judgement = Judgement(chance.choice(VERDICTS), Reason.SCORE, chance.random())
            moment, user = now - (traces - number) / traces * 25 * DAY, f"user{chance.randrange(USERS)}"
            copies.append(Copy(message, user, judgement, moment, "lmtp", f"{number:X}", "bounces@example.test", True))
        save_copies(engine, copies)
        with engine.store.writing() as connection:
            connection.execute(schema.stays.insert(), [{"user": copy.user, **_stay(copy)._asdict()} for copy in copies])
    with engine.store.writing() as connection:
        days = range(activity.today() - 29, activity.today())
        rows = [
            {"user": f"user{n}", "day": day, "kind": kind, "messages": 3}
            for n in range(USERS)
            for day in days
            for kind in Verdict
        ]
        connection.execute(schema.activity.insert(), rows)
    engine.store.close()
    return copies[-1]


def _multiply(path, times):
    """Each record again, of another message a moment earlier. Far quicker than making them one by one."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000")
        for table in (schema.reviews, schema.deliveries, schema.stays):
            changed = {"identity": "CAST(identity || char(n) AS BLOB)", "seen_at": "seen_at - n"}
            columns = ", ".join(changed.get(column.name, f'"{column.name}"') for column in table.c)
            numbers = " UNION ".join(f"SELECT {n} AS n" for n in range(times))
            database.execute(f"INSERT INTO {table.name} SELECT {columns} FROM {table.name}, ({numbers}) WHERE n > 0")
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def _stay(copy):
    role = ROLES[copy.judgement.verdict]
    return Stay(copy.message.identity, copy.seen_at, copy.user, role.title(), copy.queue_id, role, b"delivery")


if __name__ == "__main__":
    main(__doc__, at_the_limit, at_ten_times)
