"""The files in config/, installed as the manual says, with only their ports and paths changed; and mail to try them."""

import base64
import re
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from nbfilterd.mail.identity import identity
from nbfilterd.mail.reader import read_excerpt
from tests.support.dovecot import SYSTEMS, dovecot
from tests.support.servers import wait_until

RECIPES = Path(__file__).parents[2] / "config"
USUAL_PORTS = {"milter": 7623, "lmtp": 7624, "smtp": 7625, "spamd": 7626, "back": 10026}
FORGED = "x-spam-flag: YES\nX-NBFILTERD: spam; score=1.0000;\n\trobinson=1.0000; reason=score\nX-Spam-Flag : YES\n"


def marked(raw):
    """With CRLF line ends, and a first field to find it by."""
    return b"X-Test: %b\r\n" % uuid4().hex.encode() + raw.replace(b"\n", b"\r\n")


def stamps(raw):
    return re.findall(rb"(?im)^(?:X-Nbfilterd|X-Spam-Flag) ?: *(\w+)", raw)


def arrival(host, user, raw, folders=("INBOX", "Junk", "Unsure")):
    """The folder that a marked message reached, and the copy there."""
    mark = re.search(rb"X-Test: \w+", raw)[0]

    def look():
        return [(name, copy) for name in folders for copy in host.dovecot.messages(user, name) if mark in copy]

    (found,) = wait_until(look)
    return found


def signed_odd_mail():
    """A marked message with a strict DKIM signature, and a function that verifies a copy."""
    key = rsa.generate_private_key(65537, 1024)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    raw = marked(
        b"From:sender@client.test\nSUBJECT:   caf\xe9 \n\t \tfolded  \n  twice\nTo:\n ada@example.test\n"
        b"Content-Type: text/plain; charset=latin1\nContent-Transfer-Encoding: 8bit\n\n"
        b"\xe9\xff trailing \t\n.\n..dots\nFrom here\nX-Spam-Flag: YES\n\n\n"
    )
    signed = dkim.sign(raw, b"s", b"client.test", private, canonicalize=(b"simple", b"simple")) + raw
    return signed, lambda copy: dkim.verify(copy, dnsfunc=lambda *_, **__: b"v=DKIM1; p=" + base64.b64encode(public))


def is_read_alike(judged, stored):
    """What a server adds must be no clue, or the copy that teaches would differ from the one that was judged."""
    return (identity(judged), read_excerpt(judged)) == (identity(stored), read_excerpt(stored))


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
