"""`init` and `doctor`."""

import os
import sys
from collections import Counter
from pathlib import Path

import click

from nbfilterd.admin.findings import Level
from nbfilterd.admin.places import user_config
from nbfilterd.admin.plan import Account, SetupPlan
from nbfilterd.admin.steps import steps
from nbfilterd.cli.app import App
from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.config.load import SYSTEM_CONFIG

_DOORS = {
    "lmtp": "between Postfix and Dovecot (recommended for a server)",
    "milter": "inside Postfix, as mail arrives",
    "maildir": "from Postfix straight into Maildirs",
    "smtp": "as Postfix's content filter",
    "spamd": "for spamc, procmail and Exim",
    "imap": "sort one account on any IMAP server",
}
_MAILDIRS = "/var/vmail/{domain}/{local}/Maildir"
_COLOURS = {Level.OK: "green", Level.NOTE: "yellow", Level.FAULT: "red"}


@click.command()
@click.option("--door", type=click.Choice(list(_DOORS)), help="How mail reaches the filter. Default: lmtp.")
@click.option("--domain", metavar="DOMAIN", help="Your main mail domain, so that ada and ada@DOMAIN are one user.")
@click.option("--deliver", metavar="HOP", help="The lmtp or smtp door's next hop. Default: local Dovecot or Postfix.")
@click.option("--maildirs", metavar="PATH", help=f"Users' Maildirs, to learn from their moves: {_MAILDIRS}.")
@click.option("--host", metavar="HOST", help="The IMAP server.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="PORT", help="Its port, if not the usual one.")
@click.option("--tls", type=click.Choice(["implicit", "starttls", "none"]), help="Its encryption. Default: implicit.")
@click.option("--username", metavar="LOGIN", help="The IMAP login.")
@click.option("--password-file", type=click.Path(exists=True, dir_okay=False), help="A file that holds its password.")
@click.option("--spam", multiple=True, metavar="SOURCE", help="Spam for the shared model. May be repeated.")
@click.option("--ham", multiple=True, metavar="SOURCE", help="Good mail for the shared model. May be repeated.")
@click.option("--no-input", is_flag=True, help="Ask nothing, even on a terminal.")
@click.option("--dry-run", is_flag=True, help="Write nothing, and only print the steps. Works with a config in place.")
@click.pass_obj
def init(
    app: App,
    door: str | None,
    domain: str | None,
    deliver: str | None,
    maildirs: str | None,
    host: str | None,
    port: int | None,
    tls: str | None,
    username: str | None,
    password_file: str | None,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    no_input: bool,
    dry_run: bool,
) -> None:
    """Write a commented config, train the shared model, and print the steps that are left.

    On a terminal it asks for what the options leave open. The config goes where --config says; else to
    /etc/nbfilterd/config.toml for root, and to ~/.config/nbfilterd/config.toml for others. Nothing is overwritten.
    """
    is_root = os.geteuid() == 0
    path = (app.config_path or (SYSTEM_CONFIG if is_root else user_config())).absolute()
    if os.path.lexists(path) and not dry_run:
        raise NbfilterdError(f"{path} exists, and stays as it is. Edit it, or see the steps again with --dry-run")
    ask = _Questions(is_silent=no_input or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()))
    door = door or ("imap" if host else ask.door("lmtp" if is_root else "imap"))
    if door != "imap" and (host or port or tls or username or password_file):
        raise click.UsageError("--host, --port, --tls, --username and --password-file are for --door imap")
    if deliver and door not in ("lmtp", "smtp"):
        raise click.UsageError("--deliver is for --door lmtp or smtp")
    account = None
    if door == "imap":
        host, username = host or ask.needed("IMAP server", "--host"), username or ask.needed("Login", "--username")
        saved = Path(password_file).absolute() if password_file else None
        account = Account(host, username, tls, port, saved, "" if saved or dry_run else ask.password())
    else:
        domain = domain or ask.optional("Your main mail domain, such as example.org")
        if deliver and deliver.startswith("maildir:"):
            maildirs = maildirs or deliver.removeprefix("maildir:")
        if door == "maildir":
            maildirs = maildirs or ask.needed(f"Users' Maildirs, such as {_MAILDIRS}", "--maildirs")
        maildirs = maildirs or ask.optional(f"Users' Maildirs, to learn from their moves, such as {_MAILDIRS}")
    plan = SetupPlan(path, door, app.db, domain, deliver, maildirs, account)
    plan.text()  # a bad answer is refused before any more are asked for
    if not (spam or ham or account or dry_run):
        spam, ham = ask.sources("spam"), ask.sources("good mail")
    if missing := [source for source in (*spam, *ham) if not _is_source(source)]:
        raise NbfilterdError(f"{missing[0]}: no such file or folder; nothing was changed")
    for written in () if dry_run else plan.write():
        click.echo(printable(f"wrote {written}"))
    is_trained = False
    try:
        is_trained = bool(spam or ham) and not dry_run and _train(app, path, spam, ham)
    finally:  # the config is there whatever became of the training
        for number, step in enumerate(steps(plan, is_trained), 1):
            click.secho(f"\n{number}. {step.title}:\n", bold=True)
            click.echo("\n".join(step.lines))


