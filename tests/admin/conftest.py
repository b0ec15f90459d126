import os
import shlex
from contextlib import contextmanager

import pytest

from tests.support.dovecot import SYSTEMS, dovecot
from tests.support.servers import temporary_home

TOOLS = ("/usr/bin/doveconf", "/usr/bin/doveadm", "/usr/bin/sievec", "/usr/sbin/dovecot")


@pytest.fixture(autouse=True)
def _not_this_machines_servers(monkeypatch):
    monkeypatch.setenv("NBFILTERD_POSTFIX", "none")
    monkeypatch.setenv("NBFILTERD_DOVECOT", "none")


@pytest.fixture
def local_dovecot(monkeypatch):
    """Starts a private Dovecot as the one that `init` and `doctor` find, with that version's tools on the PATH."""

    @contextmanager
    def start(version="2.3", **options):
        with dovecot(version=version, **options) as server, temporary_home("tools-") as tools:
            for tool in TOOLS:
                wrapper = tools / tool.rpartition("/")[2]
                wrapper.write_text(
                    f'#!/bin/sh\nexec {shlex.join(SYSTEMS[version].command(tool, "dovecot-sieve"))} "$@"\n'
                )
                wrapper.chmod(0o755)
            monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
            monkeypatch.setenv("NBFILTERD_DOVECOT", str(server.home / "dovecot.conf"))
            yield server

    return start
