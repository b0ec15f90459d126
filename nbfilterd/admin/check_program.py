"""Whether the service can see this program and its Python. Where it cannot, systemd says only "No such file"."""

import sys
from collections.abc import Iterator
from pathlib import Path

from nbfilterd.admin.findings import Finding, fault
from nbfilterd.admin.run_as import Unit, hidden_by

_PACKAGE = Path(__file__).parents[1]


def check_program(unit: Unit) -> Finding | None:
    for what, path in (("Python", Path(sys.executable)), ("nbfilterd", _PACKAGE)):
        for hop in _links(path):
            if any(hop.is_relative_to(folder) for folder in hidden_by(unit)):
                return fault(
                    "service",
                    f"the service's sandbox hides {hop}, so it cannot start {what}",
                    'install nbfilterd and its Python under /opt; see "Without the package" in docs/install.md',
                )
    return None


def _links(path: Path) -> Iterator[Path]:
    """A link in a hidden folder is as bad as its target there."""
    yield from (path, path.resolve())
    if path.is_symlink():
        yield from _links(path.parent / path.readlink())
