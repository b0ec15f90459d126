"""The peers, each running its statistical filter alone in a scratch folder, with no use of the network.

They need Debian's bogofilter-bdb and redis-server, installed and not started, and root. rspamd is Debian 13's:
`tests/debian13.sh` lays it out.
"""

import http.client
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.support.servers import wait_until
from tests.support.systems import Debian13


class Bogofilter:
    def __init__(self, home):
        self._home, self._command = home, ["bogofilter-bdb", "-C", "-d", home, "--db-transaction=no"]

    def train(self, spam_folder, ham_folder):
        shutil.rmtree(self._home, ignore_errors=True)
        self._home.mkdir()
        self._bulk("-s", spam_folder)
        self._bulk("-n", ham_folder)

    def classify(self, *folders):
        self._bulk("-T", *folders)

    def learn(self, path, label):
        subprocess.run([*self._command, "-s" if label == "spam" else "-n", "-I", path], capture_output=True, check=True)

    def verdict(self, path):
        """At its default cutoffs. An empty word list prints no score."""
        score = float(subprocess.run([*self._command, "-TT", "-I", path], capture_output=True).stdout or 0.5)
        return "spam" if score >= 0.99 else "ham" if score <= 0.45 else "unsure"

    def _bulk(self, flag, *folders):
        names = "".join(f"{path}\n" for folder in folders for path in folder.iterdir())
        command = [*self._command, "-b", flag]
        done = subprocess.run(command, input=names, text=True, stdout=subprocess.DEVNULL, check=False)
        assert done.returncode < 3, "bogofilter failed"  # 0 to 2 are verdicts


class Rspamd(ExitStack):
    """Bayes alone, on Redis."""

    def __enter__(self):
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def _set_up(self):
        system = Debian13()
        home = self.enter_context(system.home("rspamd-"))
        inside = Path("/", home.relative_to(system.root))
        self._home, self.milter, self.pids = home, home / "milter.sock", []
        config = Path(__file__).with_name("rspamd.conf").read_text()
        (home / "rspamd.conf").write_text(config.replace("@HOME@", str(inside)).replace("@WORKERS@", "1"))
        redis = home / "redis.sock"
        self._start(["redis-server", "--port", "0", "--unixsocket", redis, "--save", "", "--dir", home], redis)
        command = [
            *system.command("/usr/bin/rspamd", "rspamd"),
            "-f",
            "--insecure",
            f"--var=DBDIR={inside}",
            "-c",
            inside / "rspamd.conf",
        ]
        self._start(command, self.milter, home / "learn.sock")
        self.milter.chmod(0o666)  # for Postfix

    def train(self, corpus):
        for label, raw in corpus:
            connection = http.client.HTTPConnection("localhost")
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self._home / "learn.sock"))
            connection.request("POST", f"/learn{label}", raw)
            connection.getresponse().read()
            connection.close()

    def _start(self, command, *sockets):
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.callback(server.wait)
        self.callback(server.terminate)
        self.pids.append(server.pid)
        wait_until(lambda: all(path.exists() for path in sockets) or server.poll() is not None, 300)
        assert server.poll() is None, f"{command} did not start"
