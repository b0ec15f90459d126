"""Read a config file. Whatever is wrong with it becomes one line that names the file, the key and the cause."""

import math
import re
import tomllib
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.paths import user_path
from nbfilterd.common.textfile import read_text
from nbfilterd.config.root import Config

SYSTEM_CONFIG = Path("/etc/nbfilterd/config.toml")

MAX_NUMBER = 2_000_000_000
MAX_SECONDS = 1_000_000


def load_config(path: Path | None = None, db: str | None = None) -> Config:
    """Without a path: the system's file if there is one, else the defaults. `db` overrides the file's."""
    if path is None and SYSTEM_CONFIG.exists():
        path = SYSTEM_CONFIG
    config = _read(path) if path else Config()
    return replace(config, store=replace(config.store, db=db)) if db else config


def _read(path: Path) -> Config:
    beside_config = partial(_resolve, path.absolute().parent)
    try:
        config = msgspec.convert(_bounded("", tomllib.loads(read_text(path))), Config, dec_hook=beside_config)
    except tomllib.TOMLDecodeError as fault:
        raise NbfilterdError(f"{path}: not valid TOML: {fault}") from None
    except msgspec.ValidationError as fault:
        raise NbfilterdError(f"{path}: {_in_toml_terms(str(fault))}") from None
    except (ValueError, RecursionError) as fault:
        raise NbfilterdError(f"{path}: {fault}") from None
    if config.store.db and "://" not in config.store.db:
        return replace(config, store=replace(config.store, db=str(path.absolute().parent / user_path(config.store.db))))
    return config


def _resolve(folder: Path, kind: type, value: object) -> Path:
    if kind is not Path or not isinstance(value, str):
        raise TypeError("Expected a path in quotes")
    try:
        return folder / user_path(value)
    except NbfilterdError as fault:
        raise ValueError(fault) from None  # msgspec adds the key


def _bounded(key: str, value: object) -> object:
    """People write a huge number, or `inf`, to mean no limit. Clocks, queries and system calls cannot take those."""
    if isinstance(value, dict):
        return {name: _bounded(name, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_bounded(key, each) for each in value]
    if isinstance(value, float) and math.isnan(value):
        raise ValueError(f"{key}: nan is not a number")
    most = MAX_SECONDS if key.endswith("seconds") else MAX_NUMBER
    return most if isinstance(value, int | float) and value > most else value


def _in_toml_terms(message: str) -> str:
    cause, _, where = message.partition(" - at `$.")
    cause = re.sub(r"^Object contains unknown field", "unknown key", cause)
    cause = re.sub(r"^Object missing required field", "missing key", cause)
    cause = cause.replace("Invalid enum value", "unknown value").replace(" | null", "").replace("`object`", "`table`")
    if where == "imap`" and "got `table`" in cause:
        return "write [[imap]], with two brackets, before each account"
    return f"{where.removesuffix('`')}: {cause}" if where else cause
