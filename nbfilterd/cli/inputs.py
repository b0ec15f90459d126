"""Turn SOURCE arguments into messages, and report those that cannot be read."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import click

from nbfilterd.cli.app import App
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.sources import Item, Skip, Unreadable, list_bytes, list_path, spool
lazy from nbfilterd.doors.imap.source import read_folder

STDIN = "-"
_IMAP = "imap:"


def find_messages(app: App, sources: Iterable[str]) -> list[Item]:
    """Every source is listed before any is used, so a missing one stops the command before it changes anything."""
    return [item for source in sources for item in _list(app, source)]


def find_texts(app: App, sources: Iterable[str]) -> list[Item]:
    """To judge, and not to learn: words that are typed on standard input need no header."""
    return [item._replace(needs_header=False) if item.source == STDIN else item for item in find_messages(app, sources)]


def _list(app: App, source: str) -> list[Item]:
    if source == STDIN:
        return list_bytes(STDIN, sys.stdin.buffer.read())
    if not source.startswith(_IMAP):
        return list_path(source)
    account, _, folder = source.removeprefix(_IMAP).partition("/")
    if not folder:
        raise NbfilterdError(f"{source}: write imap:ACCOUNT/FOLDER")
    return spool(read_folder(app.config.account(account), folder), app.enter_context(tempfile.TemporaryFile()))


class Complaints:
    """Tells of each message that cannot be read. The command goes on, and may fail at its end."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._named = set(sources)
        self._has_failed = False
        self._skips: Counter[Skip] = Counter()

    def add(self, item: Item, why: Unreadable) -> None:
        self._skips[why.skip] += 1
        is_named = item.source in self._named and item.number is None
        if is_named or why.is_fault or why.skip is Skip.EMPTY:
            click.echo(f"nbfilterd: {printable(item.name)}: {why}", err=True)
        self._has_failed |= is_named and (why.is_fault or item.source == STDIN)

    def read(self, items: Iterable[Item]) -> Iterator[tuple[Item, bytes]]:
        for item in items:
            try:
                yield item, item.read()
            except Unreadable as why:
                self.add(item, why)

    def finish(self, listed: int | None = None) -> None:
        """Fails if a file that was named itself could not be read, or none of the `listed` items could."""
        if self._has_failed:
            click.get_current_context().exit(1)
        if self._skips.total() - self._skips[Skip.DELETED] == listed:
            hint = "; subfolders are not read, so name each one that you want" * (Skip.SUBFOLDER in self._skips)
            raise NbfilterdError(f"no message could be read in {', '.join(sorted(self._named))}{hint}")
