"""The daemon: a master that keeps the others running, workers that take and judge mail, and a supervisor."""

from nbfilterd.daemon.master import run

__all__ = ["run"]
