"""An account's folders: what each is for, and which one takes each verdict. Works with any prefix and separator."""

from contextlib import suppress
from typing import NamedTuple

from imapclient import imap_utf7

from nbfilterd.common.domain import NbfilterdError, Role, Verdict
from nbfilterd.config.mailboxes import Folders
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.faults import Refused
from nbfilterd.mailbox.folders import FolderPath, destination, is_named, path_of, role_of

INBOX = "INBOX"


class ImapFolder(NamedTuple):
    name: str  # as the server spells it
    path: FolderPath
    role: Role
    flags: tuple[str, ...] = ()


class Layout:
    def __init__(self, client: ImapClient, settings: Folders) -> None:
        self._client, self.settings = client, settings
        personal, *foreign = client.ask(client.namespace) if client.has_capability("NAMESPACE") else (None,)
        prefixes = [prefix.decode("latin-1") for group in (personal, *foreign) for prefix, _ in group or ()]
        self._prefix = prefixes.pop(0) if personal else ""
        # Other people's folders, and the further namespaces where Dovecot keeps virtual and expunged mail.
        self._foreign = tuple(prefix for prefix in prefixes if prefix)
        self._separator = "/"
        self.folders: dict[str, ImapFolder] = {}
        self.refresh()

    def refresh(self) -> bool:
        """True if the folders have changed."""
        before, self.folders = self.folders, {}
        for listed_flags, listed_separator, listed_name in self._client.ask(self._client.list_folders):
            name = listed_name if isinstance(listed_name, str) else listed_name.decode("latin-1")
            separator = listed_separator.decode("latin-1") if listed_separator else None
            flags = {flag.decode("latin-1").lower() for flag in listed_flags} - {r"\marked", r"\unmarked"}
            if name.upper() == INBOX:
                name, self._separator = INBOX, separator or self._separator
            if flags.isdisjoint((r"\noselect", r"\nonexistent")) and name.isascii() and name.isprintable():
                self.folders[name] = self._folder(name, separator, tuple(sorted(flags)))
        self.folders.setdefault(INBOX, ImapFolder(INBOX, (INBOX,), Role.INBOX))
        return self.folders != before

    def find(self, name: str) -> ImapFolder | None:
        """By a name that a person wrote."""
        for folder in self.folders.values():
            if decoded(folder.name) == name:
                return folder
        return next((folder for folder in self.folders.values() if is_named(folder.path, name)), None)

    def target(self, verdict: Verdict) -> ImapFolder:
        """It may not exist yet."""
        name = destination(verdict, self.settings)
        folder = self.find(name)
        if verdict is Verdict.SPAM and self.settings.spam is None:
            spam = [each for _, each in sorted(self.folders.items()) if each.role is Role.SPAM]
            usual = (each for each in spam if role_of(each.path, Folders()) is Role.SPAM)
            folder = next((each for each in spam if r"\junk" in each.flags), None) or folder or next(usual, None)
        if folder is None:
            path = path_of(name.removeprefix("INBOX."))
            folder = self._folder(self._prefix + imap_utf7.encode(self._separator.join(path)).decode(), self._separator)
        if folder.role in (Role.IGNORED, Role.TRASH, Role.SENT):
            raise NbfilterdError(f"[folders] {verdict} names {name!r}, a folder that cannot take sorted mail")
        return folder

    def provide(self, verdict: Verdict) -> ImapFolder:
        """The target, created and subscribed if it is missing."""
        folder = self.target(verdict)
        if folder.name not in self.folders:
            self._client.change(self._client.create_folder, folder.name)
            with suppress(Refused):
                self._client.change(self._client.subscribe_folder, folder.name)
            self.folders[folder.name] = folder
        return folder

    def _folder(self, name: str, separator: str | None, flags: tuple[str, ...] = ()) -> ImapFolder:
        path = path_of(decoded(name.removeprefix(self._prefix)), separator)
        is_foreign = f"{name}{separator or ''}".startswith(self._foreign)
        return ImapFolder(name, path, Role.IGNORED if is_foreign else role_of(path, self.settings, flags), flags)


def decoded(name: str) -> str:
    try:
        return str(imap_utf7.decode(name.encode()))
    except UnicodeError:
        return name
