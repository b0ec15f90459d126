"""Which waves are running: near copies that three users have junked, or that the administrator has called spam."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nbfilterd.common.domain import DAY, SHARED, Label
from nbfilterd.engine.judging.lookups import Lookups
from nbfilterd.scoring.sketch import SketchIndex
from nbfilterd.store.waves import CALLED_OFF, IN_WAVES, Report

REPORTERS = 3
WAVE_SECONDS = 7 * DAY
"""Reports count together for this long, and a wave ends this long after its last one."""

SKETCHES_PER_WAVE = 8


class Wave(NamedTuple):
    name: str
    reports: list[Report]

    @property
    def reporters(self) -> set[str]:
        return {report.user for report in self.reports if report.label == Label.SPAM}

    @property
    def wanted_by(self) -> set[str]:
        return {report.user for report in self.reports if report.label == Label.HAM}

    @property
    def reported_at(self) -> float:
        return max(report.seen_at for report in self.reports)

    @property
    def is_upheld(self) -> bool:
        """False once its reports are taken back, or the administrator has undone it or called a copy ham."""
        is_called_off = SHARED in self.wanted_by or any(report.label == CALLED_OFF for report in self.reports)
        return not is_called_off and (SHARED in self.reporters or len(self.reporters) >= REPORTERS)


class Waves:
    """Those that are upheld, by name."""

    def __init__(self, reports: Iterable[Report]) -> None:
        grouped: dict[str, Wave] = {}
        for report in reports:
            grouped.setdefault(name := report.wave or "", Wave(name, [])).reports.append(report)
        self.by_name = {name: wave for name, wave in grouped.items() if wave.is_upheld}
        samples = [
            (wave, report.sketch)
            for wave in self.by_name.values()
            for report in [each for each in wave.reports if each.label == Label.SPAM][:SKETCHES_PER_WAVE]
        ]
        self._owners, self._sketches = [wave for wave, _ in samples], SketchIndex([sketch for _, sketch in samples])

    def matching(self, sketch: bytes | None, now: float) -> Wave | None:
        found = (self._owners[place] for place in (self._sketches.near_copies(sketch) if sketch else ()))
        return next((wave for wave in found if wave.reported_at > now - WAVE_SECONDS), None)


class _Latest:
    """The table is the same object until it changes, so the waves are worked out once for each state of it."""

    def __init__(self) -> None:
        self._known: tuple[Mapping[bytes, Mapping[str, Report]], Waves] = {}, Waves([])

    def __call__(self, lookups: Lookups) -> Waves:
        table, known = lookups.whole(IN_WAVES), self._known
        if table is not known[0] and (table or known[0]):
            known = self._known = table, Waves(report for by_user in table.values() for report in by_user.values())
        return known[1]


running_waves = _Latest()
