"""`allow`, `block` and `senders`."""

import json
from pathlib import Path

import click

from nbfilterd.cli.app import App, json_option
from nbfilterd.cli.times import local_time
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.common.textfile import read_text
from nbfilterd.engine.senders.rules import Added, add_rules, list_rules, remove_rules, save_rules
from nbfilterd.senders.listing import Action, read_list

_MAX_COMPLAINTS = 20

_senders_argument = click.argument("senders", nargs=-1, required=True, metavar="SENDER...")
_user_option = click.option("--user", metavar="NAME", help="This user's rules, instead of the site's.")


@click.command()
@_senders_argument
@_user_option
@click.pass_obj
def allow(app: App, senders: tuple[str, ...], user: str | None) -> None:
    """Let these senders' mail reach the inbox whatever its score, unless it is forged.

    A SENDER is an address, or @domain with its subdomains. A user's rule beats the site's, and an address a domain.
    """
    _add(app, app.user(user), Action.ALLOW, senders)


@click.command()
@_senders_argument
@_user_option
@click.pass_obj
def block(app: App, senders: tuple[str, ...], user: str | None) -> None:
    """Send these senders' mail to Spam.

    A SENDER is an address, or @domain with its subdomains. A user's rule beats the site's, and an address a domain.
    """
    _add(app, app.user(user), Action.BLOCK, senders)


@click.command()
@_user_option
@json_option
@click.option("--remove", "removed", multiple=True, metavar="SENDER", help="Remove the rule for this sender.")
@click.option("--import", "imported", type=Path, metavar="FILE", help="Add the rules in this file.")
@click.option(
    "--as",
    "default",
    type=click.Choice([action.value for action in Action]),
    default=Action.ALLOW.value,
    help="With --import: the rule for lines that name none. Default: allow.",
)
@click.pass_obj
def senders(
    app: App, user: str | None, as_json: bool, removed: tuple[str, ...], imported: Path | None, default: str
) -> None:
    """List, remove or import allow and block rules.

    With --json each line is an object with action, sender, user and added. A file to import has senders on its lines,
    each line perhaps led by `allow` or `block`; or SpamAssassin's welcomelist_from, blocklist_from and the like.
    """
    user = app.user(user)
    for sender in remove_rules(app.engine, user, removed) if removed else ():
        click.echo(printable(f"removed the rule for {sender}"))
    if imported:
        _import(app, user, imported, Action(default))
    if not removed and not imported:
        _list(app, user, as_json)


def _add(app: App, user: str, action: Action, senders: tuple[str, ...]) -> None:
    added = add_rules(app.engine, user, action, senders)
    click.echo("\n".join(printable(f"{action}ed {sender} for {user or 'the site'}") for sender in added.senders))
    _warn(added)


def _warn(added: Added) -> None:
    for warning in added.warnings:
        click.echo(f"nbfilterd: warning: {warning}", err=True)


def _list(app: App, user: str, as_json: bool) -> None:
    rows = [
        {"action": rule.action, "sender": rule.sender, "user": user or None, "added": local_time(rule.added_at)}
        for rule in list_rules(app.engine, user)
    ]
    if rows:
        click.echo("\n".join(json.dumps(it) if as_json else printable("{action} {sender}".format(**it)) for it in rows))
    elif not as_json:
        click.echo(printable(f"{user or 'the site'} has no sender rules"), err=True)


def _import(app: App, user: str, path: Path, default: Action) -> None:
    lines = list(read_list(read_text(path), default))
    faults = [line for line in lines if line.fault]
    for line in faults[:_MAX_COMPLAINTS]:
        click.echo(printable(f"nbfilterd: {path}, line {line.number}: skipped: {line.fault}"), err=True)
    actions = {line.sender: line.action for line in lines if line.action}
    if not actions:
        raise NbfilterdError(f"{path}: holds no senders")
    _warn(save_rules(app.engine, user, actions))
    allowed = sum(action is Action.ALLOW for action in actions.values())
    summary = f"imported {len(actions)} rules for {user or 'the site'}: {allowed} allow, {len(actions) - allowed} block"
    click.echo(printable(summary + (f"; skipped {len(faults)}" if faults else "")))
