"""Make Maildir folders and write messages into them, durably. Blocks, and raises OSError with nothing left half done.

Users may own the folders and the daemon may be root. So links are resolved and checked first, and the result is
then walked by descriptor with no link followed: a link that is made meanwhile fails the delivery.
"""

import errno
import os
import stat
import threading
import time
from contextlib import ExitStack, suppress
from os.path import realpath
from pathlib import Path

from nbfilterd.config.maildir_path import inbox_directory
from nbfilterd.mailbox.maildir.layout import levels_of

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_OPEN_FILE = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
_making_folders = threading.Lock()


def write_message(root: Path, home: Path, maildir: Path, directory: str, raw: bytes) -> None:
    """`home` must lead to a place within `root`, and the rest to one within `home`, where what is missing is made."""
    real_root, real_home, real_maildir = realpath(root), realpath(home), realpath(maildir)
    with ExitStack() as opened:
        at = _kept(opened, os.open(real_root, _OPEN_FOLDER))
        for name in _way_down(real_root, real_home):
            at = _kept(opened, os.open(name, _OPEN_FOLDER, dir_fd=at))
        for name in _way_down(real_home, real_maildir):
            at = _enter(opened, at, name)
        _write(*_enter_folder(opened, at, real_maildir, directory), os.fstat(at), raw)


def provide_folder(maildir: Path, directory: str) -> None:
    """Make the folder in a Maildir that exists, unless it is there."""
    real_maildir = realpath(maildir)
    with ExitStack() as opened:
        _enter_folder(opened, _kept(opened, os.open(real_maildir, _OPEN_FOLDER)), real_maildir, directory)


def _enter_folder(opened: ExitStack, maildir: int, real_maildir: str, directory: str) -> tuple[int, int]:
    """The folder's tmp and new."""
    if not directory:
        return _enter_leaves(opened, maildir)
    if not inbox_directory(Path(real_maildir)):
        _enter_leaves(opened, maildir)
    at, is_new = maildir, not os.access(directory, os.F_OK, dir_fd=maildir)
    for name in _way_down(real_maildir, realpath(f"{real_maildir}/{directory}")):
        at = _enter(opened, at, name)
    leaves = _enter_leaves(opened, at)
    if is_new:
        if directory.startswith("."):
            _append(at, "maildirfolder", b"")
        _subscribe(maildir, directory)
    return leaves


def _way_down(outer: str, inner: str) -> list[str]:
    if not f"{inner}/".startswith(outer.rstrip("/") + "/"):
        raise PermissionError(f"a symbolic link leads out of {outer}, to {inner}")
    return [name for name in inner[len(outer) :].split("/") if name]


def _kept(opened: ExitStack, descriptor: int) -> int:
    opened.callback(os.close, descriptor)
    return descriptor


def _enter_leaves(opened: ExitStack, folder: int) -> tuple[int, int]:
    _, tmp, new = (_enter(opened, folder, name) for name in ("cur", "tmp", "new"))
    return tmp, new


def _enter(opened: ExitStack, parent: int, name: str) -> int:
    with suppress(FileNotFoundError):
        return _kept(opened, os.open(name, _OPEN_FOLDER, dir_fd=parent))
    with _making_folders:
        if not os.access(name, os.F_OK, dir_fd=parent, follow_symlinks=False):
            # Under a passing name until it has its owner, or a crash would leave the user a folder of root's.
            passing = f"nbfilterd-{os.urandom(8).hex()}"
            os.mkdir(passing, 0o700, dir_fd=parent)
            _hand_over(_kept(opened, os.open(passing, _OPEN_FOLDER, dir_fd=parent)), os.fstat(parent), 0o2770)
            try:
                os.rename(passing, name, src_dir_fd=parent, dst_dir_fd=parent)
            except OSError as fault:
                os.rmdir(passing, dir_fd=parent)
                if fault.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # else another process has just made it
                    raise
            os.fsync(parent)
    return _kept(opened, os.open(name, _OPEN_FOLDER, dir_fd=parent))


def _hand_over(descriptor: int, folder: os.stat_result, shared_mode: int) -> None:
    """Give it the folder's owner. It stays private, unless the folder is set-group-ID, as shared ones are."""
    if os.geteuid() == 0:
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    if folder.st_mode & stat.S_ISGID:
        os.fchmod(descriptor, folder.st_mode & shared_mode)


def _write(tmp: int, new: int, maildir: os.stat_result, raw: bytes) -> None:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    name = f"{seconds}.M{nanoseconds // 1000}R{os.urandom(8).hex()}.nbfilterd,S={len(raw)}"
    descriptor = os.open(name, _OPEN_FILE | os.O_EXCL, 0o600, dir_fd=tmp)
    try:
        _hand_over(descriptor, maildir, 0o660)
        unwritten = memoryview(raw)
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
        os.fsync(descriptor)
        os.rename(name, name, src_dir_fd=tmp, dst_dir_fd=new)
    except OSError:
        os.unlink(name, dir_fd=tmp)
        raise
    finally:
        os.close(descriptor)
    os.fsync(new)


def _subscribe(maildir: int, directory: str) -> None:
    """Many mail clients hide a folder that is not subscribed. Dovecot's newer list has a header, and uses tabs."""
    name = directory.removeprefix(".").encode()
    with suppress(FileNotFoundError), ExitStack() as opened:
        listed = _kept(opened, os.open("subscriptions", os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=maildir))
        if os.read(listed, 2) == b"V\t":
            name = "\t".join(levels_of(directory)).encode()
    _append(maildir, "subscriptions", name + b"\n")


def _append(folder: int, name: str, line: bytes) -> None:
    with ExitStack() as opened:
        descriptor = _kept(opened, os.open(name, _OPEN_FILE | os.O_APPEND, 0o600, dir_fd=folder))
        if os.fstat(descriptor).st_nlink == 1:  # a hard link may be somebody else's file
            _hand_over(descriptor, os.fstat(folder), 0o660)
            os.write(descriptor, line)
