"""A Maildir that a test changes by hand, and one look after another at it."""

import itertools

from nbfilterd.doors.maildir.scan import Scan
from nbfilterd.mailbox.maildir import files
from nbfilterd.store import lessons

STAMP = "X-Nbfilterd: {}; score=0.5000; robinson=0.5000; reason=score\n"


class Box:
    def __init__(self, site, user="ada"):
        self.engine, self.path = site.engine(), site.home / "mail" / user
        self._numbers = itertools.count(1_700_000_000)  # names start with a time, which the scan's checksums rely on
        self.user = user
        self.folder("")

    def folder(self, directory):
        for name in ("cur", "new", "tmp"):
            (self.path / directory / name).mkdir(parents=True, exist_ok=True)
        return self.path / directory

    def put(self, directory, raw, flags=""):
        path = self.folder(directory) / f"cur/{next(self._numbers)}.host:2,{flags}"
        path.write_bytes(raw)
        return path

    def move(self, path, directory, flags=None):
        name = f"{next(self._numbers)}.host"
        return path.rename(self.folder(directory) / (f"new/{name}" if flags is None else f"cur/{name}:2,{flags}"))

    def flag(self, path, flags):
        return path.rename(f"{path}{flags}")

    def look(self):
        """The user's lessons after it, by identity."""
        uses = files.folders_in(self.path, self.engine.config.folders)
        Scan(self.engine, self.user, self.path, lambda: None).run(uses, uses)
        with self.engine.store.reading() as connection:
            return {each.identity: f"{each.label} {each.origin}" for each in lessons.newest(connection, self.user)}
