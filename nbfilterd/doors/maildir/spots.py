"""How the record of where mail lies names a Maildir's folders and files. On disk, neither name need be text."""

from collections.abc import Iterable

from nbfilterd.common.log import printable
from nbfilterd.engine.deliveries.whereabouts import Located, Whereabouts
from nbfilterd.engine.placements.rule import Sighting
from nbfilterd.mailbox.maildir.files import MessageFile
from nbfilterd.mailbox.maildir.names import folder_name


def folder_of(directory: str) -> str:
    return printable(folder_name(directory))


def spot_of(entry: MessageFile) -> str:
    return printable(entry.unique)


def located(seen: Sighting[MessageFile]) -> Located:
    return Located(folder_of(seen.handle.directory), spot_of(seen.handle), seen)


def note_listing(whereabouts: Whereabouts, directory: str, entries: Iterable[MessageFile]) -> None:
    """What is flagged as deleted has gone."""
    whereabouts.note_departures(folder_of(directory), lambda _: {spot_of(e) for e in entries if "T" not in e.flags})
