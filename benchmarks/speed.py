"""nbfilterd and its peers side by side on one corpus, and each command that users call.

usage: python -m benchmarks.speed INDEX [PART...]        (INDEX: lines of "spam PATH" or "ham PATH")
"""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice

from benchmarks.measuring import (
    ask_milter,
    costs,
    lay_out,
    main,
    medians,
    memory_mb,
    milter_site,
    percentile,
    run,
    seconds,
    waits,
)
from benchmarks.peers import Bogofilter, Rspamd
from nbfilterd.common.domain import Label
from nbfilterd.engine.core import Engine
from nbfilterd.mail.raw import unwrap
from tests.support.daemon import Site

AT_ONCE = 16
TURN = 1000  # messages to one milter before the other's turn
SMALL_CORPUS = 1000  # is classified twice over


def compare(work, ours, theirs, unit, more_is_better=False):
    ratio = ours / theirs if more_is_better or unit == "MB" else theirs / ours
    print(f"{work:44}{ours:10.2f}{theirs:10.2f} {unit:12}{ratio:6.2f}x", flush=True)


def bulk(corpus, home):
    """Wall time to train and to classify, start-up included."""
    site, peer, options = Site(home / "bulk"), Bogofilter(home / "bogofilter"), lay_out(corpus, home / "all")
    folders = [home / "all/spam", home / "all/ham"]

    def train():
        shutil.rmtree(site.home)
        run(Site(site.home), "train-from-folder", *options)

    ours, theirs = medians(train, partial(peer.train, *folders))
    compare("train-from-folder, against bogofilter", ours, theirs, "s")
    with Rspamd() as rspamd:
        compare("train-from-folder, against rspamd", ours, seconds(partial(rspamd.train, corpus)), "s")
    folders *= 2 if len(corpus) < SMALL_CORPUS else 1
    times = medians(partial(run, site, "classify", *folders), partial(peer.classify, *folders))
    compare("classify, against bogofilter", *times, "s")


def milter(corpus, home):
    """Both milters learn the even messages, and are sent the odd ones, each on a new connection."""
    site, stream = milter_site(home, corpus[::2]), [raw for _, raw in corpus[1::2]]
    with Rspamd() as rspamd, site.serving() as daemon, ThreadPoolExecutor(AT_ONCE) as clients:
        rspamd.train(corpus[::2])
        servers = {home / "milter": [daemon.process.pid], rspamd.milter: rspamd.pids}
        waited, mail = {address: [] for address in servers}, {address: cycle(stream) for address in servers}

        def one_at_a_time(address):
            waited[address] += waits(address, islice(mail[address], TURN))

        def at_once(address):
            list(clients.map(partial(ask_milter, address), islice(mail[address], TURN)))

        for address in servers:
            waits(address, stream[:20])  # warm up
        for send, name in ((one_at_a_time, "one at a time"), (at_once, f"{AT_ONCE} at once")):
            spent = costs({address: (pids, partial(send, address)) for address, pids in servers.items()})
            compare(f"{name}, against rspamd", *[TURN / each for each in spent.values()], "per CPU s", True)
            compare("  memory, against rspamd and Redis", *[memory_mb(*pids) for pids in servers.values()], "MB")
        compare("p99 one at a time", *[1000 * percentile(each, 0.99) for each in waited.values()], "ms")


def commands(corpus, home):
    """Wall time of each command, with the whole corpus learned."""
    site, raw, index = milter_site(home, corpus), corpus[-1][1], sys.argv[1]
    for arguments in (["--help"], ["filter"], ["classify"], ["explain"], ["stats"], ["top-tokens"], ["db", "check"]):
        print(f"{' '.join(arguments):44}{medians(partial(run, site, *arguments, raw=raw))[0]:10.2f} s", flush=True)
    (taken,) = medians(partial(run, site, "evaluate", "--index", index), rounds=3)
    print(f"{'evaluate':44}{len(corpus) / taken:10.0f} messages a second")
    for user in ("", "ada"):
        times = corrections(site, corpus, user)
        name = f"a correction to {'a user' if user else 'the shared model'}, p50 and p95"
        print(f"{name:44}{percentile(times, 0.5):10.1f}{percentile(times, 0.95):10.1f} ms")


def corrections(site, corpus, user):
    """Milliseconds until each is on the disk. One in five contradicts the model, which is the most work."""
    committed, times = [], []
    engine = Engine(site.engine().config, lambda _: committed.append(time.perf_counter()))
    for number, (label, raw) in enumerate(corpus[-100:]):
        is_spam = (label == "spam") != (number % 5 == 0)
        began = time.perf_counter()
        engine.learn(b"Message-ID: <again%d>\n" % number + unwrap(raw), Label.SPAM if is_spam else Label.HAM, user)
        times.append(1000 * (committed.pop() - began))
    return times


if __name__ == "__main__":
    main(__doc__, milter, bulk, commands)
