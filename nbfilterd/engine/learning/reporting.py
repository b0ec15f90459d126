"""Note each correction as a report, and gather near copies into waves, in the transaction of their lessons."""

from collections.abc import Sequence

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, Label
from nbfilterd.engine.judging.waves import REPORTERS, WAVE_SECONDS
from nbfilterd.scoring.sketch import near_copies, stacked
from nbfilterd.store import clock, waves
from nbfilterd.store.waves import Report

MAX_COMPARED = 3000
"""A report is compared with so many of the newest."""


def note_reports(connection: Connection, new: Sequence[Report]) -> None:
    if not new:
        return
    waves.prune(connection, clock.ago(connection, WAVE_SECONDS))
    reports = [*waves.recent(connection, MAX_COMPARED), *new]
    sketches, changed = stacked([report.sketch for report in reports]), set()
    for place in range(len(reports) - len(new), len(reports)):
        report = reports[place]
        alike = near_copies(report.sketch, sketches[: place + 1])
        name = next(filter(None, (reports[each].wave for each in alike)), None)
        reporters = {reports[each].user for each in alike if reports[each].label == Label.SPAM}
        if name is None and report.label == Label.SPAM and (report.user == SHARED or len(reporters) >= REPORTERS):
            name = report.identity.hex()[:12]
        joining = [each for each in alike if reports[each].wave is None] if name else [place]
        for each in joining:
            reports[each] = reports[each]._replace(wave=name)
        changed.update(joining)
    waves.save(connection, [reports[place] for place in sorted(changed)])
