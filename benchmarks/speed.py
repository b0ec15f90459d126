"""nbfilterd and its peers side by side on one corpus, and each command that users call.

usage: python -m benchmarks.speed INDEX [PART...]        (INDEX: lines of "spam PATH" or "ham PATH")
"""

import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.measuring import (
    ROUNDS,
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
RATE = "per CPU s"
SMALL_CORPUS = 1000  # is classified twice over


def compare(work, ours, theirs, unit):
    ratio = ours / theirs if unit in (RATE, "MB") else theirs / ours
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
    site, stream, rounds = milter_site(home, corpus[::2]), [raw for _, raw in corpus[1::2]], []
    with Rspamd() as rspamd:
        rspamd.train(corpus[::2])
        for _ in range(ROUNDS):
            with site.serving() as daemon:  # a new one, which has seen none of this mail's styles and domains
                ours = _load(home / "milter", [daemon.process.pid], stream)
            rounds.append((ours, _load(rspamd.milter, rspamd.pids, stream)))
    for work, unit in rounds[0][0]:
        ours, theirs = ([figures[work, unit] for figures in side] for side in zip(*rounds, strict=True))
        compare(work, statistics.median(ours), statistics.median(theirs), unit)


def _load(address, pids, stream):
    def rate(send, messages):
        return len(messages) / costs({address: (pids, partial(send, messages))}, rounds=1)[address]

    waits(address, stream[:20])  # warm up
    waited = []
    alone = rate(lambda messages: waited.extend(waits(address, messages)), stream)
    memory = memory_mb(*pids)
    with ThreadPoolExecutor(AT_ONCE) as clients:
        busy = rate(lambda messages: list(clients.map(partial(ask_milter, address), messages)), stream * 2)
    return {
        ("one at a time, against rspamd", RATE): alone,
        ("  99th percentile of the wait", "ms"): 1000 * percentile(waited, 0.99),
        ("  memory, against rspamd and Redis", "MB"): memory,
        (f"{AT_ONCE} at once, against rspamd", RATE): busy,
    }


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
