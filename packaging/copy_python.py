"""Copy the Python that runs this into a folder, so that the copy needs nothing from the original's prefix."""

import os
import re
import shutil
import ssl
import subprocess
import sys
import sysconfig
from pathlib import Path

PREFIX = Path(sys.base_prefix).resolve()
STDLIB = Path(sysconfig.get_path("stdlib"))
LEFT_OUT = shutil.ignore_patterns(
    *("site-packages", "sitecustomize.py", "__pycache__", "config-3*", "ensurepip", "pydoc_data", "*.orig"),
    *("test", "_test*", "_ctypes_test*", "_xxtest*", "xx*"),
    *("tkinter", "_tkinter*", "idlelib", "turtle*"),
    *("curses", "_curses*", "readline.*.so", "_dbm*", "_gdbm*", "_uuid*"),  # not needed, and bring libraries
)


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def _own_libraries(binary: Path) -> list[Path]:
    """Those that came with this Python. Debian's are left to Depends."""
    loaded = map(Path, re.findall(r"(/.*) \(0x", _output("ldd", binary)))
    return [library for library in loaded if library.parent.resolve() == PREFIX / "lib"]


def _detach(binary: Path, lib: Path) -> None:
    """Have it look for its libraries in the copy."""
    binary.chmod(0o755)
    if b".debug_info" in binary.read_bytes():
        _output("strip", "--strip-unneeded", binary)
    rpath = str("$ORIGIN" / lib.relative_to(binary.parent, walk_up=True))
    if _output("patchelf", "--print-rpath", binary) != rpath:
        _output("patchelf", "--set-rpath", rpath, binary)


def _use_servers_certificates(libcrypto: Path) -> None:
    """OpenSSL has its folder, PREFIX/ssl, compiled in. Slashes keep /etc/ssl at that length, so that nothing moves."""
    prefix = bytes(Path(ssl.get_default_verify_paths().openssl_capath).parents[1]) + b"/"
    libcrypto.write_bytes(libcrypto.read_bytes().replace(prefix, b"/etc/".ljust(len(prefix), b"/")))


def _check_certificates(python: Path) -> None:
    folder = _output(python, "-IBc", "import ssl; print(ssl.get_default_verify_paths().openssl_capath)")
    if os.path.normpath(folder) not in ("/etc/ssl/certs", "/usr/lib/ssl/certs"):
        sys.exit(f"This Python's OpenSSL would trust {folder}, and not the server's /etc/ssl/certs. Use another build.")


def copy(home: Path) -> None:
    python, lib = home / "bin/python", home / "lib"
    stdlib = lib / STDLIB.name
    shutil.copytree(STDLIB, stdlib, ignore=LEFT_OUT, dirs_exist_ok=True)
    python.parent.mkdir()
    shutil.copy(sys.executable, python)
    originals = {python: Path(sys.executable).resolve()}
    originals |= {module: STDLIB / module.relative_to(stdlib) for module in stdlib.glob("lib-dynload/*.so")}
    for module in stdlib.glob("site-packages/**/*.so"):  # one that pip compiled here is linked as Python's own are
        if re.search("(^|:)/", _output("patchelf", "--print-rpath", module)):
            originals[module] = module
    libraries = {lib / each.name: each for original in originals.values() for each in _own_libraries(original)}
    for library, original in libraries.items():
        shutil.copy(original, library)
    for binary in originals | libraries:
        _detach(binary, lib)
    for libcrypto in lib.glob("libcrypto.so*"):
        _use_servers_certificates(libcrypto)
    for settings in stdlib.glob("_sysconfigdata*.py"):  # conda's would read time zones from its prefix
        with settings.open("a") as file:
            file.write("\nbuild_time_vars['TZPATH'] = '/usr/share/zoneinfo'\n")
    _check_certificates(python)


if __name__ == "__main__":
    copy(Path(sys.argv[1]))
