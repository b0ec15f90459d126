"""Check what the doors stand on: their sockets, their next hops and their Maildirs. No mail is sent."""

import asyncio
import errno
import grp
import os
import pwd
import shlex
import socket
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.places import SERVICE_RUNTIME, UNIT
from nbfilterd.admin.run_as import RunAs
from nbfilterd.config.address import HostPort
from nbfilterd.config.doors import NextHop, Relay, Spamd
from nbfilterd.config.listener import Listener
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.smtp.next_hop import NextHopClient

NEXT_HOP_SECONDS = 5
_FIRST_FREE_PORT = 1024
_LISTENING = "0A"  # in /proc/net/tcp


def check_listener(door: str, settings: Listener, run_as: RunAs) -> Iterator[Finding]:
    address = settings.address
    if isinstance(address, Path):
        found = [*_check_socket(door, address, settings, run_as), *_check_owner(door, settings, run_as)]
    else:
        found = list(_check_port(door, address, run_as))
    yield from found or [ok(door, f"can listen on {settings.listen}")]


def _check_socket(door: str, path: Path, settings: Listener, run_as: RunAs) -> Iterator[Finding]:
    is_left_to_systemd = path.is_relative_to(SERVICE_RUNTIME) and SERVICE_RUNTIME in run_as.writable
    if not is_left_to_systemd and (barred := run_as.cannot_write(door, path.parent)):
        yield barred
        return
    mode = int(settings.mode, 8)
    if mode & stat.S_IWOTH:
        can_teach = isinstance(settings, Spamd) and settings.allow_tell is not False
        text = f"every local user can connect to {path}" + (", and teach anybody's model" if can_teach else "")
        yield (fault if can_teach else note)(
            door, text, 'set mode = "0660", and owner = ":GROUP" to its clients\' group'
        )
    if not path.is_socket():
        if path.exists():
            yield fault(door, f"{path} is not a socket", "move it away, or change listen")
    elif (actual := stat.S_IMODE(path.stat().st_mode)) != mode:
        yield fault(door, f"{path} has mode {actual:04o}, not {mode:04o}", "restart the daemon")


def _check_owner(door: str, settings: Listener, run_as: RunAs) -> Iterator[Finding]:
    user, _, group = (settings.owner or "").partition(":")
    try:
        uid = pwd.getpwnam(user).pw_uid if user else run_as.uid
        gid = grp.getgrnam(group).gr_gid if group else run_as.groups[0]
    except KeyError:
        yield fault(door, f"owner {settings.owner!r} is not a user or group on this machine", "correct owner")
        return
    if run_as.uid not in (0, uid):
        yield fault(door, f"only root can give a socket to {user}", 'name only a group: owner = ":GROUP"')
    if run_as.uid != 0 and gid not in run_as.groups:
        mend = f"add SupplementaryGroups={group} under [Service] with `systemctl edit {UNIT}`, or join the group"
        yield fault(door, f"{run_as.name} is not in the group {group}, so cannot give it the socket", mend)


def _check_port(door: str, address: HostPort, run_as: RunAs) -> Iterator[Finding]:
    if address.port < _FIRST_FREE_PORT and run_as.uid != 0:
        yield fault(door, f"{run_as.name} cannot listen on port {address.port}", "choose a port from 1024 up")
        return
    with socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # never listens, so never in a daemon's way
        try:
            probe.bind(address)
        except OSError as cause:
            if cause.errno != errno.EADDRINUSE:
                yield fault(door, f"cannot listen on {address}: {cause.strerror}", "change listen")
            elif (command := _command_listening_on(address.port)) is None:
                yield note(door, f"{address} is in use; run as root to see whether by the daemon")
            elif "serve" in command:
                yield ok(door, f"the daemon is listening on {address}")
            else:
                yield fault(door, f"{address} is in use by {command[0]}", "stop that program, or change listen")


def _command_listening_on(port: int) -> list[str] | None:
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == _LISTENING}
    for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            for descriptor in Path("/proc", process, "fd").iterdir():
                with suppress(FileNotFoundError):
                    if str(descriptor.readlink()) in sockets:
                        return os.fsdecode(Path("/proc", process, "cmdline").read_bytes()).split("\0")
    return None


def check_delivery(door: str, settings: Relay, run_as: RunAs) -> Iterator[Finding]:
    hop = settings.destination
    if isinstance(hop, MaildirPath):
        yield from check_maildirs(door, hop, run_as, to_write=True)
        return
    try:
        asyncio.run(_greet(hop))
    except OSError as cause:
        reason = os.strerror(cause.errno) if cause.errno and cause.errno > 0 else str(cause) or "it does not answer"
        server = "Dovecot's LMTP service (dovecot-lmtpd)" if hop.is_lmtp else "the SMTP server that takes mail back"
        yield fault(door, f"next hop {settings.deliver}: {reason}", f"start {server} there, or correct deliver")
        return
    barred = run_as.cannot_connect(door, hop.address) if isinstance(hop.address, Path) else None
    yield barred or ok(door, f"next hop {settings.deliver} answers")


async def _greet(hop: NextHop) -> None:
    (await NextHopClient.open(hop, NEXT_HOP_SECONDS)).quit()


def check_maildirs(door: str, path: MaildirPath, run_as: RunAs, to_write: bool) -> Iterator[Finding]:
    is_made_at_delivery = to_write and not path.is_per_user
    if not is_made_at_delivery and not path.root.is_dir():
        yield fault(door, f"there is no folder {path.root}", f"correct the path, or make {shlex.quote(str(path.root))}")
        return
    maildirs = [maildir for _, maildir in path.existing()]
    cannot = run_as.cannot_write if to_write else run_as.cannot_read
    places = [maildir / "new" for maildir in maildirs] or [path.root]
    if barred := list(filter(None, (cannot(door, place) for place in places))):
        more = f", and {len(barred) - 1} more Maildirs likewise" if barred[1:] else ""
        mend = (
            "run the daemon as the Maildirs' owner, and open their folder to it: see maildir.conf in systemd/drop-ins"
        )
        yield fault(door, barred[0].text + more, mend)
    elif maildirs or is_made_at_delivery:
        yield ok(door, f"can {'write' if to_write else 'read'} the Maildirs in {path.root} ({len(maildirs)} now)")
    else:
        yield note(door, f"no Maildir in {path.root} matches the path", "if users have mail already, correct the path")
