"""File judged mail: write down each move with its placement, then make it, and finish whatever was left undone."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Judgement, Verdict
from nbfilterd.doors.imap import mover
from nbfilterd.doors.imap.client import ImapClient, ImapMessage
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.layout import INBOX, Layout
from nbfilterd.doors.imap.progress import Move, Progress
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.marks import Filing
from nbfilterd.engine.placements.rule import Sighting
from nbfilterd.engine.placements.tracker import moves_in_hand
from nbfilterd.engine.preferences import UnsurePlace, unsure_place

RETRY_SECONDS = 60
"""How soon a move that the server refused, as for quota, is tried again."""

MAX_WAITING_MOVES = 500
"""While this many moves are being refused, further mail stays in the inbox."""

_way = attrgetter("validity", "target")

Judged = tuple[Sighting[Spot], Judgement]


class Filer:
    def __init__(
        self, account: str, user: str, engine: Engine, client: ImapClient, layout: Layout, progress: Progress
    ) -> None:
        self._account, self._user, self._engine = account, user, engine
        self._client, self._layout, self._progress = client, layout, progress
        self._retry_at = 0.0
        self.refusal: Refused | None = None

    def file(self, judged: Sequence[Judged], commit: Callable[[list[Filing]], None]) -> list[Move]:
        """`commit` stores the progress together with these filings. Returns the moves that were made."""
        filings, moves = [], []
        for verdict, group in groupby(sorted(judged, key=_verdict), _verdict):
            sightings, bound_for = [seen for seen, _ in group], None
            if verdict and self.is_moved(verdict) and len(self._progress.moves) < MAX_WAITING_MOVES:
                try:
                    if (target := self._layout.provide(verdict)).name != INBOX:
                        place = target.name, *self._client.status(target.name)[:2]
                        moves += [Move(*seen.handle, seen.key, verdict, *place) for seen in sightings]
                        bound_for = target.role.broad
                except Refused as refusal:
                    self.note_refusal(refusal)
            filings += [Filing(seen.key, seen.keywords, verdict or None, bound_for) for seen in sightings]
        self._progress.moves += moves
        commit(filings)
        return self._attempt(moves, lambda group: mover.carry_out(self._client, group))

    def is_moved(self, verdict: Verdict) -> bool:
        """A judgement's own folder is no guide here, as it comes from [folders], which an account may replace."""
        is_kept = verdict is Verdict.UNSURE and unsure_place(self._engine, self._user) is UnsurePlace.INBOX
        return not (is_kept or self._engine.config.scoring.observe)

    @property
    def has_moves_to_resume(self) -> bool:
        return bool(self._progress.moves) and time.monotonic() >= self._retry_at

    def resume(self) -> None:
        """Finish the moves that a crash, a lost link or a refusal left."""
        in_hand = moves_in_hand(self._engine, self._user, (move.key for move in self._progress.moves))
        observe = self._engine.config.scoring.observe

        def is_still_wanted(move: Move, original: ImapMessage) -> bool:
            return move.key in in_hand and not (observe or original.is_read or original.is_flagged)

        def finish(group: list[Move]) -> None:
            self._layout.provide(group[0].verdict)
            if group[0].target in self._layout.folders:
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


def _verdict(judged: Judged) -> Verdict | Literal[""]:
    return judged[1].verdict if judged[1].is_judged else ""
