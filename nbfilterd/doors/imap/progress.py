"""How far an account has been read, and the moves in hand. Stored as one mark, so it changes all at once."""

from collections.abc import Mapping

from msgspec import Struct

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.engine.placements import Key, Keywords
from nbfilterd.engine.placements.rule import Event

Trace = tuple[int, bytes]
"""Enough to find a message again: when the server received it, and a part of its key."""


class Cursor(Struct, array_like=True):
    role: Role
    validity: int = 0  # none for a folder that is never read
    next_uid: int = 1  # every lower UID has been dealt with
    modseq: int | None = None
    size: int = 0
    junk: frozenset[int] = frozenset()
    not_junk: frozenset[int] = frozenset()
    listed_below: int = 0  # lower UIDs were there when the cursor was made, and are reported as `listed_as`
    listed_as: Event = Event.FOUND
    unfetched: frozenset[int] = frozenset()  # below next_uid, but the server would not give them
    traces: dict[int, Trace] = {}  # by UID, in Gmail's spam and unsure folders
    bare_junk: frozenset[int] = frozenset()
    bare_not_junk: frozenset[int] = frozenset()
    untouched: frozenset[int] = frozenset()  # last seen neither read, flagged nor answered

    @property
    def keywords(self) -> dict[Keywords, frozenset[int]]:
        return dict(zip(Keywords, (self.junk, self.not_junk, self.bare_junk, self.bare_not_junk), strict=True))

    def event(self, uid: int) -> Event:
        return self.listed_as if uid < self.listed_below else Event.ARRIVED


class Move(Struct, frozen=True, array_like=True):
    """Written down before the first command, so that after any failure we can tell whether the copy was made."""

    source: str
    validity: int
    uid: int
    key: Key
    verdict: Verdict
    target: str
    target_validity: int
    target_next_uid: int  # the copy, if there is one, has this UID or a higher one


class Progress(Struct):
    looked_at: float  # when the inbox was last known to hold nothing new
    unnoted_before: float = 0.0  # the inbox held older mail than this on day one, of which we have no placements
    is_day_one: bool = True
    cursors: dict[str, Cursor] = {}
    moves: list[Move] = []
    departed: set[Trace] = set()  # from those folders, and not yet seen in any other
    last_received: float = 0.0  # by the server's clock: when the inbox's last new mail, or day one's newest, came


def explain(name: str, role: Role, validity: int, departed: Mapping[str, Cursor]) -> Cursor | Event:
    """Where a folder that we have no good cursor for came from: the cursor that it had under another name, or else
    how to report its contents. `departed` are the cursors whose folders are gone or renumbered."""
    for old_name, cursor in departed.items():
        if cursor.validity == validity and old_name != name:
            return cursor if cursor.role is role else Event.FOUND
    if name in departed:
        return Event.RELISTED if departed[name].role is role else Event.FOUND
    # Some servers renumber a folder when it is renamed.
    may_be_renamed = any(cursor.role.broad is not role.broad for cursor in departed.values())
    return Event.FOUND if may_be_renamed else Event.ARRIVED
