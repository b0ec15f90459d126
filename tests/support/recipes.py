"""The files in config/, installed as the manual says, with only their ports and paths changed; and mail to try them."""

import re
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tests.support.dovecot import SYSTEMS, dovecot

RECIPES = Path(__file__).parents[2] / "config"
USUAL_PORTS = {"milter": 7623, "lmtp": 7624, "smtp": 7625, "spamd": 7626, "back": 10026}
FORGED = "x-spam-flag: YES\nX-NBFILTERD: spam; score=1.0000;\n\trobinson=1.0000; reason=score\nX-Spam-Flag : YES\n"


def marked(raw):
    """With CRLF line ends, and a first field to find it by."""
    return b"X-Test: %b\r\n" % uuid4().hex.encode() + raw.replace(b"\n", b"\r\n")


def stamps(raw):
    return re.findall(rb"(?im)^(?:X-Nbfilterd|X-Spam-Flag) ?: *(\w+)", raw)


def recipe(name, **ports):
    ours = {str(USUAL_PORTS[door]): str(port) for door, port in ports.items()}
    return re.sub(r"\d+", lambda number: ours.get(number[0], number[0]), (RECIPES / name).read_text())


@contextmanager
def dovecot_with_recipe(version, conf="95-nbfilterd.conf", extra="", **settings):
    """The server's `recipes` folder stands for both /etc/dovecot/sieve and /run/nbfilterd."""
    with SYSTEMS[version].home("sieve-") as folder:
        shared = RECIPES / "dovecot"
        for path in (*shared.glob("nbfilterd*"), (shared if version == "2.3" else shared / version) / conf):
            (folder / path.name).write_text(re.sub("/etc/dovecot/sieve|/run/nbfilterd", str(folder), path.read_text()))
            (folder / path.name).chmod(path.stat().st_mode)
        extra = extra if isinstance(extra, str) else extra[version]
        with dovecot(version=version, extra=f"{extra}; !include {folder / conf}", **settings) as server:
            for script in re.findall(r"/\S+\.sieve", (folder / conf).read_text()):
                server.compile(script)
            server.recipes = folder
            yield server
