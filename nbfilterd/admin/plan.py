"""The administrator's answers, and the files that follow from them: the shipped example with some keys switched on."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from nbfilterd.admin.places import SHIPPED
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.paths import user_path
from nbfilterd.common.textfile import read_text
from nbfilterd.config import Config
from nbfilterd.config.doors import Door, Relay, default_lmtp
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.config.site import SERVICE_STATE, state_folder

Value = str | int | list[str] | None
Tables = Mapping[str, Mapping[str, Value]]

MASTER_PASSWORD = "master.password"
_HEADER = re.compile(r"(?:# )?(\[+(\w+)\]+)")
_KEY = re.compile(r"# (\w+) = (.*)")


@dataclass(frozen=True)
class Account:
    host: str
    username: str
    tls: str | None
    port: int | None
    password_file: Path | None  # None: a new one, beside the config
    password: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return re.sub(r"[^\w.-]+", "-", self.username.partition("@")[0]).lower().strip(".-") or "mail"


@dataclass(frozen=True)
class SetupPlan:
    config_path: Path
    door: str
    db: str | None = None
    domain: str | None = None
    deliver: str | None = None
    maildirs: str | None = None
    account: Account | None = None
    master_password: str = field(default="", repr=False)
    more: Tables = field(default_factory=dict)  # further keys of the example

    @property
    def is_system(self) -> bool:
        return self.config_path == SYSTEM_CONFIG

    @property
    def store(self) -> str:
        if self.db:
            return self.db if "://" in self.db else str(user_path(self.db).absolute())
        return str((SERVICE_STATE if self.is_system else state_folder().absolute()) / "store.db")

    @property
    def password_file(self) -> Path | None:
        if self.account is None:
            return None
        return self.account.password_file or self.config_path.parent / f"{self.account.name}.password"

    def with_keys(self, table: str, **keys: Value) -> Self:
        return replace(self, more={**self.more, table: {**self.more.get(table, {}), **keys}})

    def text(self) -> str:
        return switch_on(read_text(SHIPPED / "config/config.toml"), self._tables())

    def config(self) -> Config:
        """As the text would load. Raises NbfilterdError if it would not."""
        try:
            text = self.text().encode().decode()  # an argument may hold bytes that are not UTF-8
            return msgspec.convert(tomllib.loads(text), Config, dec_hook=lambda _, value: Path(value))
        except (msgspec.ValidationError, ValueError) as fault:
            raise NbfilterdError(str(fault).partition(" - at `$")[0]) from None

    def write(self) -> list[Path]:
        """Make the new files, all or none, and return their paths."""
        files = {self.config_path: (self.text(), 0o640 if holds_password(self.store) else 0o644)}
        if self.account and self.account.password and self.password_file:
            files[self.password_file] = (f"{self.account.password}\n", 0o600)
        if self.master_password:
            files[self.config_path.with_name(MASTER_PASSWORD)] = (f"{self.master_password}\n", 0o600)
        with ExitStack() as undo:
            for path, (text, mode) in files.items():
                try:
                    _make_folder(path.parent)
                    with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
                        undo.callback(path.unlink)
                        os.fchmod(file.fileno(), mode)
                        file.write(text)
                except OSError as fault:
                    raise NbfilterdError(f"cannot write {path}: {fault.strerror}; nothing was changed") from None
            undo.pop_all()
        return list(files)

    def _tables(self) -> Tables:
        tables: dict[str, dict[str, Value]] = {"store": {"db": self.store}}
        if self.domain:
            tables["users"] = {"default_domain": self.domain}
        if self.maildirs:
            tables["maildir"] = {"watch": self.maildirs}
        if account := self.account:
            tables["imap"] = {"name": account.name, "host": account.host, "username": account.username}
            tables["imap"] |= {"password_file": str(self.password_file)}
            tables["imap"] |= {key: value for key, value in (("tls", account.tls), ("port", account.port)) if value}
        elif self.door == "maildir":
            tables["lmtp"] = {"listen": None, "deliver": f"maildir:{self.maildirs}"}
        elif self.door in ("lmtp", "smtp"):
            tables[self.door] = {"listen": None, "deliver": self.deliver}
        else:
            tables[self.door] = {"listen": None}
        return tables | {name: {**tables.get(name, {}), **keys} for name, keys in self.more.items()}


def doors_of(config: Config) -> dict[str, Door]:
    """Those that the daemon opens."""
    tables = {name: getattr(config, name) for name in config.__struct_fields__}
    doors = {name: table for name, table in tables.items() if isinstance(table, Door)}
    return doors if doors or config.imap or config.maildir or config.imap_master else {"lmtp": default_lmtp()}


def maildirs_of(config: Config) -> MaildirPath | None:
    """Those that it watches, or else delivers to."""
    if config.maildir:
        return MaildirPath("watch", config.maildir.watch)
    hops = (door.destination for door in doors_of(config).values() if isinstance(door, Relay))
    return next((hop for hop in hops if isinstance(hop, MaildirPath)), None)


def switch_on(example: str, tables: Tables) -> str:
    """Uncomment these tables and keys. A key whose value is None keeps the example's."""
    lines, table = [], ""
    for line in example.splitlines():
        if header := _HEADER.fullmatch(line):
            table = header[2]
            line = header[1] if table in tables else line
        elif (key := _KEY.fullmatch(line)) and key[1] in tables.get(table, ()):
            value = tables[table][key[1]]
            line = f"{key[1]} = {key[2] if value is None else json.dumps(value, ensure_ascii=False)}"
        lines.append(f"{line}\n")
    return "".join(lines)


def holds_password(db: str) -> bool:
    return re.search(r"://[^/:]*:.*@|[?&]\w*password=", db) is not None


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True)
        folder.chmod(0o755)  # whatever root's umask, the service must get in
