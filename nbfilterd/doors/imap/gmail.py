"""Notice mail that was archived from Gmail's Spam or Unsure. It is then only in All Mail, which we never follow.

All Mail gives no sign of that: what had a label was there all along. So we note what leaves those two folders, and
look in All Mail for whatever has turned up nowhere else. Mail that was deleted is not there.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from nbfilterd.common.domain import DAY, Role
from nbfilterd.doors.imap.client import ImapClient, ImapMessage
from nbfilterd.doors.imap.faults import Spot
from nbfilterd.doors.imap.follow import sighting
from nbfilterd.doors.imap.layout import ImapFolder, Layout
from nbfilterd.doors.imap.progress import Progress, Trace
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.mailbox.folders import GMAIL_PARENTS

MAX_TRACES = 2000
"""So many of the newest messages in each spam and unsure folder are followed."""


class Archiving:
    def __init__(self, client: ImapClient, layout: Layout, progress: Progress) -> None:
        self._client, self._layout, self._progress = client, layout, progress

    @property
    def _all_mail(self) -> ImapFolder | None:
        """By any two signs: its name is translated, and other servers' \\All holds no mail of its own."""
        for folder in self._layout.folders.values():
            is_named = folder.path[-1].lower() == "all mail"
            is_marked = not {r"\all", r"\allmail"}.isdisjoint(folder.flags)
            is_gmail = _is_gmails_own(folder) or self._client.has_capability("X-GM-EXT-1")
            if folder.role is Role.IGNORED and is_named + is_marked + is_gmail >= 2:
                return folder
        return None

    def note_arrivals(self, sightings: list[Sighting[Spot]]) -> None:
        if not sightings or self._all_mail is None:
            return
        cursors, elsewhere = self._progress.cursors, {_trace(seen) for seen in sightings if seen.event is Event.ARRIVED}
        self._progress.departed -= elsewhere
        for cursor in cursors.values():  # a client that moves by copying may remove the original much later
            cursor.traces = {uid: trace for uid, trace in cursor.traces.items() if trace not in elsewhere}
        for seen in sightings:
            if seen.role in (Role.SPAM, Role.UNSURE):
                cursors[seen.handle[0]].traces[seen.handle[2]] = _trace(seen)
        for cursor in cursors.values():
            cursor.traces = dict(sorted(cursor.traces.items())[-MAX_TRACES:])

    def note_departures(self, name: str) -> None:
        """In the open folder."""
        if traces := self._progress.cursors[name].traces:
            present = self._client.find("UID", f"{min(traces)}:*", "UNDELETED")
            self._progress.departed |= {traces.pop(uid) for uid in traces.keys() - present}

    def archived(self, departed: set[Trace]) -> list[Sighting[Spot]]:
        """Call it once all the folders that we follow have been looked at since these left."""
        if (all_mail := self._all_mail) is None:
            return []
        times = {received for received, _ in departed}
        for folder in self._layout.folders.values():
            if folder.role is Role.IGNORED and folder != all_mail and not _is_gmails_own(folder):
                times -= {int(each.received) for each in self._received_at(folder, times)}
        uids = [each.uid for each in self._received_at(all_mail, times)]
        live = (message for message in self._client.starts(uids) if not message.is_deleted)
        found = (sighting((*self._client.opened, each.uid), Role.ARCHIVE, Event.ARRIVED, each) for each in live)
        return [seen for seen in found if _trace(seen) in departed]

    def _received_at(self, folder: ImapFolder, times: set[int]) -> list[ImapMessage]:
        self._client.open(folder.name)
        return [each for each in self._client.summaries(sorted(self._around(times))) if int(each.received) in times]

    def _around(self, times: Iterable[int]) -> Iterator[int]:
        """Searches take whole days, in the server's own time zone. One covers each run of days."""
        days = {received // DAY + shift for received in times for shift in (-1, 0, 1)}
        firsts, lasts = (sorted(day for day in days if day + step not in days) for step in (-1, 1))
        for first, last in zip(firsts, lasts, strict=True):
            since = datetime.fromtimestamp(first * DAY, UTC).date()
            yield from self._client.find("SINCE", since, "BEFORE", since + timedelta(last - first + 1))


def _is_gmails_own(folder: ImapFolder) -> bool:
    """As Starred and Important are, which are views."""
    return folder.path[0].lower() in GMAIL_PARENTS


def _trace(seen: Sighting[Spot]) -> Trace:
    return int(seen.received), seen.key.identity[:6] + seen.key.delivery[:2]
