"""What `init` need not ask: the answers that follow from the servers' configs and from the mailboxes on disk."""

import pwd
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nbfilterd.admin.plan import maildirs_of
from nbfilterd.admin.samples import Samples, from_accounts, from_dovecot, from_maildirs
from nbfilterd.admin.servers import Servers
from nbfilterd.admin.servers.dovecot import Dovecot, is_service_account, split_location
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import Config
from nbfilterd.config.address import Address
from nbfilterd.config.doors import default_lmtp
from nbfilterd.config.maildir_path import MaildirPath

_USERS_LOOKED_UP = 3
_VARIABLES = {  # Dovecot's, in the spellings of 2.3 and of 2.4
    "{local}": r"%L?n|%L?\{username\}|%\{user *\| *username( *\| *lower)?\}",
    "{domain}": r"%L?d|%L?\{domain\}|%\{user *\| *domain( *\| *lower)?\}",
    "{login}": r"%L?u|%L?\{user( *\| *lower)?\}",
}
_HOME = re.compile(r"^~|%h|%\{home\}")


class Survey:
    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        self._postfix, self._dovecot = servers.postfix, servers.dovecot
        self._samples: Samples | None = None

    @property
    def door(self) -> str:
        """LMTP, unless that would take the place of a program that delivers the mail today."""
        return "milter" if self._postfix and self._postfix.delivery_command else "lmtp"

    @property
    def deliver(self) -> str | None:
        """The LMTP door's next hop: where Postfix delivers today, by a socket that the daemon may use."""
        hop: Address | None = self._postfix.lmtp_hop if self._postfix else None
        if hop == default_lmtp().address:  # from an earlier set-up
            hop = None
        if self._dovecot and (hop is None or (isinstance(hop, Path) and self._dovecot.listens_on(hop))):
            hop = self._dovecot.lmtp_socket
        return f"lmtp:{'unix:' * isinstance(hop, Path)}{hop}" if hop else None

    @cached_property
    def domains(self) -> list[str]:
        """The one with the most mailboxes first."""
        listed = self._postfix.domains if self._postfix else []
        owners = [user for user, _ in MaildirPath("watch", self.maildirs).existing()] if self.maildirs else []
        mailboxes = Counter(user.rpartition("@")[2].lower() for user in owners or self.users if "@" in user)
        return sorted(dict.fromkeys([*listed, *mailboxes]), key=lambda domain: -mailboxes[domain])

    @cached_property
    def users(self) -> list[str]:
        if (dovecot := self._dovecot) is None or dovecot.error:
            return []
        return [user for user in dovecot.users() if not (dovecot.has_system_users and is_service_account(user))]

    @cached_property
    def format(self) -> str:
        """Such as "maildir" or "mdbox"; empty if unknown."""
        return next((driver for driver, _ in self._locations if driver), "")

    @property
    def needs_imap(self) -> bool:
        """Whether only Dovecot can read the mailboxes."""
        return bool(self._dovecot and (self._dovecot.oddity or self.format not in ("", "maildir")))

    @cached_property
    def maildirs(self) -> str | None:
        """The path that matches the most Maildirs."""
        found = {}
        for template in () if self.needs_imap else self._templates():
            with suppress(ValueError):  # such as a path with a hash of the user's name in it
                if "%" not in template and (path := MaildirPath("watch", template)).is_per_user:
                    found[str(Path(template))] = sum(1 for _ in path.existing())
        return max(found, key=found.__getitem__, default=None)

    def addresses(self, config: Config) -> list[str]:
        """Of mailboxes that exist."""
        path = maildirs_of(config)
        names = [owner for owner, _ in path.existing() if owner] if path else []
        domain = config.users.default_domain or next(iter(self.domains), None)
        return [name if "@" in name else f"{name}@{domain}" for name in names or self.users if "@" in name or domain]

    def own_names(self, config: Config) -> list[str]:
        """The domains and hosts that are the site's, or its provider's."""
        hosts = [self._postfix and self._postfix["myhostname"], *(account.host for account in config.imap)]
        names = [config.users.default_domain, *(config.senders.own_domains or ()), *self.domains, *hosts]
        return [name.lower().removeprefix("@") for name in names if name]

    def samples(self, config: Config) -> Samples:
        """Taken once: a command works with one set of mailboxes."""
        if self._samples is None:
            if path := maildirs_of(config):
                self._samples = from_maildirs(path, config.folders)
            elif self._dovecot:
                self._samples = from_dovecot(self._dovecot, self.users, config.folders)
            else:
                self._samples = from_accounts(config.imap)
        return self._samples

    def owner(self, path: MaildirPath) -> str | None:
        """The one account that owns these Maildirs. None if they are, or will be, those of several."""
        if path.root == Path("/home"):
            return None
        named = self._dovecot.user_field("uid") if self._dovecot else ""
        try:
            owners = {maildir.stat().st_uid for _, maildir in path.existing()}
            if not owners and named:
                owners = {int(named) if named.isdigit() else pwd.getpwnam(named).pw_uid}
            owners = owners or {path.root.stat().st_uid}
            return pwd.getpwuid(owners.pop()).pw_name if len(owners) == 1 and 0 not in owners else None
        except KeyError:  # a number without an account
            return None
        except OSError:
            return "vmail"

    def facts(self) -> Iterator[tuple[str, str]]:
        """To show: each subject, and what was found."""
        if postfix := self._postfix:
            way = postfix.delivery_command or postfix[postfix.delivery_keys[0]] or "local"
            yield "Postfix", postfix.error or f"{postfix['mail_version']}, delivering by {way}"
            yield "Present filter", ", ".join(postfix.filters)
        if dovecot := self._dovecot:
            yield "Dovecot", ", but ".join(filter(None, (dovecot.version, dovecot.error)))
            yield "Mailbox format", ", ".join(filter(None, (self.format, dovecot.oddity * (self.format == "maildir"))))
            yield "Folder prefix", dovecot.inbox["prefix"]
            yield "Spam folder", dovecot.spam_folder or ""
        if self.maildirs:
            path = MaildirPath("watch", self.maildirs)
            count = sum(1 for _ in path.existing())
            yield "Maildirs", f"{self.maildirs} ({count} now), owned by {self.owner(path) or 'several accounts'}"
        yield "Domains", ", ".join(self.domains)

    @cached_property
    def _locations(self) -> list[tuple[str, str]]:
        """Formats and paths: those that the user database gives some users, and then the config's."""
        if (dovecot := self._dovecot) is None:
            return []
        homes = [dovecot.user_field("home"), *["/home/{local}"] * dovecot.has_system_users]
        driver, path = split_location(dovecot.user_field("mail")) if dovecot.user_field("mail") else dovecot.location
        configured = [(driver, _in_home(path or "~/Maildir", home)) for home in homes]
        return [*filter(None, (_location_of(dovecot, user) for user in self.users[:_USERS_LOOKED_UP])), *configured]

    def _templates(self) -> Iterator[str]:
        for _, path in self._locations:
            for ours, theirs in _VARIABLES.items():
                path = re.sub(theirs, ours, path)
            logins = ["{local}@{domain}", "{local}"]
            for login in reversed(logins) if self._dovecot and self._dovecot.has_system_users else logins:
                yield path.replace("{login}", login)
        if self._postfix and self._postfix["home_mailbox"].endswith("/"):
            yield f"/home/{{local}}/{self._postfix['home_mailbox']}"


def _in_home(path: str, home: str) -> str:
    return _HOME.sub(lambda _: home or "%h", path)


def _location_of(dovecot: Dovecot, user: str) -> tuple[str, str] | None:
    """One user's format and path, with placeholders for their name. A database may hold what the config does not."""
    try:
        fields = dovecot.look_up(user)
    except NbfilterdError:
        return None
    driver, path = split_location(fields.get("mail", ""))
    path = _in_home(fields.get("mail_path", path) or "~/Maildir", fields.get("home", ""))
    local, _, domain = user.partition("@")
    names = {local: "{local}", domain: "{domain}", user: "{local}@{domain}" if domain else "{local}"}
    return fields.get("mail_driver", driver), "/".join(part and names.get(part, part) for part in path.split("/"))
