"""The account that the daemon runs as, and what it can reach. Root's own access would prove nothing."""

import grp
import os
import pwd
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nbfilterd.admin.findings import Finding, fault
from nbfilterd.admin.places import SERVICE_RUNTIME, UNIT
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.site import SERVICE_STATE

_SYSTEMCTL_SECONDS = 10
_HOMES = (Path("/home"), Path("/root"), Path("/run/user"))
_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))

Unit = dict[str, str]
"""A unit's properties, with its drop-ins applied."""


def has_systemd() -> bool:
    """Whether it is running, which in a chroot or a container it may not be."""
    return Path("/run/systemd/system").is_dir()


def installed_unit(name: str, *options: str) -> Unit | None:
    with suppress(OSError, subprocess.SubprocessError):
        shown = subprocess.check_output(
            ["systemctl", *options, "show", name], text=True, stderr=subprocess.DEVNULL, timeout=_SYSTEMCTL_SECONDS
        )
        unit = dict(line.partition("=")[::2] for line in shown.splitlines())
        return unit if unit.get("LoadState") == "loaded" else None
    return None


def hidden_by(unit: Unit) -> tuple[Path, ...]:
    return _HOMES * (unit.get("ProtectHome") in ("yes", "tmpfs")) + _TEMPORARY * (unit.get("PrivateTmp") == "yes")


@dataclass(frozen=True)
class RunAs:
    name: str
    uid: int
    groups: tuple[int, ...]  # the primary one first
    hidden: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = (Path("/"),)

    @classmethod
    def of_uid(cls, uid: int, gid: int) -> Self:
        with suppress(KeyError):
            user = pwd.getpwuid(uid)
            return cls(user.pw_name, uid, (gid, *os.getgrouplist(user.pw_name, user.pw_gid)))
        return cls(str(uid), uid, (gid,))

    @classmethod
    def of_unit(cls, unit: Unit) -> Self:
        try:
            name = unit.get("User") or "root"
            user = pwd.getpwuid(int(name)) if name.isdigit() else pwd.getpwnam(name)
            primary = _gid(unit["Group"]) if unit.get("Group") else user.pw_gid
            more = [_gid(group) for group in unit.get("SupplementaryGroups", "").split()]
        except KeyError as unknown:
            raise NbfilterdError(f"{UNIT} names an account or group that does not exist ({unknown.args[0]})") from None
        opened = [Path(path.lstrip("-+")) for path in shlex.split(unit.get("ReadWritePaths", ""))]
        return cls(
            user.pw_name,
            user.pw_uid,
            (primary, *more, *os.getgrouplist(user.pw_name, primary)),
            hidden_by(unit),
            (SERVICE_STATE, SERVICE_RUNTIME, *opened) if unit.get("ProtectSystem") == "strict" else (Path("/"),),
        )

    def cannot_read(self, subject: str, path: Path) -> Finding | None:
        return self._barred(subject, path, "read", os.R_OK | os.X_OK * path.is_dir())

    def cannot_connect(self, subject: str, path: Path) -> Finding | None:
        return self._barred(subject, path, "connect to", os.W_OK)

    def cannot_write(self, subject: str, path: Path) -> Finding | None:
        """For a path that is not there yet: whether it cannot be made."""
        if not _is_within(path, self.writable):
            mend = f"add ReadWritePaths={path} under [Service] with `systemctl edit {UNIT}`"
            return fault(subject, f"the service's sandbox makes {path} read-only", mend)
        there = nearest(path)
        return self._barred(subject, there, "write", os.R_OK | os.W_OK | os.X_OK * there.is_dir())

    def _barred(self, subject: str, path: Path, verb: str, access: int) -> Finding | None:
        if _is_within(path, self.hidden):
            mend = f"move it, or set ProtectHome=no or PrivateTmp=no with `systemctl edit {UNIT}`"
            return fault(subject, f"the service's sandbox hides {path}", mend)
        with self._acting():
            if os.access(path, access, effective_ids=True):
                return None
            shut = [folder for folder in path.parents if not os.access(folder, os.X_OK, effective_ids=True)]
        text = f"{self.name} cannot {verb} {path}"
        if shut:
            return fault(
                subject, f"{text}, as it cannot enter {shut[-1]}", f"move it, or let {self.name} into that folder"
            )
        return fault(subject, text, f"give {self.name} access to it, by its owner, group or mode")

    @contextmanager
    def _acting(self) -> Iterator[None]:
        """The kernel then judges access as it would for the daemon, ACLs and all."""
        if os.geteuid() != 0:
            yield
            return
        gid, groups = os.getegid(), os.getgroups()
        try:
            os.setgroups(self.groups)
            os.setegid(self.groups[0])
            os.seteuid(self.uid)
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)


def nearest(path: Path) -> Path:
    """The path itself if it is there, else the closest folder above it that is."""
    return next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110 - never raises


def _gid(group: str) -> int:
    return int(group) if group.isdigit() else grp.getgrnam(group).gr_gid


def _is_within(path: Path, folders: tuple[Path, ...]) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
