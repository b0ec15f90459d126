"""The administrator's answers, and the files that follow from them: the shipped example with some keys switched on."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from nbfilterd.admin.places import SHIPPED
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.config import Config
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.site import SERVICE_STATE, state_folder

Tables = Mapping[str, Mapping[str, str | int | None]]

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

    @property
    def is_system(self) -> bool:
        return self.config_path == SYSTEM_CONFIG

    @property
    def store(self) -> str:
        if self.db:
            return self.db if "://" in self.db else str(Path(self.db).expanduser().absolute())
        return str((SERVICE_STATE if self.is_system else state_folder().absolute()) / "store.db")

    @property
    def password_file(self) -> Path | None:
        if self.account is None:
            return None
        return self.account.password_file or self.config_path.parent / f"{self.account.name}.password"

    def text(self) -> str:
        """The config. Raises NbfilterdError if it would not load."""
        text = switch_on(read_text(SHIPPED / "config/config.toml"), self._tables())
        try:
            text.encode()  # an argument may hold bytes that are not UTF-8
            msgspec.convert(tomllib.loads(text), Config, dec_hook=lambda _, value: Path(value))
        except (msgspec.ValidationError, ValueError) as fault:
            raise NbfilterdError(str(fault).partition(" - at `$")[0]) from None
        return text

    def write(self) -> list[Path]:
        """Make the new files, all or none, and return their paths."""
        files = {self.config_path: (self.text(), 0o640 if holds_password(self.store) else 0o644)}
        if self.account and self.account.password and self.password_file:
            files[self.password_file] = (f"{self.account.password}\n", 0o600)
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
        tables: dict[str, dict[str, str | int | None]] = {"store": {"db": self.store}}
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
        return tables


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
