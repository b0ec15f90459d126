"""Learning from mail that people read and keep, and not learning from their slips."""

import pytest

from nbfilterd.engine.learning import selection
from nbfilterd.engine.upkeep.rebuild import check
from nbfilterd.mail.identity import identity
from tests.support import models
from tests.support.mail import ham, spam, unfamiliar
from tests.support.maildir_box import STAMP, Box


@pytest.fixture
def box(site):
    box = Box(site.train())
    box.look()
    return box


@pytest.mark.parametrize("flag", "SFR")
def test_mail_that_is_read_flagged_or_answered_is_ham_until_it_is_junked(box, site, flag):
    raw = ham(0, STAMP.format("ham"))
    path = box.put("", raw)
    assert box.look() == {}
    path = box.flag(path, flag)
    assert box.look() == {identity(raw): "ham inferred"}
    assert site.lessons() == (40, 41)
    box.move(path, ".Junk")
    assert box.look() == {identity(raw): "spam correction"}
    assert site.lessons() == (41, 40)


def test_mail_that_is_filed_is_ham_and_what_is_opened_and_deleted_is_not(box):
    filed, deleted, in_unsure = box.put("", ham(0)), box.put("", ham(1), "S"), box.put(".Unsure", ham(2))
    assert box.look() == {identity(ham(1)): "ham inferred"}
    box.move(filed, ".Clients", "S")
    box.move(deleted, ".Trash", "S")
    box.flag(in_unsure, "S")
    assert box.look() == {identity(ham(0)): "ham inferred"}
    assert check(box.engine) == []


def test_day_one_takes_no_doubtful_ham_from_somebody_who_never_files_spam(site):
    hoarder, tidy = Box(site.train(), "hoarder"), Box(site, "tidy")
    for number in range(3):
        tidy.put(".Junk", spam(10 + number))
    for box, number in ((hoarder, 0), (tidy, 1)):
        box.put("", spam(number), "S")
        box.put(".Lists", ham(number), "S")
    assert hoarder.look() == {identity(ham(0)): "ham inferred"}
    assert tidy.look()[identity(spam(1))] == "ham inferred"


def test_mail_that_the_model_knows_well_stops_being_learned(site, monkeypatch):
    monkeypatch.setattr(selection, "ENOUGH", 40)
    site.configure("[folders]\nfirst_lessons = 10")
    box = Box(site.train())
    box.look()
    for raw in (*map(ham, range(20)), unfamiliar()):
        box.put("", raw, "S")
    assert box.look() == {identity(unfamiliar()): "ham inferred"}


@pytest.mark.parametrize(("first_part", "users"), [(0, ""), (8, ""), (70, "share = false"), (70, "trusted = ['ada']")])
def test_a_mass_move_into_junk_is_held_and_moving_it_back_cancels_it(site, caplog, first_part, users):
    site.configure(f"[folders]\nfirst_lessons = 20\n[users]\n{users}")
    box = Box(site.train())
    paths = [box.put("", ham(number), "S") for number in range(150)]
    lessons, counts, own = box.look(), models.counts(box.engine), models.counts(box.engine, "ada")
    moved = []
    for part in (paths[:first_part], paths[first_part:140], paths[140:]):
        moved += [box.move(path, ".Junk", "S") for path in part]
        box.look()
    assert "move-held user=ada label=spam" in caplog.text
    assert (box.look(), models.counts(box.engine)) == (lessons, counts)
    for path in moved:
        box.move(path, "", "S")
    assert (box.look(), models.counts(box.engine)) == (lessons, counts)
    assert models.counts(box.engine, "ada") == own
    assert own[:2] == (0, 20 if "share" in users else 0)
    assert check(box.engine) == []


def test_clearing_out_much_real_spam_is_learned(box):
    paths = [box.put("", spam(number)) for number in range(120)]
    box.look()
    for path in paths:
        box.move(path, ".Junk")
    assert list(box.look().values()) == ["spam correction"] * 120


def test_a_slip_just_after_day_one_leaves_that_days_lessons(site):
    box = Box(site.train())
    for raw in (*map(spam, range(5)), ham(900), *map(spam, range(5, 10))):
        box.put(".Junk", raw)
    for number in range(10):
        box.put("", ham(number), "S")
    paths = [box.put("", ham(number)) for number in range(10, 120)]
    lessons = box.look()
    for path in paths:
        box.move(path, ".Junk")
    assert box.look() == lessons
