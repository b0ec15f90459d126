"""The mail servers on this machine, as their own tools describe them. Nothing here changes a server."""

from pathlib import Path
from typing import NamedTuple

from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.servers.postfix import Postfix
from nbfilterd.admin.servers.programs import find_program
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.paths import user_path


class Servers(NamedTuple):
    postfix: Postfix | None = None
    dovecot: Dovecot | None = None
    options: tuple[str, ...] = ()  # with which another command finds the same ones


def find_servers(postfix: str | None, dovecot: str | None) -> Servers:
    """Each argument is the path of that server's config, None for the usual one, or "none" to leave the server out."""
    options = {"--postfix": postfix, "--dovecot": dovecot}
    return Servers(
        Postfix.read(_path(postfix)) if _is_wanted(postfix, "postconf") else None,
        Dovecot.read(_path(dovecot)) if _is_wanted(dovecot, "doveconf") else None,
        tuple(f"{option}={choice}" for option, choice in options.items() if choice),
    )


def _path(choice: str | None) -> Path | None:
    return user_path(choice).absolute() if choice else None


def _is_wanted(choice: str | None, program: str) -> bool:
    if choice == "none":
        return False
    if (path := _path(choice)) and not path.exists():
        raise NbfilterdError(f"{path}: no such file or folder")
    if path and not find_program(program):
        raise NbfilterdError(f"{program} is not installed, so {path} cannot be read")
    return find_program(program) is not None
