"""Moments as users type and read them."""

import re
import time
from datetime import datetime

import click

from nbfilterd.common.domain import DAY

_AGO = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_LAST_MOMENT = 7000 * 365 * DAY

MOMENT_HELP = "A time such as 2027-01-31 or 2027-01-31T14:05 (local, unless it has an offset), or an age such as 2h."


def local_time(moment: float) -> str:
    """To the second, rounded down, so that it can be given to --since."""
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def parse_moment(text: str) -> float:
    """A moment out of range is taken as the nearest that every part can handle."""
    try:
        if ago := _AGO.fullmatch(text.strip()):
            return max(time.time() - float(ago[1]) * _SECONDS[ago[2]], 0)
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter(f"cannot read {text!r}. {MOMENT_HELP}") from None
    return 0 if moment.year < 1970 else _LAST_MOMENT if moment.year > 9000 else max(moment.timestamp(), 0)
