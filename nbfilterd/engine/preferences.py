"""Read and change a user's settings. Every daemon follows a change within a second."""

from enum import StrEnum

from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.filing import keeps_unsure
from nbfilterd.engine.judging.lookups import StoredLookups
from nbfilterd.store import preferences


class UnsurePlace(StrEnum):
    FOLDER = "folder"
    INBOX = "inbox"


def unsure_place(engine: Engine, user: str) -> UnsurePlace:
    return UnsurePlace.INBOX if keeps_unsure(StoredLookups(engine.store), user) else UnsurePlace.FOLDER


def choose_unsure_place(engine: Engine, user: str, place: UnsurePlace) -> None:
    with engine.store.writing() as connection:
        preferences.put(connection, user, preferences.UNSURE_FOLDER, "INBOX" if place is UnsurePlace.INBOX else None)
