"""A step of the set-up. It is shell, so that what is shown, what is pasted and what `--apply` runs are the same."""

import itertools
import os
import shlex
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from nbfilterd.admin.places import SHIPPED
from nbfilterd.common.textfile import read_text


class Actor(Enum):
    APPLY = auto()  # `--apply` runs it
    ADMIN = auto()  # it is left to the administrator
    ADMIN_FIRST = auto()  # and `--apply` cannot begin without it


@dataclass
class Step:
    title: str
    lines: list[str] = field(default_factory=list)  # each is one command, unless the step is for the administrator
    actor: Actor = Actor.APPLY
    back: list[str] = field(default_factory=list)  # takes it back, however far it got

    def put_file(self, target: Path, text: str, shipped: str | None = None, mode: str = "644") -> None:
        """Add the commands for it, unless it is in place. A file that is in the way is kept for the way back."""
        quoted = shlex.quote(str(target))
        if not os.path.lexists(target):
            self.back.append(f"rm -f {quoted}")
        elif os.access(target, os.R_OK) and target.read_bytes() == text.encode():
            return
        else:
            names = (f"{target}.before-nbfilterd{number or ''}" for number in itertools.count())
            kept = shlex.quote(next(itertools.filterfalse(os.path.lexists, names)))
            self.lines.append(f"cp -a {quoted} {kept}")
            self.back.append(f"[ ! -e {kept} ] || mv {kept} {quoted}")
        if shipped and text == shipped_text(shipped):
            self.lines.append(f"install -D -m {mode} {shlex.quote(str(SHIPPED / shipped))} {quoted}")
        else:
            self.lines.append(f"install -D -m {mode} /dev/stdin {quoted} <<'END'\n{text}END")

    def put_shipped(self, shipped: str, target: Path) -> None:
        self.put_file(target, shipped_text(shipped), shipped)


def shipped_text(name: str) -> str:
    return read_text(SHIPPED / name)


def recipe_step(title: str, shipped: str) -> Step:
    """For a server that we cannot change: the recipe as it is."""
    return Step(title, shipped_text(shipped).splitlines(), Actor.ADMIN)
