"""nbfilterd and its peers side by side on one corpus, then each command that users call.

usage: python -m benchmarks.speed INDEX        (lines of "spam PATH" or "ham PATH")
"""

import shutil
import sys
import time
from collections import defaultdict
from functools import partial

from benchmarks.measuring import cpu_seconds, lay_out, medians, memory_mb, percentile, read_corpus, run, seconds, waits
from benchmarks.peers import Bogofilter, Rspamd
from nbfilterd.common.domain import Label
from nbfilterd.engine.core import Engine
from nbfilterd.mail.raw import unwrap
from tests.support.daemon import Site
from tests.support.servers import free_ports, temporary_home

TURN = 50  # messages to one milter before the other's turn
SMALL_CORPUS = 1000  # is classified twice over, and sent to the milters five times


def compare(work, ours, theirs, unit, more_is_better=False):
    ratio = ours / theirs if more_is_better or unit == "MB" else theirs / ours
    print(f"{work:44}{ours:10.2f}{theirs:10.2f} {unit:12}{ratio:6.2f}x", flush=True)


def in_bulk(corpus, home):
    site, peer, options = Site(home / "bulk"), Bogofilter(home / "bogofilter"), lay_out(corpus, home / "all")
    folders = [home / "all/spam", home / "all/ham"]

    def train():
        shutil.rmtree(site.home)
        run(Site(site.home), "train-from-folder", *options)

    ours, theirs = medians(train, partial(peer.train, *folders))
    compare("train-from-folder, against bogofilter", ours, theirs, "s")
    with Rspamd(home / "rspamd-all") as rspamd:
        compare("train-from-folder, against rspamd", ours, seconds(partial(rspamd.train, corpus)), "s")
    folders *= 2 if len(corpus) < SMALL_CORPUS else 1
    times = medians(partial(run, site, "classify", *folders), partial(peer.classify, *folders))
    compare("classify, against bogofilter", *times, "s")
    return site


def as_milter(corpus, home):
    """Both learn the even messages, and are sent the odd ones, each on a new connection."""
    site = Site(home / "daemon", f'[milter]\nlisten = "unix:{home}/milter"')
    run(site, "train-from-folder", *lay_out(corpus[::2], home / "even"))
    messages = [raw for _, raw in corpus[1::2]] * (5 if len(corpus) < SMALL_CORPUS else 1)
    with Rspamd(home / "rspamd") as rspamd, site.serving() as daemon:
        rspamd.train(corpus[::2])
        servers = {home / "milter": [daemon.process.pid], rspamd.milter: rspamd.pids}
        spent, waited = defaultdict(float), defaultdict(list)
        for address in servers:
            waits(address, messages[:20])  # warm up
        for start in range(0, len(messages), TURN):
            for address, pids in servers.items():
                before = cpu_seconds(*pids)
                waited[address] += waits(address, messages[start : start + TURN])
                spent[address] += cpu_seconds(*pids) - before
        rates = [len(messages) / spent[address] for address in servers]
        compare("milter, against rspamd", *rates, "per CPU s", more_is_better=True)
        compare("milter p99, against rspamd", *[1000 * percentile(waited[each], 0.99) for each in servers], "ms")
        compare("memory, against rspamd and Redis", *[memory_mb(*pids) for pids in servers.values()], "MB")

    site.configure(site.config_path.read_text() + f'\n[web]\nlisten = "127.0.0.1:{free_ports(1)[0]}"\nreview = true')
    with site.serving() as daemon:
        waits(home / "milter", messages[:20])
        before = cpu_seconds(daemon.process.pid)
        waits(home / "milter", messages)
        rate = len(messages) / (cpu_seconds(daemon.process.pid) - before)
        compare("milter with review on, against rspamd", rate, rates[1], "per CPU s", more_is_better=True)


def commands(site, corpus, index):
    raw = corpus[-1][1]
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


def main(index):
    corpus = read_corpus(index)
    print(f"{'':44}{'nbfilterd':>10}{'peer':>10}")
    with temporary_home("speed-") as home:
        site = in_bulk(corpus, home)
        as_milter(corpus, home)
        commands(site, corpus, index)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
