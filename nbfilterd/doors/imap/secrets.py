"""An account's password. It is read anew for each login, and appears in no message."""

import os
import shlex
import subprocess
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.config.mailboxes import ImapAccount

COMMAND_SECONDS = 30


class LoginRefused(NbfilterdError):
    """Trying again soon would not help, and might lock the account."""


def password_of(account: ImapAccount) -> str:
    if account.password_command:
        return _run(account.password_command)
    return read_secret(_password_file(account))


def check_files(account: ImapAccount) -> None:
    """Raise now what would otherwise stop every login."""
    if account.oauth:
        for path in filter(None, (account.oauth.refresh_token_file, account.oauth.client_secret_file)):
            read_secret(path)
    elif not account.password_command:
        read_secret(_password_file(account))


def read_secret(path: Path) -> str:
    return _first_line(read_text(path), str(path))


def _password_file(account: ImapAccount) -> Path:
    if account.password_file:
        return account.password_file
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        return Path(folder, str(account.password_credential))
    raise NbfilterdError(
        f"password_credential {account.password_credential!r} needs a systemd unit with LoadCredential="
    )


def _run(command: str | tuple[str, ...]) -> str:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8-sig", timeout=COMMAND_SECONDS
        )
    except OSError as fault:
        raise NbfilterdError(f"password_command cannot run {words[0]}: {fault.strerror}") from None
    except subprocess.TimeoutExpired:
        raise NbfilterdError(f"password_command did not end within {COMMAND_SECONDS} s") from None
    except ValueError, IndexError:
        raise NbfilterdError("password_command is badly quoted, or printed something other than UTF-8") from None
    if done.returncode:
        raise NbfilterdError(f"password_command failed: {words[0]} exited with {done.returncode}")
    return _first_line(done.stdout, "password_command")


def _first_line(text: str, source: str) -> str:
    if line := text.lstrip("\n").partition("\n")[0]:
        return line
    raise NbfilterdError(f"{source}: holds no secret")
