"""The whole config file."""

from msgspec import field

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.doors import Lmtp, Milter, Smtp, Spamd
from nbfilterd.config.mailboxes import Folders, ImapAccount, ImapMaster, MaildirWatch
from nbfilterd.config.scoring import Scoring
from nbfilterd.config.section import Section
from nbfilterd.config.senders import Senders
from nbfilterd.config.site import Daemon, Storage
from nbfilterd.config.text import Text
from nbfilterd.config.users import Users
from nbfilterd.config.web import Web


class Config(Section, frozen=True):
    scoring: Scoring = field(default_factory=Scoring)
    text: Text = field(default_factory=Text)
    folders: Folders = field(default_factory=Folders)
    users: Users = field(default_factory=Users)
    senders: Senders = field(default_factory=Senders)
    store: Storage = field(default_factory=Storage)
    daemon: Daemon = field(default_factory=Daemon)
    imap: tuple[ImapAccount, ...] = ()
    milter: Milter | None = None
    lmtp: Lmtp | None = None
    smtp: Smtp | None = None
    spamd: Spamd | None = None
    maildir: MaildirWatch | None = None
    imap_master: ImapMaster | None = None
    web: Web | None = None

    def __post_init__(self) -> None:
        if self.maildir and self.imap_master:  # each would take the other's late reports for moves
            raise ValueError("[maildir] and [imap_master] both watch every user's mail; keep one")
        names = [account.name.lower() for account in self.imap]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"two [[imap]] accounts are named {min(repeated)!r}")

    def account(self, name: str) -> ImapAccount:
        for account in self.imap:
            if account.name.lower() == name.lower():
                return account
        raise NbfilterdError(f"the config has no [[imap]] account named {name!r}")
