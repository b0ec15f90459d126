"""Part of test-deb, for the installed Python. It changes the CA store, so is for a throwaway system only."""

import importlib
import os
import re
import ssl
import subprocess
import sys
import zoneinfo
from contextlib import suppress
from pathlib import Path

HOME = Path("/usr/lib/nbfilterd")
DEBIAN = ("/usr/share/zoneinfo", "/etc/ssl/", "/usr/lib/ssl/")


def check_paths() -> None:
    assert all(Path(folder).is_relative_to(HOME) for folder in (sys.base_prefix, *sys.path)), sys.path
    tls = ssl.get_default_verify_paths()
    for path in (tls.openssl_cafile, tls.openssl_capath, *zoneinfo.TZPATH):
        assert os.path.normpath(path).startswith(DEBIAN), path


def check_libraries() -> None:
    for module in HOME.glob("lib/*/lib-dynload/*.so"):
        importlib.import_module(module.name.partition(".")[0])
    # The loader tells of each folder that an rpath has it search, whether or not that folder is there.
    for binary in (sys.executable, *HOME.glob("lib/*.so*"), *HOME.glob("lib/*/**/*.so")):
        told = subprocess.run(["ldd", binary], env={"LD_DEBUG": "libs"}, capture_output=True, text=True, check=True)
        for rpath in re.findall(r"search path=(\S+)\s+\(R(?:UN)?PATH", told.stderr):
            assert all(Path(folder).is_relative_to(HOME) for folder in rpath.split(":")), (binary, rpath)
    for name in ("psycopg", "uvloop", "nacl.signing"):  # which the commands of test-deb do not load
        importlib.import_module(name)


def is_trusted(certificate: str, key: str) -> bool:
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(certificate, key)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(down, up, server_hostname="mail.example.test")
    for side in (client, serving.wrap_bio(up, down, server_side=True)):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    try:
        client.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return True


def check_tls() -> None:
    certificate, key = "/usr/local/share/ca-certificates/test.crt", "/tmp/test.key"
    request = "openssl req -x509 -newkey ed25519 -noenc -subj /CN=test -addext subjectAltName=DNS:mail.example.test"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True)
    assert not is_trusted(certificate, key)
    subprocess.run(["update-ca-certificates"], check=True)
    assert is_trusted(certificate, key)


if __name__ == "__main__":
    check_paths()
    check_libraries()
    check_tls()
