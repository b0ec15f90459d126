"""Moments as users type and read them."""

import re
import time
from datetime import datetime

import click

from nbfilterd.common.domain import DAY

_AGO = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}

MOMENT_HELP = "A time such as 2027-01-31 or 2027-01-31T14:05 (local, unless it has an offset), or an age such as 2h."


def local_time(moment: float) -> str:
    """To the second, rounded down, so that it can be given to --since."""
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def parse_moment(text: str) -> float:
    if ago := _AGO.fullmatch(text.strip()):
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        raise click.BadParameter(f"cannot read {text!r}. {MOMENT_HELP}") from None
