"""The questions of `init`, which it asks only on a terminal."""

import os
import sys

import click

from nbfilterd.common.log import printable

DOORS = {
    "lmtp": "between Postfix and Dovecot (recommended for a server)",
    "milter": "inside Postfix, as mail arrives",
    "maildir": "from Postfix straight into Maildirs",
    "smtp": "as Postfix's content filter",
    "spamd": "for spamc, procmail and Exim",
    "imap": "sort one account on any IMAP server",
}


def is_source(source: str) -> bool:
    return source == "-" or source.startswith("imap:") or os.path.exists(source)  # noqa: PTH110 - never raises


class Questions:
    """When silent, each has its default for an answer."""

    def __init__(self, no_input: bool, wants_secrets: bool) -> None:
        self._wants_secrets = wants_secrets
        self._is_silent = no_input or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())

    def say(self, text: str) -> None:
        if not self._is_silent:
            click.echo(text)

    def door(self, default: str) -> str:
        if self._is_silent:
            return "lmtp"
        click.echo("How should mail reach the filter?")
        click.echo("\n".join(f"  {name:8} {meaning}" for name, meaning in DOORS.items()))
        return str(click.prompt("Door", default, type=click.Choice(list(DOORS), False), show_choices=False))

    def needed(self, question: str, option: str) -> str:
        if self._is_silent:
            raise click.UsageError(f"this door needs {option}")
        return str(click.prompt(question)).strip() or self.needed(question, option)

    def optional(self, question: str) -> str:
        return "" if self._is_silent else click.prompt(f"{question} (Enter to skip)", "", show_default=False).strip()

    def whether(self, question: str, default: bool) -> bool:
        return default if self._is_silent else click.confirm(question, default)

    def password(self) -> str:
        if self._is_silent or not self._wants_secrets:
            return ""
        return str(click.prompt("Password (Enter to skip)", "", True, show_default=False))

    def sources(self, kind: str) -> tuple[str, ...]:
        found: list[str] = []
        while answer := self.optional(f"{'Another' if found else 'A'} Maildir, mbox or folder of {kind} to learn"):
            if is_source(source := os.path.expanduser(answer)):  # noqa: PTH111 - pathlib raises on an unknown user
                found.append(source)
            else:
                click.echo(printable(f"{source}: no such file or folder"))
        return tuple(found)
