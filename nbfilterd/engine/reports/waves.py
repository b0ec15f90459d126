"""The running waves, as the administrator sees them, and undoing one. Sender and subject are text from mail."""

import time
from collections import Counter
from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Label, NbfilterdError
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.lookups import StoredLookups
from nbfilterd.engine.judging.waves import WAVE_SECONDS, running_waves
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.store import lessons, waves


class WaveSummary(NamedTuple):
    name: str
    reported_at: float  # last
    reporters: list[str]  # with the shared model's name for the administrator
    pulled: int  # unread copies that were moved to Spam
    sender: str  # of one copy
    subject: str


def current_waves(engine: Engine) -> list[WaveSummary]:
    """The latest first."""
    running = running_waves(StoredLookups(engine.store)).by_name.values()
    found = []
    with engine.store.reading() as connection:
        pulled = Counter(copy.wave for copy in waves.pulled_copies(connection))
        for wave in (each for each in running if each.reported_at > time.time() - WAVE_SECONDS):
            first = min((it for it in wave.reports if it.label == Label.SPAM), key=lambda report: report.seen_at)
            stored = lessons.with_excerpts(connection, lessons.find(connection, first.user, [first.identity]).values())
            excerpt = next((Excerpt.unpack(packed) for _, packed in stored), Excerpt())
            about = excerpt.header("from"), excerpt.header("subject")
            found.append(WaveSummary(wave.name, wave.reported_at, sorted(wave.reporters), pulled[wave.name], *about))
    return sorted(found, key=lambda wave: -wave.reported_at)


def undo_wave(engine: Engine, name: str) -> None:
    """Its reports stay lessons. A daemon puts back the copies that it pulled and that are still unread."""
    if name not in running_waves(StoredLookups(engine.store)).by_name:
        raise NbfilterdError(f"no wave named {name!r} is running; `nbfilterd waves` lists them")
    with engine.store.changing(SHARED) as connection:
        waves.call_off(connection, name)
