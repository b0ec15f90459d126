"""What the benchmarks share: corpora, clocks, and the cost of a tree of processes. Linux only."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.mta import Milter
from tests.support.daemon import Site
from tests.support.mail import write_folder
from tests.support.servers import temporary_home

ROUNDS = 5
SETTLING_SECONDS = 1.2  # until the daemon has written its records of the last message


def main(usage, *parts):
    """Run the parts that the command line names, or all. Each is given the corpus and an empty folder."""
    named = {part.__name__: part for part in parts}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(named):
        sys.exit(f"{usage}\nPART: {' '.join(named)}")
    for name in sys.argv[2:] or named:
        print(f"# {named[name].__doc__}", flush=True)
        with temporary_home("benchmark-") as home:
            named[name](read_corpus(sys.argv[1]), home)


def milter_site(home, corpus, settings=""):
    site = Site(home, f'[milter]\nlisten = "unix:{home}/milter"\n{settings}')
    run(site, "train-from-folder", *lay_out(corpus, home / "mail"))
    return site


def read_corpus(index):
    """(label, bytes) for each line of an index."""
    rows = (line.split(maxsplit=1) for line in Path(index).read_text().splitlines())
    return [(label, (Path(index).parent / path).read_bytes()) for label, path in rows]


def lay_out(corpus, home):
    """A folder for each label, and the options that make `train-from-folder` learn them."""
    folders = {
        kind: write_folder(home / kind, [raw for label, raw in corpus if label == kind]) for kind in ("spam", "ham")
    }
    return [f"--{kind}={folder}" for kind, folder in folders.items()]


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(*works, rounds=ROUNDS):
    """The median time of each. They take turns, so that a slow spell of the machine is shared."""
    return [statistics.median(times) for times in zip(*[list(map(seconds, works)) for _ in range(rounds)], strict=True)]


def run(site, *arguments, raw=b""):
    process = site.spawn(*arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    process.communicate(raw)
    assert process.returncode == 0, arguments


def percentile(values, share):
    return sorted(values)[int(len(values) * share)]


def tree(*pids):
    children = []
    for found in [found for pid in pids for found in Path(f"/proc/{pid}/task").glob("*/children")]:
        with suppress(OSError):  # here and below: a process ended under our eyes
            children += map(int, found.read_text().split())
    return [*pids, *(tree(*children) if children else [])]


def cpu_seconds(*pids):
    """With that of the threads and children that have ended."""
    total = 0
    for pid in tree(*pids):
        with suppress(OSError):
            ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            own = time.clock_gettime(~pid << 3 | 2)  # the id of that process's CPU clock
            total += own + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    return total


def costs(works, rounds=3):
    """For each name, the median CPU seconds that its (pids, work) takes. They take turns, as in `medians`."""
    spent = {name: [] for name in works}
    for _ in range(rounds):
        for name, (pids, work) in works.items():
            before = cpu_seconds(*pids)
            work()
            time.sleep(SETTLING_SECONDS)
            spent[name].append(cpu_seconds(*pids) - before)
    return {name: statistics.median(each) for name, each in spent.items()}


def memory_mb(*pids):
    """PSS: a page that several processes share counts once."""
    total = 0
    for pid in tree(*pids):
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return total / 1024


def open_files(*pids):
    return sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in tree(*pids))


def ask_milter(address, raw, user="user"):
    """One message on a new connection, as Postfix sends it. Returns our stamp, if it got one."""
    with closing(Milter(address)) as milter:
        edits = milter.send(raw, "sender@example.test", [f"{user}@example.test"]).headers
    return next((edit.value.decode().strip() for edit in edits if edit.name == b"X-Nbfilterd"), "")


def waits(address, messages):
    return [seconds(lambda raw=raw: ask_milter(address, raw)) for raw in messages]
