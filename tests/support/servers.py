"""What every private test server shares: a temporary home, free loopback ports, and a process to start and stop."""

import os
import shutil
import signal
import smtplib
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

DOMAIN = "example.test"
START_SECONDS = 30


def require(program, package):
    """The path of a program or file. Without it, the test skips and says what to install."""
    found = shutil.which(program, os.F_OK, f"{os.environ['PATH']}:/usr/sbin")
    if found is None:
        pytest.skip(f"needs {program}: apt-get install {package}")
    return found


def free_ports(count):
    """Distinct loopback ports that were free a moment ago."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def wait_until(condition, seconds=30):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


@contextmanager
def temporary_home(prefix, parent=None):
    """Unlike tmp_path: short enough for Unix sockets, and open to workers that drop root."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


class Server:
    """A master process in the foreground, ready once `port` sends a greeting. As a context manager, it runs."""

    def __init__(self, home, command, port):
        self.home, self._command, self._port = home, command, port
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def log(self):
        return (self.home / "log").read_text(errors="replace")

    def start(self):
        with (self.home / "log").open("ab") as log:  # in its own session, as masters signal their whole group
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), timeout=5) as probe:
                if probe.recv(512).startswith((b"220", b"* OK")):
                    return
            time.sleep(0.05)
        raise RuntimeError(f"{self._command[0]} did not start:\n{self.log()}")

    def stop(self):
        process, self._process = self._process, None
        if process is not None:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with suppress(ProcessLookupError):  # busy IMAP sessions outlive Dovecot's master
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def restart(self):
        """Same ports, same mail; open sessions are dropped."""
        self.stop()
        self.start()


class SmtpServer(Server):
    @property
    def smtp_port(self):
        return self._port

    def client(self):
        return smtplib.SMTP("127.0.0.1", self.smtp_port, local_hostname="client.test", timeout=30)

    def send(self, raw, *users):
        with self.client() as smtp:
            smtp.sendmail("sender@client.test", [f"{user}@{DOMAIN}" for user in users], raw)
