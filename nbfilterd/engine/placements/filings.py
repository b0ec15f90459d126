"""Placements of mail that a door has filed itself, so that a move made before any watcher has looked still counts.

Delivery does not wait for the store, so they are written a little later, and the watcher may have come first.
"""

from typing import NamedTuple, Self

from nbfilterd.common.domain import Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import Event, Sighting, key_of
from nbfilterd.engine.placements.tracker import MoveTracker
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.store import placements
from nbfilterd.store.placements import Placement, Placer

_KEPT_BYTES = 256 << 10


class Filing(NamedTuple):
    user: str
    role: Role
    start: bytes  # of the stamped message

    @classmethod
    def of(cls, user: str, role: Role, stamped: bytes) -> Self:
        return cls(user, role, stamped[:_KEPT_BYTES])


def note_filings(engine: Engine, filings: list[Filing]) -> None:
    keyed, rescued = [(key_of(filing.start), filing) for filing in filings], []
    with engine.store.writing() as connection:
        for key, filing in keyed:
            seen = placements.find(connection, filing.user, [key.identity]).get(key)
            if seen is None or (seen.placer is Placer.UNKNOWN and seen.role is not filing.role):
                ours = Placement(filing.role, Placer.FILTER, stamped_verdict(filing.start))
                placements.save(connection, filing.user, {key: ours})
                if seen is not None:
                    rescued.append((filing.user, Sighting(filing.start, key, seen.role, Event.ARRIVED)))
    for user, moved in rescued:  # the watcher saw where it went, but could not know that it was a move
        MoveTracker[bytes](engine, user, engine.config.folders, lambda raws: zip(raws, raws, strict=True)).report(
            [moved]
        )
