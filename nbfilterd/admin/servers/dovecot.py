"""Dovecot's config, read through doveconf. The differences between 2.3 and 2.4 end here and in the recipes."""

import pwd
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from nbfilterd.admin.servers import doveconf
from nbfilterd.admin.servers.doveconf import Block
from nbfilterd.admin.servers.programs import output_of
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.address import Address, HostPort

USUAL_CONFIG = Path("/etc/dovecot/dovecot.conf")
_IMAP_PORT = 143
_UIDS_OF_PEOPLE = range(1000, 60000)


@dataclass(frozen=True)
class Dovecot:
    version: str  # "2.4.1"; empty if even that could not be found
    named_config: Path | None = None  # None: the usual one
    config_path: Path = USUAL_CONFIG
    config: Block = field(default_factory=Block)
    error: str = ""  # why its config could not be read

    @classmethod
    def read(cls, path: Path | None) -> Self:
        path = path / USUAL_CONFIG.name if path and path.is_dir() else path
        shown = error = version = ""
        try:
            shown = output_of("doveconf", *(("-c", path) if path else ()), "-a")
        except NbfilterdError as cause:
            error = str(cause)
        if heading := re.match(r"# (\d[\d.]*).*?: (/.*)", shown):
            return cls(heading[1], path, path or Path(heading[2]), doveconf.parse(shown))
        with suppress(NbfilterdError):
            version = re.split(r"[^\d.]", output_of("dovecot", "--version"))[0]
        return cls(version, path, path or USUAL_CONFIG, doveconf.parse(shown), error)

    @property
    def is_24(self) -> bool:
        """Whether it takes the config language of 2.4."""
        return [int(number) for number in re.findall(r"\d+", self.version)] >= [2, 4]

    def command(self, program: str, *arguments: str | Path) -> str:
        return shlex.join(map(str, [program, *self._where, *arguments]))

    def run(self, program: str, *arguments: str | Path) -> str:
        return output_of(program, *self._where, *arguments)

    @property
    def _where(self) -> tuple[str | Path, ...]:
        return ("-c", self.named_config) if self.named_config else ()

    @property
    def inbox(self) -> Block:
        """The namespace that holds the inbox."""
        return next((each for each in self.config.each("namespace") if each["inbox"] == "yes"), Block())

    @property
    def spam_folder(self) -> str | None:
        """The one marked \\Junk, without the namespace's prefix, and with "/" between its parts."""
        marked = [each for each in self.inbox.each("mailbox") if r"\junk" in each["special_use"].lower().split()]
        first = min(marked, key=lambda each: each["auto"] in ("", "no"), default=None)
        return (first["name"] or first.name).replace(self.inbox["separator"] or "/", "/") if first else None

    @property
    def location(self) -> tuple[str, str]:
        """The mailboxes' format, such as "maildir", and their path with Dovecot's variables in it."""
        if self.is_24:
            driver, path = (self.inbox[key] or self.config[key] for key in ("mail_driver", "mail_path"))
            return driver, path
        return split_location(self.inbox["location"] or self.config["mail_location"])

    @property
    def oddity(self) -> str:
        """What keeps other programs from reading its Maildirs as they lie; empty if nothing does."""
        location = self.inbox["location"] or self.user_field("mail") or self.config["mail_location"]
        options = dict(option.partition("=")[::2] for option in location.split(":")[2:])
        protocols = [self.config.merged("protocol", name) for name in ("lmtp", "lda", "imap")]
        plugins = [block.merged("plugin") for block in (self.config, *protocols)]
        blocks = [self.inbox, self.config, *protocols, self.config.merged("maildir")]

        def setting(old: str, new: str) -> str:
            values = [options.get(old), *(each[old] for each in plugins), *(each[new] for each in blocks)]
            return next(filter(None, values), "")

        inbox, path = (text.replace("%{home}", "~") for text in (setting("INBOX", "mail_inbox_path"), self.location[1]))
        found = {
            "encrypted": "mail_crypt" in self.plugins("imap") | self.plugins("lmtp"),
            "compressed with lz4": setting("zlib_save", "mail_compress_write_method") == "lz4",
            "with folders named in an index": setting("LAYOUT", "mailbox_list_layout") == "index",
            "with mail in subdirectories": setting("DIRNAME", "mailbox_directory_name"),
            "with the inbox elsewhere": inbox.startswith(("/", "~")) and not inbox.startswith(path.rstrip("/")),
        }
        return next(filter(found.__getitem__, found), "")

    def plugins(self, protocol: str) -> set[str]:
        return self.config.words("mail_plugins") | self.config.merged("protocol", protocol).words("mail_plugins")

    @property
    def imap_port(self) -> int:
        """The one without implicit TLS; 0 if there is none."""
        port = self.config.merged("service", "imap-login").merged("inet_listener", "imap")["port"]
        return int(port) if port.isdigit() else _IMAP_PORT

    def user_field(self, name: str) -> str:
        """A field that the config gives every user, such as "home" or "uid"."""
        for userdb in self.config.each("userdb"):
            pairs = " ".join(userdb[key] for key in ("default_fields", "args", "override_fields"))
            fields = dict(re.findall(r"(\w+)=(\S+)", pairs)) | userdb.merged("fields").settings
            if value := fields.get(name) or fields.get(f"{name}:default"):
                return value
        return self.config[f"mail_{name}"]

    @property
    def has_system_users(self) -> bool:
        return "passwd" in self._userdb_drivers

    @property
    def refused_accounts(self) -> list[str]:
        """The machine's accounts, such as root, for which it takes no mail."""
        least = int(self.config["first_valid_uid"] or 1) or 1
        return [entry.pw_name for entry in pwd.getpwall() if entry.pw_uid < least] if self.has_system_users else []

    @property
    def can_list_users(self) -> bool:
        return bool(self._userdb_drivers - {"static", "prefetch"})

    @property
    def _userdb_drivers(self) -> set[str]:
        return {userdb["driver"] or userdb.name for userdb in self.config.each("userdb")}

    @property
    def socket_folder(self) -> Path:
        return Path(self.config["base_dir"].replace("/var/run/", "/run/") or "/run/dovecot")

    @property
    def lmtp_socket(self) -> Path:
        """The one that every local account may use, unlike that in Postfix's private folder."""
        return self.socket_folder / "lmtp"

    def listens_on(self, address: Address) -> bool:
        """For LMTP."""
        service = self.config.merged("service", "lmtp")
        if isinstance(address, HostPort):
            return address.is_loopback and any(each["port"] == str(address.port) for each in service.blocks)
        sockets = [self.socket_folder / (each["path"] or each.name) for each in service.each("unix_listener")]
        return address.resolve() in map(Path.resolve, [self.lmtp_socket, *sockets])

    def sieve_settings(self, protocol: str) -> dict[str, str]:
        """Of 2.3, which keeps them in `plugin { }`."""
        own = self.config.merged("protocol", protocol)
        return self.config.merged("plugin").settings | own.merged("plugin").settings

    def sieve_scripts(self, protocol: str) -> list[Path]:
        """The files that may run at every delivery, besides the user's own script."""
        blocks = [*self.config.each("sieve_script"), *self.config.merged("protocol", protocol).each("sieve_script")]
        places = [each["path"] for each in blocks if each["type"] in ("before", "after", "default")]
        settings = self.sieve_settings(protocol)
        places += [settings[key] for key in settings if re.fullmatch(r"sieve_(before\d*|after\d*|default)", key)]
        paths = [self.config_path.parent / place.removeprefix("file:").partition(";")[0] for place in places if place]
        return [script for path in paths for script in (sorted(path.glob("*.sieve")) if path.is_dir() else [path])]

    def users(self) -> list[str]:
        """Empty if its user database cannot list them, or it is not running."""
        with suppress(NbfilterdError):
            return self.run("doveadm", "user", "*").split()
        return []

    def look_up(self, user: str) -> dict[str, str]:
        """The user's fields, such as "home". Raises NbfilterdError if there is no such user."""
        return dict(line.partition("\t")[::2] for line in self.run("doveadm", "user", "--", user).splitlines())


def is_service_account(login: str) -> bool:
    """Where users are the machine's accounts, Dovecot lists many of these too."""
    with suppress(KeyError):
        return pwd.getpwnam(login).pw_uid not in _UIDS_OF_PEOPLE
    return False


def split_location(location: str) -> tuple[str, str]:
    """Of 2.3's "maildir:~/Maildir:LAYOUT=fs"."""
    driver, path, *_ = *location.split(":"), ""
    return driver, path
