"""What must not grow with the site. Steps and bytes are counted, so nothing is timed."""

import os
import time

from sqlalchemy import event

from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.engine.models import cache
from nbfilterd.engine.upkeep.removal import take_out
from nbfilterd.store import changes, lessons
from nbfilterd.store.lessons import Lesson
from tests.support import mail


def add_easy_lessons(engine, count):
    """Of many users, and outside the margin, as most of a grown model's are."""
    easy = [
        Lesson(f"user{number % 500}", os.urandom(16), Label.HAM, Origin.INFERRED, time.time(), in_shared=True)
        for number in range(count)
    ]
    with engine.store.writing() as connection:
        lessons.save(connection, [(lesson, b"") for lesson in easy])


def steps_of_a_lesson(engine, raw):
    steps = []
    database = engine.store.backend.engine

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    event.listen(database, "checkout", count)
    engine.learn(raw, Label.SPAM, "ada")
    event.remove(database, "checkout", count)
    return len(steps)


def test_a_lesson_takes_no_more_steps_among_many_lessons(site):
    engine = site.train().engine()
    engine.learn(mail.unfamiliar(0), Label.SPAM, "ada")
    add_easy_lessons(engine, 2500)
    few = steps_of_a_lesson(engine, mail.unfamiliar(1))
    add_easy_lessons(engine, 20_000)
    assert 0 < steps_of_a_lesson(engine, mail.unfamiliar(2)) < 1.5 * few


def test_taking_out_many_users_lessons_does_not_swell_the_log(site, monkeypatch):
    monkeypatch.setattr(cache, "BULK_SLACK_BYTES", 0)
    engine = site.train().engine()
    for number in range(30):
        engine.learn(mail.unfamiliar(number), Label.HAM, f"user{number}", Origin.INFERRED)
    with engine.store.reading() as connection:
        gone = [lesson for lesson in lessons.newest(connection, SHARED) if lesson.user != SHARED]
    assert len(take_out(engine, gone, {})) == 30
    with engine.store.reading() as connection:
        first, *later = changes.sizes(connection, SHARED)
    assert sum(later) <= first
    site.run("db", "check")
