"""Check each IMAP account: who can read its secrets, and whether it can sign in."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.places import UNIT
from nbfilterd.admin.run_as import RunAs
from nbfilterd.admin.servers.dovecot import is_service_account
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.mailboxes import Folders, ImapAccount, ImapMaster
from nbfilterd.doors import imap
from nbfilterd.doors.imap.master.users import list_logins


def check_secret(subject: str, path: Path) -> Iterator[Finding]:
    mode = path.stat().st_mode & 0o777
    if mode & 0o026:
        mend = f"run `chmod g-w,o= {shlex.quote(str(path))}`, and change the secret if others may have read it"
        yield fault(subject, f"{path} holds a secret, but has mode {mode:04o}", mend)


def check_account(account: ImapAccount, folders: Folders, run_as: RunAs) -> Iterator[Finding]:
    yield from _check_login(f"imap {account.name}", account, folders, run_as)


def check_master(master: ImapMaster, folders: Folders, run_as: RunAs) -> Iterator[Finding]:
    subject, mend = "imap_master", "run `nbfilterd init --apply`, or see docs/learning.md"
    try:
        logins = list_logins(master)
    except NbfilterdError as cause:
        yield fault(subject, f"no mailbox can be learned from: {cause}", mend)
        return
    users = master.users_file or master.users_socket
    barred = (run_as.cannot_read if master.users_file else run_as.cannot_connect)(subject, users)
    yield barred or ok(subject, f"{users} lists {len(logins)} users")
    yield from _check_login(subject, master.account(min(logins, key=is_service_account)), folders, run_as)


def _check_login(subject: str, account: ImapAccount, folders: Folders, run_as: RunAs) -> Iterator[Finding]:
    oauth = account.oauth
    secrets = (oauth.refresh_token_file, oauth.client_secret_file) if oauth else (account.password_file,)
    for path in filter(None, secrets):
        if not path.exists():
            is_token = oauth and path == oauth.refresh_token_file
            mend = f"run `nbfilterd authorize {account.name}`" if is_token else "put the secret in it, with mode 0600"
            yield fault(subject, f"there is no file {path}", mend)
            return
        yield from check_secret(subject, path)
    for path in filter(None, (*secrets, account.ca_file)):
        if path.exists() and (barred := run_as.cannot_read(subject, path)):
            yield barred
    if oauth and (barred := run_as.cannot_write(subject, oauth.refresh_token_file.parent)):
        yield barred._replace(mend="keep refresh_token_file beside the store, as the daemon must be able to replace it")
    if account.password_credential and "CREDENTIALS_DIRECTORY" not in os.environ:
        if (source := _credential_file(account.password_credential)) is None:
            mend = f"put it in {SYSTEM_CONFIG.parent}/credentials/NAME, name it imap_NAME, and restart the service"
            yield fault(subject, f"cannot find the credential {account.password_credential}", mend)
            return
        yield from check_secret(subject, source)
        account = replace(account, password_credential=None, password_file=source)
    try:
        imap.check(account, folders)
    except NbfilterdError as cause:
        text = str(cause).removeprefix(f"IMAP account {account.name}: ")
        yield fault(
            subject, text, "check its host, port, tls, username and password; some providers need an app password"
        )
        return
    yield ok(subject, f"signed in to {account.host}")
    if account.password_command and run_as.uid != os.geteuid():
        yield note(subject, f"password_command was tried as you, not as {run_as.name}")


def _credential_file(name: str) -> Path | None:
    """Where the shipped unit loads it from, or else the running service's copy."""
    loaded_from = [SYSTEM_CONFIG.parent / "credentials" / name.removeprefix("imap_")] * name.startswith("imap_")
    return next(filter(Path.exists, (*loaded_from, Path("/run/credentials", UNIT, name))), None)
