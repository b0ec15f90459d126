"""What is left to do after `init`: commands and settings to paste, taken from the files in config/ and systemd/."""

import os
import pwd
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nbfilterd.admin.places import BACKUP_UNIT, SERVICE_GROUP, SHIPPED, SYSTEM_UNITS, UNIT, user_config
from nbfilterd.admin.plan import SetupPlan, holds_password
from nbfilterd.common.textfile import read_text
from nbfilterd.config.maildir_path import MaildirPath

_SIEVE = "/etc/dovecot/sieve/nbfilterd.sieve"
_POSTFIX_RECIPES = {
    "lmtp": ("Put in /etc/postfix/main.cf, in place of any line for the same key", "lmtp.cf"),
    "maildir": ("Put in /etc/postfix/main.cf, in place of any line for the same key", "lmtp.cf"),
    "milter": ("Add to /etc/postfix/main.cf", "milter.cf"),
    "smtp": ("Merge into /etc/postfix/master.cf", "smtp-master.cf"),
}


class Step(NamedTuple):
    title: str
    lines: list[str]


def steps(plan: SetupPlan, is_trained: bool) -> Iterator[Step]:
    """In an order that is safe on a live server: mail is sent to the daemon last."""
    command = "nbfilterd" if plan.is_system else shlex.join(["nbfilterd", "--config", str(plan.config_path)])
    if plan.password_file and not os.path.lexists(plan.password_file):
        path = shlex.quote(str(plan.password_file))
        yield Step("Save the password: run this, type it, and press Enter", [f"(umask 077; head -n 1 >{path})"])
    if not is_trained and not plan.account:
        yield Step("Train the shared model", [f"{command} train-from-folder --spam SPAM_FOLDER --ham HAM_FOLDER"])
    if plan.is_system:
        yield Step("Start the service", list(_system_service(plan)))
    elif plan.config_path == user_config():
        yield Step("Start the service", list(_user_service(plan)))
    else:
        yield Step("Start the daemon", [f"{command} serve"])
    check = Step("Check the set-up, and mend what it finds", [f"{command} doctor"])
    has_next_hop_yet = plan.door != "smtp" or plan.deliver  # the master.cf recipe is what opens the default one
    if has_next_hop_yet:
        yield check
    if plan.door in ("lmtp", "milter", "smtp"):
        yield Step("Have Dovecot file mail by its verdict (it needs dovecot-sieve)", list(_sieve()))
    if plan.door in _POSTFIX_RECIPES:
        title, name = _POSTFIX_RECIPES[plan.door]
        yield Step(f"{title}, then run `postfix reload`", _lines(f"config/postfix/{name}"))
    if plan.door == "spamd":
        yield Step("With procmail, add to ~/.procmailrc", _lines("config/procmail/procmailrc"))
        yield Step("With Exim, add to its config", _lines("config/exim/acl.conf"))
    if not has_next_hop_yet:
        yield check


def _system_service(plan: SetupPlan) -> Iterator[str]:
    yield _install("systemd/sysusers.conf", "/etc/sysusers.d/nbfilterd.conf")
    yield "systemd-sysusers nbfilterd.conf"
    for secret in filter(None, (plan.password_file, holds_password(plan.store) and plan.config_path)):
        yield f"chgrp {SERVICE_GROUP} {shlex.quote(str(secret))} && chmod 640 {shlex.quote(str(secret))}"
    yield f"install -m 644 {shlex.quote(str(SHIPPED / 'systemd'))}/nbfilterd* {SYSTEM_UNITS}/"
    if plan.maildirs:
        folders = [SYSTEM_UNITS / f"{unit}.d" for unit in (UNIT, BACKUP_UNIT)]
        yield shlex.join(["install", "-d", *map(str, folders)])
        yield f"tee {' '.join(f'{folder}/maildir.conf' for folder in folders)} >/dev/null <<'END'"
        yield from _maildir_drop_in(MaildirPath("watch", plan.maildirs))
        yield "END"
    yield "systemctl daemon-reload"
    yield "systemctl enable --now nbfilterd.service nbfilterd-backup.timer"


def _user_service(plan: SetupPlan) -> Iterator[str]:
    yield _install(f"systemd/user/{UNIT}", str(plan.config_path.parents[1] / "systemd/user" / UNIT))
    yield f"systemctl --user enable --now {UNIT}"
    yield f"export NBFILTERD_CONFIG={shlex.quote(str(plan.config_path))}   # put this line in ~/.profile too"


def _maildir_drop_in(path: MaildirPath) -> Iterator[str]:
    """The shipped one, with this site's owner and folder."""
    owner = _sole_owner(path)
    root = str(path.root).replace("%", "%%")
    ours = {"User": owner or "root", "ReadWritePaths": f'"{root}"' if " " in root else root}
    for line in _lines(f"systemd/drop-ins/{'maildir' if owner else 'maildir-homes'}.conf"):
        key = line.partition("=")[0]
        if line and not line.startswith("#"):
            yield f"{key}={ours[key]}" if key in ours else line
    if owner and path.root.is_relative_to("/home"):
        yield "ProtectHome=no"


def _sole_owner(path: MaildirPath) -> str | None:
    """None if the Maildirs are, or will be, those of several accounts."""
    if path.root == Path("/home"):
        return None
    with suppress(OSError, KeyError):
        owners = {maildir.stat().st_uid for _, maildir in path.existing()} or {path.root.stat().st_uid}
        return pwd.getpwuid(owners.pop()).pw_name if len(owners) == 1 and 0 not in owners else None
    return "vmail"


def _sieve() -> Iterator[str]:
    yield _install("config/dovecot/nbfilterd.sieve", _SIEVE)
    yield _install("config/dovecot/95-nbfilterd.conf", "/etc/dovecot/conf.d/95-nbfilterd.conf")
    yield f"doveadm reload && sievec {_SIEVE}"


def _install(shipped: str, target: str) -> str:
    return shlex.join(["install", "-D", "-m", "644", str(SHIPPED / shipped), target])


def _lines(shipped: str) -> list[str]:
    return read_text(SHIPPED / shipped).splitlines()
