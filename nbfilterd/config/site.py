"""The [store] and [daemon] tables."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from nbfilterd.common.paths import user_path
from nbfilterd.config.section import Section

SERVICE_STATE = Path("/var/lib/nbfilterd")
MAX_WORKERS = 1000


def state_folder() -> Path:
    """Where the store and the default Maildir are when the config names neither. Root shares the service's."""
    if chosen := os.environ.get("XDG_STATE_HOME"):
        return Path(chosen) / "nbfilterd"
    return SERVICE_STATE if os.geteuid() == 0 and SERVICE_STATE.is_dir() else user_path("~/.local/state/nbfilterd")


class Storage(Section, frozen=True):
    """Where lessons are kept, and for how long."""

    db: Annotated[
        str | None,
        Meta(
            description="A SQLite file or a postgresql:// URL; `--db` and NBFILTERD_DB override it. "
            "Unset: `~/.local/state/nbfilterd/store.db`, or for the service and root `/var/lib/nbfilterd/store.db`."
        ),
    ] = None
    lesson_days: Annotated[
        int, Meta(ge=1, description="Older lessons expire, except a model's newest 500 of each class.")
    ] = 730
    correction_days: Annotated[int, Meta(ge=1, description="The same for corrections, which last longer.")] = 1825
    max_shared_lessons: Annotated[
        int, Meta(ge=100, description="Past this the shared model's oldest lessons expire, corrections last.")
    ] = 100_000
    max_user_lessons: Annotated[int, Meta(ge=100, description="The same for each user's model.")] = 20_000
    placement_days: Annotated[
        int, Meta(ge=1, description="How long the filter remembers where it saw a message, and what a user sent.")
    ] = 1095
    max_placements: Annotated[int, Meta(ge=100, description="The most such records for each user.")] = 200_000
    trace_days: Annotated[
        int, Meta(ge=0, description="How long `trace` can find a delivery. With 0, none is recorded.")
    ] = 30
    max_traces: Annotated[
        int, Meta(ge=1, description="The most deliveries for `trace`, of all users together. The oldest go.")
    ] = 200_000
    backups: Annotated[int, Meta(ge=1, description="How many backups to keep in the store's backup folder.")] = 7


class Daemon(Section, frozen=True):
    """How `serve` runs."""

    workers: Annotated[
        int | None,
        Meta(
            description="Processes that take mail; needs a restart. Unset: as the load asks, up to one a core (2 to 8)."
        ),
    ] = None
    deadline_seconds: Annotated[
        float,
        Meta(
            gt=0,
            description="Mail that takes longer than this to score passes with `reason=error`. "
            "Mail that waits longer for its turn, or for memory, is deferred.",
        ),
    ] = 10.0
    memory_mb: Annotated[
        int, Meta(ge=32, description="The budget for all mail in hand, at all doors and in all processes together.")
    ] = 512
    spool_mb: Annotated[
        int, Meta(ge=1, description="The most disk for mail that is still arriving, in `$TMPDIR` or `/var/tmp`.")
    ] = 4096
    log_level: Annotated[
        Literal["info", "warning", "error"],
        Meta(description='"info", which logs every verdict and lesson, "warning" or "error".'),
    ] = "info"

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise ValueError(f"workers must be from 1 to {MAX_WORKERS}")
