"""The steps that start the daemon: its account, its units, and the drop-in that opens the Maildirs to it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from nbfilterd.admin.check_program import check_program
from nbfilterd.admin.places import BACKUP_UNIT, PACKAGED_UNITS, SERVICE_GROUP, SHIPPED, SYSTEM_UNITS, UNIT
from nbfilterd.admin.plan import holds_password
from nbfilterd.admin.run_as import has_systemd, installed_unit
from nbfilterd.admin.servers.programs import find_program
from nbfilterd.admin.steps.step import Actor, Step, shipped_text
from nbfilterd.admin.survey import Survey
from nbfilterd.config import Config
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.config.site import SERVICE_STATE

_UNITS = f"{UNIT} nbfilterd-backup.timer"
_SANDBOX = {"ProtectHome": "yes", "PrivateTmp": "yes"}  # of the shipped unit
_USERADD = (
    f"getent passwd {SERVICE_GROUP} >/dev/null || useradd --system --user-group"
    f" --home-dir {SERVICE_STATE} --no-create-home --shell /usr/sbin/nologin {SERVICE_GROUP}"
)


def system_service(config: Config, survey: Survey) -> Iterator[Step]:
    step = Step("Start the service" if has_systemd() else "Install the service")
    is_packaged = (PACKAGED_UNITS / UNIT).exists()
    if not is_packaged:
        step.put_shipped("systemd/sysusers.conf", Path("/etc/sysusers.d/nbfilterd.conf"))
        if step.lines:
            step.lines.append("systemd-sysusers nbfilterd.conf" if find_program("systemd-sysusers") else _USERADD)
        for unit in sorted(SHIPPED.glob("systemd/nbfilterd*")):
            step.put_shipped(f"systemd/{unit.name}", SYSTEM_UNITS / unit.name)
    secrets = (shlex.quote(str(secret)) for secret in _secrets(config))
    openings = [f"chgrp {SERVICE_GROUP} {secret} && chmod 640 {secret}" for secret in secrets]
    step.lines += openings
    account = SERVICE_GROUP
    if config.maildir:
        path = MaildirPath("watch", config.maildir.watch)
        owner = survey.owner(path)
        account = owner or "root"
        for name in (UNIT, BACKUP_UNIT):
            step.put_file(SYSTEM_UNITS / f"{name}.d/maildir.conf", _maildir_drop_in(path, owner))
    if not has_systemd():
        yield from (step, _by_hand(account, openings))
        return
    installed = installed_unit(UNIT) or _SANDBOX
    is_running = installed.get("ActiveState") == "active"
    if is_running and not step.lines:
        return
    if not (is_packaged or is_running) and (hidden := check_program(installed)):
        yield Step(f"Install it elsewhere, as {hidden.text}", [f"# {hidden.mend}"], Actor.ADMIN_FIRST)
    step.lines += ["systemctl daemon-reload", f"systemctl enable --quiet {_UNITS}", f"systemctl restart {_UNITS}"]
    step.back.append("systemctl daemon-reload")
    if not is_running:  # one that was running may have mail to take
        step.back.insert(0, f"systemctl disable --quiet --now {_UNITS} || true")
    yield step


def user_service(config_path: Path) -> Iterator[Step]:
    step = Step("Start the service", back=[f"systemctl --user disable --quiet --now {UNIT} || true"])
    step.put_shipped(f"systemd/user/{UNIT}", config_path.parents[1] / "systemd/user" / UNIT)
    step.lines.append(f"systemctl --user enable --quiet --now {UNIT}")
    yield step
    export = f"export NBFILTERD_CONFIG={shlex.quote(str(config_path))}   # put this line in ~/.profile too"
    yield Step("Let your commands find the config", [export], Actor.ADMIN)


def _by_hand(account: str, openings: list[str]) -> Step:
    name = shlex.quote(account)
    lines = [
        *openings,
        f"mkdir -p -m 700 {SERVICE_STATE} && chown -R {name}: {SERVICE_STATE}",
        f"runuser -u {name} -G {SERVICE_GROUP} -g $(id -gn {name}) -- nbfilterd serve &",
    ]
    return Step("systemd is not running here, so start the daemon yourself, and at every boot", lines, Actor.ADMIN)


def _secrets(config: Config) -> list[Path]:
    """The files that the service has yet to be let into."""
    files = [login.password_file for login in (*config.imap, config.imap_master) if login and login.password_file]
    return list(filterfalse(_is_open_to_service, [*files, *[SYSTEM_CONFIG] * holds_password(config.store.db or "")]))


def _is_open_to_service(path: Path) -> bool:
    with suppress(OSError, KeyError):
        return path.group() == SERVICE_GROUP
    return False


def _maildir_drop_in(path: MaildirPath, owner: str | None) -> str:
    """The shipped one, with this site's owner and folder."""
    root = str(path.root).replace("%", "%%")
    ours = {"User": owner or "root", "ReadWritePaths": f'"{root}"' if " " in root else root}
    lines = []
    for line in shipped_text(f"systemd/drop-ins/{'maildir' if owner else 'maildir-homes'}.conf").splitlines():
        key = line.partition("=")[0]
        if line and not line.startswith("#"):
            lines.append(f"{key}={ours[key]}" if key in ours else line)
    if owner and path.root.is_relative_to("/home"):
        lines.append("ProtectHome=no")
    return "".join(f"{line}\n" for line in lines)
