"""The office of docs/accuracy.md: nbfilterd beside bogofilter, each installed for twelve simulated users.

usage: python -m benchmarks.office CORPORA [--draws N] [--vandal] [--only NAME]

CORPORA holds the folders enron1, enron2, sa and modern, each with an `index`. The daemon is not trained by hand, and
takes the mail by LMTP. bogofilter has one word list, from everybody's Junk and read mail, that learns from all moves.
"""

import argparse
import smtplib
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measuring import cpu_seconds, read_corpus
from benchmarks.peers import Bogofilter
from tests.support import office
from tests.support.daemon import Site

OFFICES = {"enron": ("enron1", "enron2"), "sa": ("sa",), "modern": ("modern",)}
QUIET_SECONDS, IDLE_SHARE = 0.6, 0.04


class Nbfilterd:
    def __init__(self, home, stack, boxes):
        pattern, self._socket, self._boxes = f"{boxes.root}/{{local}}/Maildir", home / "lmtp.sock", boxes
        config = (
            f'[lmtp]\nlisten = "unix:{self._socket}"\ndeliver = "maildir:{pattern}"\n[maildir]\nwatch = "{pattern}"'
        )
        self._daemon = stack.enter_context(Site(home / "site", config).serving())
        self.settle(2)

    def deliver(self, letter):
        before = self._boxes.unread(letter.user)
        with smtplib.LMTP(str(self._socket), local_hostname="localhost") as server:
            server.sendmail("sender@elsewhere.test", [letter.user], letter.raw)
        (inode,) = self._boxes.unread(letter.user).keys() - before.keys()
        return inode

    def moved(self, path, label):
        """It sees that for itself."""

    def settle(self, quiet=QUIET_SECONDS):
        spent = -1.0
        while (now := cpu_seconds(self._daemon.process.pid)) - spent > IDLE_SHARE * quiet:
            spent = now
            time.sleep(quiet)


class Peer:
    def __init__(self, home, stack, boxes):
        self._filter, self._boxes = Bogofilter(home), boxes
        for path in sorted(boxes.root.glob("*/Maildir/**/cur/*")):
            if (folder := path.parent.parent.name) != ".Trash" and (folder == ".Junk" or path.name.endswith("S")):
                self._filter.learn(path, "spam" if folder == ".Junk" else "ham")

    def deliver(self, letter):
        path = self._boxes.write(letter, "", "", 0)
        folder = self._boxes.folder(
            letter.user, {"ham": "", "unsure": ".Unsure", "spam": ".Junk"}[self._filter.verdict(path)]
        )
        return path.rename(folder / "new" / path.name.partition(":")[0]).stat().st_ino

    def moved(self, path, label):
        self._filter.learn(path, label)

    def settle(self):
        """It learns at once."""


def run(kind, letters, has_vandal):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="office-")))
        return office.run(letters, home, partial(kind, home, stack), has_vandal=has_vandal)


def row(name, found, habit=None):
    places = ("inbox", "unsure", "spam")
    ham, spam = (" / ".join(f"{office.total(found, it, place, habit):,}" for place in places) for it in ("ham", "spam"))
    print(f"| {name} | {ham} | {spam} | {office.cost(found, habit):,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__.split("usage: ")[1])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--vandal", action="store_true")
    parser.add_argument("--only", choices=OFFICES)
    given, totals, ratios = parser.parse_args(), {Nbfilterd: Counter(), Peer: Counter()}, []
    for name in [given.only] if given.only else OFFICES:
        corpora = [read_corpus(given.corpora / each / "index") for each in OFFICES[name]]
        for draw in range(given.draws):
            found = {kind: run(kind, office.deal(corpora, draw), given.vandal) for kind in totals}
            for kind, label in ((Nbfilterd, "nbfilterd"), (Peer, "bogofilter")):
                totals[kind] += found[kind]
                row(f"`{name}`, draw {draw}, {label}", found[kind])
            ratios.append(office.cost(found[Nbfilterd]) / office.cost(found[Peer]))
    for habit in (*office.HABITS, None):
        row(f"{habit or 'everybody'}, nbfilterd", totals[Nbfilterd], habit)
        row(f"{habit or 'everybody'}, bogofilter", totals[Peer], habit)
    print(f"cost, as a share of bogofilter's: {geometric_mean(ratios):.2f}, at worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
