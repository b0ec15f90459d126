"""Moves that a mail server reports as they happen, through the IMAPSieve recipe: which of them are corrections."""

from enum import Enum, auto

from nbfilterd.common.domain import Label, Role, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.mass_moves import ANY_DELIVERY, ROLES, hold_if_mass_move
from nbfilterd.engine.placements.rule import key_of
from nbfilterd.engine.placements.tracker import moves_in_hand
from nbfilterd.mail.probe import is_probe
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.store import lessons, placements
from nbfilterd.store.placements import Key, Placement, Placer


class Told(Enum):
    """What the client that reports a lesson knows of it."""

    LESSON = auto()  # somebody asks for it, as with `spamc -L`
    MOVED = auto()
    MAYBE_MOVED = auto()  # the server did not see where the message came from, as when a client moves it by APPEND


def is_correction(engine: Engine, user: str, raw: bytes, label: Label, told: Told) -> bool:
    """Part of a mass move is none, and is recorded as held. Nor is a test message of `doctor`, however it is told."""
    if is_probe(raw):
        return False
    delivery = key_of(raw)
    if label is Label.SPAM and moves_in_hand(engine, user, [delivery]).get(delivery) is Role.SPAM:
        return False  # the server also reports our own IMAP door's moves
    if told is Told.LESSON:
        return True
    key = Key(delivery.identity, ANY_DELIVERY)
    moved = {key: Placement(ROLES[label])}
    with engine.store.reading() as connection:
        lesson = lessons.find(connection, user, [key.identity]).get(key.identity)
        placed = placements.find(connection, user, [key.identity])
    if any(last.placer is Placer.HELD and last.role is ROLES[label.other] for last in placed.values()):
        with engine.store.writing() as connection:  # it is being moved back
            placements.save(connection, user, moved)
        return False
    before = Verdict(lesson.label) if lesson else stamped_verdict(raw) or Verdict.HAM
    if told is Told.MAYBE_MOVED and before is Verdict(label):
        return False
    return not hold_if_mass_move(engine, user, label, moved, lambda: [engine.prepare(raw)])
