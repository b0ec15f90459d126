"""Postfix's config, read through postconf: its domains, how it delivers, and what filters its mail."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from nbfilterd.admin.servers.programs import output_of
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.config.address import Address, HostPort, parse_address

_DELIVERY_KEYS = ("virtual_transport", "mailbox_transport", "local_transport")
_FILTER_KEYS = ("smtpd_milters", "content_filter", "smtpd_proxy_filter")
_FILTER_SIGNS = {  # a name, or the port that it usually has
    "rspamd": r"rspamd|:11332\b",
    "SpamAssassin": r"spamass|spamc\b|spampd",
    "Amavis": r"amavis|:10024\b",
    "bogofilter": r"bogo",
}
_TEXT_TABLE = re.compile(r"(?:(?:hash|texthash|btree|lmdb|cdb):)?(/.*)")
_NOT_MAIL_DOMAINS = ("localhost", "localdomain")
_LMTP_PORT = 24
_SMTP_PORT = 25


@dataclass(frozen=True)
class Postfix:
    named_folder: Path | None = None  # None: the usual one
    settings: dict[str, str] = field(default_factory=dict)  # with each $name expanded
    written: dict[str, str] = field(default_factory=dict)  # those in main.cf, as they stand there
    services: dict[str, str] = field(default_factory=dict)  # master.cf's lines, by "smtp/inet"
    error: str = ""  # why it could not be read

    @classmethod
    def read(cls, folder: Path | None) -> Self:
        folder = folder.parent if folder and folder.name == "main.cf" else folder
        where = ("-c", folder) if folder else ()
        try:
            settings, written, master = (output_of("postconf", *where, option) for option in ("-x", "-n", "-M"))
        except NbfilterdError as cause:
            return cls(folder, error=str(cause))
        return cls(folder, parse_settings(settings), parse_settings(written), parse_services(master))

    def __getitem__(self, key: str) -> str:
        return self.settings.get(key, "")

    def command(self, program: str, *arguments: str) -> str:
        return shlex.join([program, *(("-c", str(self.named_folder)) if self.named_folder else ()), *arguments])

    @property
    def has_inline_patterns(self) -> bool:
        return [int(number) for number in re.findall(r"\d+", self["mail_version"])] >= [3, 7]

    @property
    def has_virtual_mailboxes(self) -> bool:
        return bool(self["virtual_mailbox_domains"])

    @property
    def domains(self) -> list[str]:
        """Those that it keeps mail for, the main one first. Domains in a database are not seen."""
        listed = self["virtual_mailbox_domains"] or self["mydestination"]
        names = [name.lower().rpartition("@")[2] for entry in _entries(listed) for name in _names_in(entry)]
        real = [name for name in names if "." in name and not set(name.split(".")) & set(_NOT_MAIL_DOMAINS)]
        return sorted(dict.fromkeys(real), key=lambda name: (name != self["mydomain"], name == self["myhostname"]))

    @property
    def lmtp_hop(self) -> Address | None:
        """Where it delivers mailboxes' mail by LMTP."""
        return next(filter(None, (self._lmtp_address(key) for key in _DELIVERY_KEYS)), None)

    @property
    def delivery_keys(self) -> list[str]:
        """The settings to change so that mailboxes' mail goes elsewhere."""
        by_lmtp = [key for key in _DELIVERY_KEYS if self.lmtp_hop and self._lmtp_address(key) == self.lmtp_hop]
        return by_lmtp or ["virtual_transport" if self.has_virtual_mailboxes else "mailbox_transport"]

    @property
    def delivery_command(self) -> str:
        """The program that it hands mailboxes' mail to, such as dovecot-lda or procmail."""
        if self.lmtp_hop:
            return ""
        transport = self[self.delivery_keys[0]].partition(":")[0]
        piped = self.services.get(f"{transport}/unix", "").partition(" argv=")[2]
        return piped or ("" if self.has_virtual_mailboxes else self["mailbox_command"])

    @property
    def filters(self) -> list[str]:
        """The other spam filters that mail passes."""
        hooks = " ".join([*(self[key] for key in _FILTER_KEYS), *self.services.values()])
        return [name for name, sign in _FILTER_SIGNS.items() if re.search(sign, hooks)]

    @property
    def smtp_service(self) -> str | None:
        """The name in master.cf of the service that takes mail from the world."""
        listeners = [key for key, line in self.services.items() if re.search(r"\sinet\s.*\s(smtpd|postscreen)\b", line)]
        usual = [key for key in listeners if key.removesuffix("/inet").rpartition(":")[2] in ("smtp", str(_SMTP_PORT))]
        return next(iter(usual or listeners), None)

    @property
    def smtp_address(self) -> HostPort | None:
        if self.smtp_service is None:
            return None
        host, _, port = self.smtp_service.removesuffix("/inet").rpartition(":")
        interfaces = _entries(self["inet_interfaces"]) or ["all"]
        if not host and not {"all", "loopback-only", "localhost", "127.0.0.1"} & set(interfaces):
            host = interfaces[0]
        return HostPort(host.strip("[]") or "localhost", int(port) if port.isdigit() else _SMTP_PORT)

    def sends_to(self, door: Address) -> bool:
        """Whether a setting, a service or a transport table names this address."""
        name = re.escape(f"/{door.name}" if isinstance(door, Path) else f":{door.port}")
        keys = (*_DELIVERY_KEYS, *_FILTER_KEYS, "mailbox_transport_maps", "relay_transport", "relayhost")
        tables = [_text_of(entry) for key in ("transport_maps", "smtpd_milter_maps") for entry in _entries(self[key])]
        return bool(re.search(rf"{name}\b", " ".join([*(self[key] for key in keys), *self.services.values(), *tables])))

    def _lmtp_address(self, key: str) -> Address | None:
        transport, _, place = self[key].partition(":")
        if not place or (transport != "lmtp" and self.services.get(f"{transport}/unix", "").split()[7:8] != ["lmtp"]):
            return None
        if place.startswith("unix:"):
            return Path(self["queue_directory"], place.removeprefix("unix:"))
        place = place.removeprefix("inet:")
        with suppress(ValueError):
            return parse_address(key, place if re.search(r":\d+$", place) else f"{place}:{_LMTP_PORT}")
        return None


def parse_settings(text: str) -> dict[str, str]:
    """From postconf, or from a piece of main.cf."""
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in _logical_lines(text))}


def parse_services(text: str) -> dict[str, str]:
    """From postconf, or from a piece of master.cf."""
    return {"/".join(line.split()[:2]): " ".join(line.split()) for line in _logical_lines(text)}


def _logical_lines(text: str) -> list[str]:
    kept = "\n".join(line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#"))
    return re.sub(r"\n[ \t]+", " ", kept).splitlines()


def _entries(value: str) -> list[str]:
    return value.replace(",", " ").split()


def _text_of(entry: str) -> str:
    """The source of a table that is kept in a text file."""
    with suppress(NbfilterdError):
        return "\n".join(_logical_lines(read_text(Path(found[1])))) if (found := _TEXT_TABLE.fullmatch(entry)) else ""
    return ""


def _names_in(entry: str) -> list[str]:
    is_name = re.fullmatch(r"\w[\w.-]*", entry)
    return [entry] if is_name else [line.split()[0] for line in _text_of(entry).splitlines()]
