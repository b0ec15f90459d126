"""Run the steps, all or none, and keep the way back as a shell script beside the config.

The script is written ahead of each step, so it also mends a run that was killed. It works without nbfilterd.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from itertools import filterfalse
from pathlib import Path

from nbfilterd.admin.servers.programs import search_path
from nbfilterd.admin.steps.step import Actor, Step
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text

_OPENING = "#!/bin/sh\n# Takes back what `nbfilterd init --apply` did, last step first. The config and store stay.\n"
_CLOSING = 'rm "$0"\n'


def undo_script(config_path: Path) -> Path:
    return config_path.with_name("undo.sh")


def apply(steps: list[Step], config_path: Path, announce: Callable[[Step], None]) -> None:
    if waiting := [step for step in steps if step.actor is Actor.ADMIN_FIRST]:
        raise NbfilterdError(f"nothing was applied, as one step must come first: {waiting[0].title}")
    script = undo_script(config_path)
    earlier = read_text(script).removeprefix(_OPENING).removesuffix(_CLOSING) if script.exists() else ""
    begun: list[Step] = []
    try:
        for step in (step for step in steps if step.actor is Actor.APPLY):
            _save(script, _way_back([*begun, step]) + earlier)
            begun.append(step)
            announce(step)
            if failed := next(filterfalse(_run, step.lines), None):
                again = "Mend that (a server may say why only in its log), and run `init --apply` again"
                raise NbfilterdError(f"`{failed.splitlines()[0]}` failed, so every step was taken back. {again}")
    except BaseException:
        if not _run(_way_back(begun)):
            raise NbfilterdError(f"a step failed, and so did the way back; read {script}, and finish it") from None
        if begun:
            _save(script, earlier)
        raise


def undo(config_path: Path) -> None:
    script = undo_script(config_path)
    if not script.exists():
        raise NbfilterdError(f"there is nothing to take back: `init --apply` would have left {script}")
    if not _run('sh "$0"', str(script)):
        raise NbfilterdError(f"{script} stopped at that; mend it, and run this again")


def _way_back(steps: Iterable[Step]) -> str:
    """It stops at a command that fails: the daemon must run on for as long as Postfix sends it mail."""
    lines = [line for step in reversed(list(steps)) for line in step.back]
    return "".join(f"{line}\n" if line.endswith("|| true") else f"{line} || exit 1\n" for line in lines)


def _save(script: Path, commands: str) -> None:
    try:
        if commands:
            partial = script.with_suffix(".new")
            partial.write_text(_OPENING + commands + _CLOSING)
            partial.replace(script)
        else:
            script.unlink(missing_ok=True)
    except OSError as cause:
        raise NbfilterdError(f"cannot write {script}: {cause.strerror}") from None


def _run(commands: str, *arguments: str) -> bool:
    ours = f"{Path(sys.argv[0]).absolute().parent}:{Path(sys.executable).parent}"  # so that `nbfilterd` is this one
    sys.stdout.flush()
    environment = os.environ | {"PATH": f"{ours}:{search_path()}"}
    done = subprocess.run(["sh", "-c", commands, *arguments], stdin=subprocess.DEVNULL, env=environment, umask=0o022)
    return done.returncode == 0
