"""Paths as users write them."""

import os
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError


def user_path(text: str) -> Path:
    """With `~` and `~name` worked out, as a shell would."""
    if "\0" in text:
        raise NbfilterdError(f"{text!r}: a path cannot hold a NUL")
    expanded = os.path.expanduser(text)  # noqa: PTH111 - pathlib raises an error that names nothing
    if expanded.startswith("~"):
        raise NbfilterdError(
            f"{text}: the home folder of {text.partition('/')[0]} is not known; write the path in full"
        )
    return Path(expanded)
