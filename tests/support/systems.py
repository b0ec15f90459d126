"""Where a test server's programs come from: this machine, or the Debian 13 that tests/debian13.sh lays out."""

import os
from pathlib import Path

import pytest

from tests.support.servers import require, temporary_home


class Host:
    home = staticmethod(temporary_home)

    def command(self, program, package):
        return [require(program, package)]


class Debian13:
    """Its programs see only the folders that `home` makes, under the same paths as we do."""

    root = Path(os.environ.get("DEBIAN13", "/var/tmp/nbfilterd-debian13")).resolve()

    def __init__(self, script="tests/debian13.sh"):
        self._script = script

    def home(self, prefix):
        self._require("/tmp", "Debian 13")
        return temporary_home(prefix, self.root / "tmp")

    def command(self, program, package):
        self._require(program, package)
        return [require("chroot", "coreutils"), str(self.root), program]

    def _require(self, path, name):
        if os.geteuid() != 0 or not os.path.lexists(f"{self.root}{path}"):
            pytest.skip(f"needs {name} in {self.root}: as root, run `{self._script}` and then the tests")
