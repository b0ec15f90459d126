"""File judged mail: write down each move with its placement, then make it, and finish whatever was left undone."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Literal

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Judgement, Role, Verdict
from nbfilterd.doors.imap import mover
from nbfilterd.doors.imap.client import Client, Message, Refused
from nbfilterd.doors.imap.follow import Spot
from nbfilterd.doors.imap.layout import INBOX, Layout
from nbfilterd.doors.imap.progress import Move, Progress
from nbfilterd.engine.placements.rule import Sighting
from nbfilterd.store import Store, placements
from nbfilterd.store.placements import Key, Placement, Placer

RETRY_SECONDS = 60
"""How soon a move that the server refused, as for quota, is tried again."""

MAX_WAITING_MOVES = 500
"""While this many moves are being refused, further mail stays in the inbox."""


class Filer:
    def __init__(
        self, account: str, user: str, store: Store, client: Client, layout: Layout, progress: Progress
    ) -> None:
        self._account, self._user, self._store = account, user, store
        self._client, self._layout, self._progress = client, layout, progress
        self._retry_at = 0.0
        self.refusal: Refused | None = None

    def file(
        self,
        judged: Sequence[tuple[Sighting[Spot], Judgement]],
        commit: Callable[[dict[Key, Placement]], None],
        observe: bool,
    ) -> list[Move]:
        """`commit` stores the progress together with these placements. Returns the moves that were made."""
        placed, moves = {}, []
        for verdict, group in groupby(sorted(judged, key=_verdict), _verdict):
            sightings = [seen for seen, _ in group]
            for seen in sightings:
                placed[seen.key] = Placement(Role.ORDINARY, Placer.FILTER, verdict or None, seen.keywords)
            if not verdict or observe or len(self._progress.moves) >= MAX_WAITING_MOVES:
                continue
            try:
                target = self._layout.provide(verdict)
                if target.name == INBOX:
                    continue
                validity, next_uid, *_ = self._client.status(target.name)
            except Refused as refusal:
                self.note_refusal(refusal)
                continue
            for seen in sightings:
                placed[seen.key] = placed[seen.key]._replace(bound_for=target.role.broad)
                moves.append(Move(*seen.handle, seen.key, verdict, target.name, validity, next_uid))
        self._progress.moves += moves
        commit(placed)
        return self._attempt(moves, lambda group: mover.carry_out(self._client, group))

    @property
    def has_moves_to_resume(self) -> bool:
        return bool(self._progress.moves) and time.monotonic() >= self._retry_at

    def resume(self, observe: bool) -> None:
        """Finish the moves that a crash, a lost link or a refusal left."""
        with self._store.reading() as connection:
            placed = placements.find(connection, self._user, (move.key.identity for move in self._progress.moves))

        def is_still_wanted(move: Move, original: Message) -> bool:
            last = placed.get(move.key)
            is_ours_to_move = last is not None and last.bound_for is not None and last.placer is Placer.FILTER
            return is_ours_to_move and not (observe or original.is_read or original.is_flagged)

        def finish(group: list[Move]) -> None:
            if (
                self._layout.provide(group[0].verdict).name == group[0].target
                or group[0].target in self._layout.folders
            ):
                mover.resume(self._client, group, is_still_wanted)

        self._attempt(self._progress.moves, finish)

    def note_refusal(self, refusal: Refused) -> None:
        self.refusal, self._retry_at = refusal, time.monotonic() + RETRY_SECONDS
        metrics.ERRORS.labels("imap").inc()
        log.warning("imap_refused", account=self._account, cause=refusal)

    def _attempt(self, moves: list[Move], make: Callable[[list[Move]], None]) -> list[Move]:
        done: list[Move] = []
        for _, same_way in groupby(sorted(moves, key=_way), _way):
            group = list(same_way)
            try:
                make(group)
                done += group
            except Refused as refusal:
                self.note_refusal(refusal)
        over = set(done)
        self._progress.moves = [move for move in self._progress.moves if move not in over]
        return done


def _verdict(judged: tuple[Sighting[Spot], Judgement]) -> Verdict | Literal[""]:
    return judged[1].verdict if judged[1].is_judged else ""


def _way(move: Move) -> tuple[int, str]:
    return move.validity, move.target
