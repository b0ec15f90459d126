"""Which mailboxes this daemon can reach for each user: IMAP accounts, and Maildirs that it watches or delivers to."""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

from nbfilterd.common.domain import SHARED
from nbfilterd.config.doors import Relay
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.daemon.doors import doors_of
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.moves import Opener
lazy from nbfilterd.doors.imap import accounts_by_user
lazy from nbfilterd.doors.imap import refiling as imap_door
lazy from nbfilterd.doors.maildir import refiling as maildir_door


class Mailboxes:
    """The whole site is listed once, at the first question. A door costs memory, so it is imported if needed."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.config = engine, engine.config

    def of(self, user: str) -> list[Opener]:
        """Blocks."""
        found: list[Opener] = []
        if self.config.scoring.observe or self.config.users.is_opted_out(user):
            return found
        if accounts := self._accounts.get(user):
            found += [partial(imap_door.opened, self._engine, each) for each in accounts]
        if maildirs := self._maildirs_of(user):
            found += [
                partial(maildir_door.opened, each, self.config.folders, maildirs[each]) for each in sorted(maildirs)
            ]
        return found

    def _maildirs_of(self, user: str) -> dict[Path, MaildirPath]:
        found: dict[Path, MaildirPath] = {}
        for path, ignores_domain, by_owner in self._maildirs:
            owner = self.config.users.name(user.rpartition("@")[0] or user) if ignores_domain else user
            found |= dict.fromkeys(by_owner.get(owner if path.is_per_user else SHARED, ()), path)
        return found

    @cached_property
    def _accounts(self) -> dict[str, list[ImapAccount]]:
        if not (self.config.imap or self.config.imap_master):
            return {}
        return accounts_by_user(self.config)

    @cached_property
    def _maildirs(self) -> list[tuple[MaildirPath, bool, dict[str, list[Path]]]]:
        """Each path, whether mail for any domain is delivered into it, and its Maildirs by owner."""
        templates = {self.config.maildir.watch: False} if self.config.maildir else {}
        for relay in (door.settings for door in doors_of(self.config).values()):
            if isinstance(relay, Relay) and isinstance(relay.destination, MaildirPath):
                templates[relay.deliver.removeprefix("maildir:")] = "{domain}" not in relay.deliver
        found = []
        for template, ignores_domain in templates.items():
            path, by_owner = MaildirPath("watch", template), defaultdict(list)
            for address, maildir in path.existing():
                by_owner[self.config.users.name(address)].append(maildir)
            found.append((path, ignores_domain, dict(by_owner)))
        return found
