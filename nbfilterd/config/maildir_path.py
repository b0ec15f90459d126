"""Where users' Maildirs are: a path such as /var/vmail/{domain}/{local}/Maildir."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

INBOX_DIRECTORIES = ("", "INBOX", ".INBOX")
"""The inbox is the Maildir itself, unless Dovecot has been told to keep it beside the other folders."""

_NESTED = ":LAYOUT=fs"
_PLACEHOLDER = re.compile(r"\{(local|domain)\}")
_is_one_visible_name = re.compile(r"[^./\0][^/\0]*").fullmatch


def inbox_directory(maildir: Path) -> str | None:
    """None if this is no Maildir."""
    return next((name for name in INBOX_DIRECTORIES if os.path.isdir(maildir / name / "cur")), None)  # noqa: PTH112 - never raises


class MaildirPath:
    """A path in three parts: the fixed `root`, a home for each user, and the Maildir's place `in_home`."""

    def __init__(self, key: str, template: str) -> None:
        """`key` names the setting in the ValueError that a bad template raises."""
        self.is_nested, template = template.endswith(_NESTED), template.removesuffix(_NESTED)
        path = Path(os.path.expanduser(template))  # noqa: PTH111 - pathlib raises on an unknown user
        if not path.is_absolute() or ".." in path.parts or "\0" in template:
            raise ValueError(f"{key}: {template!r} needs a full path, such as /var/vmail/{{domain}}/{{local}}/Maildir")
        if stray := re.search(r"\{[^{}/]*\}|[{}]|%[dnu]\b", _PLACEHOLDER.sub("", template)):
            raise ValueError(f"{key}: {stray[0]} is not known; a Maildir's path can hold {{local}} and {{domain}}")
        if "{domain}" in template and "{local}" not in template:
            raise ValueError(f"{key}: a path with {{domain}} also needs {{local}}")
        varying = [index for index, part in enumerate(path.parts) if "{" in part]
        first, end = (varying[0], varying[-1] + 1) if varying else (len(path.parts), len(path.parts))
        self.is_per_user = bool(varying)
        self.root = Path(*path.parts[:first])
        self._home = "/".join(path.parts[first:end])
        self.in_home = Path(*path.parts[end:])

    def home(self, local: str, domain: str) -> Path | None:
        """None if the name cannot stand in a path: no address leads out of the root, or into a hidden folder."""
        names = {"local": local, "domain": domain}
        if not all(_is_one_visible_name(names[used]) for used in _PLACEHOLDER.findall(self._home)):
            return None
        return self.root / self._home.format_map(names)

    def existing(self) -> Iterator[tuple[str, Path]]:
        """Each Maildir on disk, with its address: "local@domain", "local" without {domain}, "" for a fixed path."""
        order = _PLACEHOLDER.findall(self._home)
        pattern = re.compile("([^/]+)".join(map(re.escape, _PLACEHOLDER.split(self._home)[::2])))
        wildcard = _PLACEHOLDER.sub("*", glob.escape(self._home))
        for home in sorted(glob.glob(wildcard, root_dir=self.root)) if order else [""]:  # noqa: PTH207 - skips hidden
            maildir = self.root / home / self.in_home
            if (found := pattern.fullmatch(home)) and inbox_directory(maildir) is not None:
                names = dict(zip(order, found.groups(), strict=True))
                yield "@".join(names[part] for part in ("local", "domain") if part in names), maildir
