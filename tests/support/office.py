"""An office of twelve simulated people, who treat their mail as people do, and what they find in their folders.

Ham goes to a user by its sender, or without one by its corpus and subject, so each has mail of their own kind. Spam is
dealt at random. The first third of the mail is in their Maildirs on install day. The rest comes day by day, and each
evening everybody acts by their habit. One user may be a vandal, who junks all their good mail and rescues all their
spam. That user is never counted, vandal or not.
"""

import os
import random
import re
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

PRICES = {("ham", "spam"): 10, ("ham", "unsure"): 1, ("spam", "inbox"): 1, ("spam", "unsure"): 0.2}
PLACES = {".Junk": "spam", ".Spam": "spam", ".Unsure": "unsure", "": "inbox"}


class Habit(NamedTuple):
    ham_to: str  # the folder for good mail, once read
    spam_to: str  # the folder for spam that they come across
    looks_in: tuple[str, ...]
    has_history: bool = True


HABITS = {
    "tidy": Habit("", ".Junk", ("inbox", "unsure", "spam")),
    "filer": Habit(".Clients", ".Junk", ("inbox", "unsure", "spam")),
    "newcomer": Habit("", ".Junk", ("inbox", "unsure"), has_history=False),
    "reporter": Habit(".Trash", ".Junk", ("inbox",)),  # keeps nothing but spam
    "deleter": Habit("", ".Trash", ("inbox", "unsure")),
    "hoarder": Habit("", "", ("inbox",)),  # leaves spam in the inbox, and opens a third of it
}
USERS = [f"{habit}{number}" for number in (1, 2) for habit in HABITS]
SUSPECT = "tidy2"


class Letter(NamedTuple):
    user: str
    label: str
    raw: bytes


def deal(corpora, draw):
    """In order of arrival, with each corpus's ham and spam spread evenly. A corpus is a list of (label, bytes)."""
    chance, timed = random.Random(draw), []
    for number, corpus in enumerate(corpora):
        owners = random.Random(draw).sample(USERS, len(USERS))[number :: len(corpora)]
        for label in ("ham", "spam"):
            raws = [on_the_wire(raw) for kind, raw in corpus if kind == label]
            for place, raw in enumerate(raws):
                user = chance.choice(USERS) if label == "spam" else owners[crc32(correspondent(raw)) % len(owners)]
                timed.append(((place + 0.5) / len(raws), Letter(user, label, raw)))
    return [letter for _, letter in sorted(timed)]


def on_the_wire(raw: bytes) -> bytes:
    return re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom .*\n", b"", raw))


def correspondent(raw: bytes) -> bytes:
    head = raw.partition(b"\r\n\r\n")[0].lower()
    for pattern in (
        rb"list-id:\s*(.+)",
        rb"from:[^@]*@(?:[\w-]+\.)*?([\w-]+\.\w+)(?![\w.-])",
        rb"subject:(?: *re *:)*(.*)",
    ):
        if found := re.search(rb"(?m)^" + pattern, head):
            return found[1]
    return head


class Maildirs:
    def __init__(self, root: Path) -> None:
        self.root, self.written = root, 0
        for user in USERS:
            self.folder(user, "")

    def folder(self, user: str, name: str) -> Path:
        path = self.root / user / "Maildir" / name
        for part in ("cur", "new", "tmp"):
            (path / part).mkdir(parents=True, exist_ok=True)
        return path

    def write(self, letter: Letter, name: str, flags: str, age: float) -> Path:
        self.written += 1
        when = time.time() - age
        path = self.folder(letter.user, name) / "cur" / f"{int(when)}.M{self.written}.office:2,{flags}"
        path.write_bytes(letter.raw)
        os.utime(path, (when, when))
        return path

    def unread(self, user: str) -> dict[int, Path]:
        """By inode, which a move keeps."""
        return {path.stat().st_ino: path for path in (self.root / user / "Maildir").glob("**/new/*")}


def wanted(letter: Letter) -> tuple[str, str]:
    """The folder and the flags that its owner gives a message."""
    habit = HABITS[letter.user[:-1]]
    if letter.label == "ham":
        return habit.ham_to, "S"
    return habit.spam_to, "S" if crc32(letter.raw) % 3 == 0 else ""


def run(letters, home, install, days=30, has_vandal=False):
    """Counts messages by habit, label and the place where they were found.

    `install` takes the Maildirs and gives the filter, which has `deliver(letter)`, returning the file's inode,
    `moved(path, label)` and `settle()`.
    """
    past, future, found = letters[: len(letters) // 3], letters[len(letters) // 3 :], Counter()
    boxes = Maildirs(home / "mail")
    for place, letter in enumerate(past):
        if HABITS[letter.user[:-1]].has_history:
            boxes.write(letter, *wanted(letter), age=86400 * (1 + 90 * (1 - place / len(past))))
    site = install(boxes)
    for day in range(days):
        today = future[day * len(future) // days : (day + 1) * len(future) // days]
        delivered = [(site.deliver(letter), letter) for letter in today]
        site.settle()
        unread = {inode: path for user in USERS for inode, path in boxes.unread(user).items()}
        for inode, letter in delivered:
            path = unread[inode]
            lies_in = path.parent.parent.name.removeprefix("Maildir")
            place = PLACES[lies_in]
            if letter.user != SUSPECT:
                found[letter.user[:-1], letter.label, place] += 1
            elif has_vandal:
                letter = letter._replace(label="ham" if letter.label == "spam" else "spam")
            is_met = place in HABITS[letter.user[:-1]].looks_in and (letter.label, place) != ("spam", "spam")
            name, flags = wanted(letter) if is_met else (lies_in, "")
            path = path.rename(boxes.folder(letter.user, name) / "cur" / f"{path.name.partition(':')[0]}:2,{flags}")
            if is_met and name == ".Junk":
                site.moved(path, "spam")
            elif is_met and letter.label == "ham" and place != "inbox":
                site.moved(path, "ham")
        site.settle()
    return found


def cost(found, habit: str | None = None) -> float:
    return sum(PRICES.get((label, place), 0) * n for (who, label, place), n in found.items() if habit in (None, who))


def total(found, label: str, place: str, habit: str | None = None) -> int:
    return sum(found[who, label, place] for who in HABITS if habit in (None, who))
