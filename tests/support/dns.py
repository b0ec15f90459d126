"""A private DNS server on loopback that forwards nothing, and DKIM keys to publish in it."""

import base64
import socket
import subprocess
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.servers import free_ports, require, temporary_home, wait_until

SETTINGS = """
port={port}
listen-address=127.0.0.1
bind-interfaces
no-resolv
no-hosts
local=/#/
local-ttl=300
log-queries
log-facility=-
"""


@contextmanager
def dns_server(records):
    """`records` is lines of dnsmasq's config. Any other name does not exist."""
    (port,) = free_ports(1)
    with temporary_home("dns-") as home, (home / "log").open("wb") as log:
        (home / "conf").write_text(SETTINGS.format(port=port) + records)
        command = [require("dnsmasq", "dnsmasq-base"), "--no-daemon", f"--conf-file={home}/conf"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                wait_until(lambda: "started" in (home / "log").read_text())
                yield SimpleNamespace(address=f"127.0.0.1:{port}", port=port, log=(home / "log").read_text)
            finally:
                process.kill()


@contextmanager
def silent_server():
    """A socket that takes questions and never answers."""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


@cache
def _key():
    return rsa.generate_private_key(65537, 1024)


def key_record():
    public = _key().public_key()
    encoded = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return f"v=DKIM1; k=rsa; p={base64.b64encode(encoded).decode()}"


def signed(raw, domain, selector="s1", **options):
    """With CRLF line ends."""
    pem = _key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    raw = raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    options = {"canonicalize": (b"relaxed", b"relaxed"), "include_headers": [b"from", b"subject"], **options}
    return dkim.sign(raw, selector.encode(), domain.encode(), pem, **options) + raw
