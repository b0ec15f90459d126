"""A private rspamd milter from Debian 13: one rule of our own, the header module, and nothing that asks a network."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.dns import silent_server
from tests.support.servers import free_ports, wait_until
from tests.support.systems import Debian13

SETTINGS = """
options {{
  pidfile = "{home}/pid";
  filters = "";
  url_tld = "/usr/share/publicsuffix/public_suffix_list.dat";
  disable_hyperscan = true;
  disable_monitoring = true;
  dns {{ nameserver = ["127.0.0.1:{dns}"]; }}
}}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 100; add_header = 3; }}
lua = "{home}/rule.lua";
modules {{ path = "/usr/share/rspamd/plugins/milter_headers.lua"; }}
milter_headers {{
{milter_headers}
}}
worker "rspamd_proxy" {{
  bind_socket = "127.0.0.1:{port}";
  count = 1;
  milter = true;
  upstream "local" {{ default = true; self_scan = true; }}
}}
"""
RULE = "rspamd_config.KNOWN_BAD = { score = 7, callback = function(task) return task:has_header('X-Bad') end }"


@contextmanager
def rspamd(milter_headers):
    """Gives its port. Mail with an X-Bad field is spam to it."""
    system, (port,) = Debian13(), free_ports(1)
    command = system.command("/usr/bin/rspamd", "rspamd")
    with system.home("rspamd-") as home, silent_server() as dns:
        inside = Path("/", home.relative_to(system.root))
        values = {"home": inside, "dns": dns.getsockname()[1], "port": port, "milter_headers": milter_headers}
        (home / "conf").write_text(SETTINGS.format(**values))
        (home / "rule.lua").write_text(RULE)
        command += ["-f", "--insecure", f"--var=DBDIR={inside}", "-c", f"{inside}/conf"]
        with subprocess.Popen(command, start_new_session=True) as process:
            try:
                wait_until(lambda: process.poll() is not None or _listens(port))
                assert process.poll() is None
                yield port
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # it would wait for its workers to go idle


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
