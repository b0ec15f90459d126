"""An installation in a folder of its own: its config, its store, its commands and its real daemon."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from click.testing import CliRunner

from nbfilterd.cli.root import cli
from nbfilterd.config import load_config
from nbfilterd.engine.core import Engine
from tests.support import mail
from tests.support.servers import wait_until

COMMAND = [sys.executable, "-m", "nbfilterd"]


class Site:
    def __init__(self, home, config="", db=None):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.config_path = self.home / "config.toml"
        self.db = str(db or self.home / "store.db")
        self.env = {
            "NBFILTERD_CONFIG": str(self.config_path),
            "NBFILTERD_DB": self.db,
            "XDG_STATE_HOME": str(self.home / "state"),
        }
        self.configure(config)

    def configure(self, text):
        self.config_path.write_text(text)

    def engine(self):
        return Engine(load_config(self.config_path, self.db))

    def train(self, user="", count=40):
        mail.train(self.engine(), user, count).store.close()
        return self

    def run(self, *arguments, input=None, expect=0):
        """A command, in this process. The result has stdout, stdout_bytes and stderr."""
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=input, env=self.env, catch_exceptions=False)
        assert expect is None or result.exit_code == expect, result.output
        return result

    def spawn(self, *arguments, env=None, **options):
        """A command, in a process of its own."""
        return subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | self.env | (env or {}), **options)

    def stats(self, user=None):
        return json.loads(self.run("stats", "--json", *(["--user", user] if user else [])).stdout)

    def lessons(self, user=None):
        """(spam, ham)."""
        found = self.stats(user)
        return found["spam"], found["ham"]

    def classify(self, raw, *options):
        return json.loads(self.run("classify", "--json", *options, input=raw).stdout)

    @contextmanager
    def serving(self, env=None, **options):
        """The daemon, ready. It must stop cleanly at the end, unless the test has killed it."""
        daemon = Daemon(self, env, **options)
        try:
            daemon.wait_for_log(" ready ")
            yield daemon
            if daemon.process.poll() is None:
                assert daemon.stop() == 0, daemon.log()
        finally:
            daemon.kill()


class Daemon:
    def __init__(self, site, env=None, **options):
        self._log_path = site.home / f"daemon-{len(list(site.home.glob('daemon-*.log')))}.log"
        with self._log_path.open("wb") as log:
            self.process = site.spawn("serve", env=env, stdout=log, stderr=log, start_new_session=True, **options)

    def log(self):
        return self._log_path.read_text()

    def wait_for_log(self, text, times=1):
        wait_until(lambda: self.log().count(text) >= times or self.process.poll() is not None)
        assert self.log().count(text) >= times, self.log()

    def descendants(self, pid=None):
        """Process ids."""
        children = []
        with suppress(OSError):  # it has just ended
            lists = Path(f"/proc/{pid or self.process.pid}/task").glob("*/children")
            children = [int(child) for found in lists for child in found.read_text().split()]
        return children + [further for child in children for further in self.descendants(child)]

    def processes(self, kind):
        """The ids of those of a kind: worker, supervisor or helper."""
        found = []
        for pid in self.descendants():
            with suppress(OSError):
                found += [pid] * (Path(f"/proc/{pid}/comm").read_text() == f"nbf-{kind}\n")
        return found

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
