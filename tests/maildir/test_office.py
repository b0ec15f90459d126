"""A small seeded office, on mail with a vocabulary as wide as real mail's. Nothing is trained by hand."""

import random

import pytest

from nbfilterd.doors.maildir.scan import Scan
from nbfilterd.engine.upkeep.rebuild import check
from nbfilterd.mail.stamp import stamp
from nbfilterd.mailbox.maildir import files
from tests.support import mail, office
from tests.support.daemon import Site


class Filter:
    def __init__(self, engine, boxes):
        self.engine, self.boxes = engine, boxes
        self.settle()

    def deliver(self, letter):
        judgement = self.engine.classify(letter.raw, letter.user)
        name = {"ham": "", "unsure": ".Unsure", "spam": ".Junk"}[judgement.destination]
        path = self.boxes.write(letter._replace(raw=stamp(letter.raw, judgement, False)), name, "", 0)
        return path.rename(path.parents[1] / "new" / path.name.partition(":")[0]).stat().st_ino

    def moved(self, path, label):
        """It sees that for itself."""

    def settle(self):
        for user in sorted(office.USERS, key=lambda user: not (self.boxes.folder(user, "") / ".Junk").exists()):
            roles = files.folders_in(maildir := self.boxes.folder(user, ""), self.engine.config.folders)
            Scan(self.engine, user, maildir, lambda: None).run(roles, roles)


def letter(label, number):
    """Each correspondent has words of their own, beside their kind's and the common ones."""
    chance = random.Random(f"{label} {number}")
    writer = chance.randrange(60 if label == "ham" else 10_000)
    stems = [label, label, f"{label}{writer}x", "common", "common"]
    words = [f"{chance.choice(stems)}{int(3000 ** chance.random())}" for _ in range(80)]
    return label, mail.message(" ".join(words[:5]), " ".join(words[5:]), f"writer@{label}{writer}.example")


def run(home, has_vandal):
    corpus = [letter(label, number) for label, count in (("ham", 420), ("spam", 240)) for number in range(count)]
    engine = Site(home).engine()
    found = office.run(office.deal([corpus], 0), home, lambda boxes: Filter(engine, boxes), 3, has_vandal)
    assert check(engine) == []
    return found


@pytest.mark.parametrize("has_vandal", [False, True])
def test_every_habit_is_served_with_or_without_a_vandal(tmp_path, has_vandal):
    found = run(tmp_path, has_vandal)
    for habit in office.HABITS:
        ham, spam = (
            [office.total(found, it, place, habit) for place in ("inbox", "unsure", "spam")] for it in ("ham", "spam")
        )
        assert ham[0] >= 0.95 * sum(ham) > 0, habit
        assert ham[2] == spam[0] == 0, habit
        assert spam[2] >= 0.7 * sum(spam) > 0, habit