def _train(app: App, config_path: Path, spam: tuple[str, ...], ham: tuple[str, ...]) -> bool:
    from nbfilterd.cli.train import train_from_folder
    from nbfilterd.engine.reports.status import status

    app.config_path = config_path
    click.get_current_context().invoke(train_from_folder, spam=spam, ham=ham)
    return status(app.engine, SHARED).is_trained


def _is_source(source: str) -> bool:
    return source == "-" or source.startswith("imap:") or os.path.exists(source)  # noqa: PTH110 - never raises


class _Questions:
    """When silent, each has its default for an answer."""

    def __init__(self, is_silent: bool) -> None:
        self._is_silent = is_silent

    def door(self, default: str) -> str:
        if self._is_silent:
            return "lmtp"
        click.echo("How should mail reach the filter?")
        click.echo("\n".join(f"  {name:8} {meaning}" for name, meaning in _DOORS.items()))
        return str(click.prompt("Door", default, type=click.Choice(list(_DOORS), False), show_choices=False))

    def needed(self, question: str, option: str) -> str:
        if self._is_silent:
            raise click.UsageError(f"this door needs {option}")
        return str(click.prompt(question)).strip() or self.needed(question, option)

    def optional(self, question: str) -> str:
        return "" if self._is_silent else click.prompt(f"{question} (Enter to skip)", "", show_default=False).strip()

    def password(self) -> str:
        return "" if self._is_silent else click.prompt("Password (Enter to skip)", "", True, show_default=False)

    def sources(self, kind: str) -> tuple[str, ...]:
        found: list[str] = []
        while answer := self.optional(f"{'Another' if found else 'A'} Maildir, mbox or folder of {kind} to learn"):
            if _is_source(source := os.path.expanduser(answer)):  # noqa: PTH111 - pathlib raises on an unknown user
                found.append(source)
            else:
                click.echo(printable(f"{source}: no such file or folder"))
        return tuple(found)


@click.command()
@click.pass_obj
def doctor(app: App) -> None:
    """Check the config, store, training, sockets, secrets, next hops and IMAP logins, and say how to mend each fault.

    Exits 0 only if there is no fault. It sends, moves and learns no mail. Run as root, it checks access for the
    service's account.
    """
    from nbfilterd.admin.doctor import examine

    levels: Counter[Level] = Counter()
    for level, subject, text, mend in examine(app.config_path, app.db):
        levels[level] += 1
        click.echo(f"{click.style(f'{level:5}', _COLOURS[level])} {printable(f'{subject}: {text}')}")
        if mend:
            click.echo(printable(f"      to mend it, {mend}"))
    faults = levels[Level.FAULT]
    click.echo(f"{faults or 'no'} fault{'' if faults == 1 else 's'}")
    click.get_current_context().exit(1 if faults else 0)
