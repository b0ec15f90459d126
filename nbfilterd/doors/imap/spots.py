"""How the record of where mail lies names a message in an IMAP folder: by UIDVALIDITY and UID."""

from collections.abc import Iterable

from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.faults import Spot
from nbfilterd.doors.imap.layout import decoded
from nbfilterd.engine.deliveries.whereabouts import Located
from nbfilterd.engine.placements.rule import Sighting


def located(seen: Sighting[Spot]) -> Located:
    folder, validity, uid = seen.handle
    return Located(decoded(folder), f"{validity} {uid}", seen)


def uids_at(validity: int, spots: Iterable[str]) -> list[int]:
    """Those from before a renumbering are left out."""
    return [int(uid) for numbering, uid in map(str.split, spots) if int(numbering) == validity]


def still_there(client: ImapClient, spots: list[str]) -> set[str]:
    """In the open folder. One command."""
    validity = client.opened[1]
    uids = uids_at(validity, spots)
    return (
        {f"{validity} {uid}" for uid in client.find("UID", f"{min(uids)}:{max(uids)}", "UNDELETED")} if uids else set()
    )
