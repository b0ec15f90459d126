"""`doctor`."""

from collections import Counter

import click

from nbfilterd.admin.findings import Finding, Level
from nbfilterd.cli.app import App
from nbfilterd.common.log import printable
lazy from nbfilterd.admin.doctor import examine
lazy from nbfilterd.admin.servers import find_servers

_COLOURS = {Level.OK: "green", Level.NOTE: "yellow", Level.FAULT: "red"}

postfix_option = click.option(
    "--postfix",
    envvar="NBFILTERD_POSTFIX",
    metavar="FOLDER",
    help="Postfix's config folder, if not the usual one, or `none`; also NBFILTERD_POSTFIX.",
)
dovecot_option = click.option(
    "--dovecot",
    envvar="NBFILTERD_DOVECOT",
    metavar="FILE",
    help="Dovecot's config file, if not the usual one, or `none`; also NBFILTERD_DOVECOT.",
)


@click.command()
@click.option("--send", metavar="ADDRESS", help="Also mail a test spam and a test ham there, and say where they land.")
@click.option("--ready", is_flag=True, help="Check only that the daemon can take mail, before Postfix sends it any.")
@postfix_option
@dovecot_option
@click.pass_obj
def doctor(app: App, send: str | None, ready: bool, postfix: str | None, dovecot: str | None) -> None:
    """Check the config, store, training, doors, mail servers and mailboxes, and say how to mend each fault.

    Exits 0 only if there is no fault. It moves and learns no mail, and sends none without --send. Run as root, it
    checks access for the service's account.
    """
    if send is not None and (ready or not send):
        raise click.UsageError("--send needs an address, and does not go with --ready")
    levels: Counter[Level] = Counter()
    for finding in examine(app.config_path, app.db, find_servers(postfix, dovecot), send, ready):
        levels[finding.level] += 1
        show_finding(finding)
    faults = levels[Level.FAULT]
    click.echo(f"{faults or 'no'} fault{'' if faults == 1 else 's'}")
    click.get_current_context().exit(1 if faults else 0)


def show_finding(finding: Finding) -> None:
    level, subject, text, mend = finding
    click.echo(f"{click.style(f'{level:5}', _COLOURS[level])} {printable(f'{subject}: {text}')}")
    if mend:
        click.echo(printable(f"      to mend it, {mend}"))
