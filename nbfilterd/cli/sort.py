"""`sort` and `authorize`: the commands for one IMAP account."""

from collections import Counter

import click

from nbfilterd.cli.app import App
from nbfilterd.common.domain import Judgement, NbfilterdError, Verdict
from nbfilterd.common.log import printable
from nbfilterd.doors.imap.connect import clear_errors
from nbfilterd.doors.imap.once import SortingPass
from nbfilterd.engine.placements.lease import LeaseLost
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.raw import header_values
lazy from nbfilterd.doors.imap.oauth import REDIRECT_URL, SignIn

_SUBJECT_WIDTH = 70


@click.command()
@click.argument("account")
@click.option("--existing", is_flag=True, help="Also sort old and read mail, unless it is flagged or a user placed it.")
@click.option("--dry-run", is_flag=True, help="Only show where mail would go. Nothing is moved or learned.")
@click.pass_obj
def sort(app: App, account: str, existing: bool, dry_run: bool) -> None:
    """Make one pass over an [[imap]] account: learn from its user's moves, and sort its new mail.

    Prints a line for each message: verdict, score, UID, folder and subject. The first pass only notes what is there,
    unless given --existing. While a daemon or another pass has the account, this one says so and does nothing.
    """
    settings, users = app.config.account(account), app.config.users
    if users.is_opted_out(users.name(settings.name)):
        click.echo(f"{settings.name}: opted out, so nothing is sorted")
        return
    counts: Counter[str] = Counter()

    def tell(uid: int, raw: bytes, judgement: Judgement, folder: str) -> None:
        subject = decode_value(next(iter(header_values(raw, "Subject")), b""), "")[:_SUBJECT_WIDTH]
        counts[judgement.verdict if judgement.is_judged else judgement.reason] += 1
        click.echo(printable(f"{judgement.verdict:6} {judgement.score:.4f} {uid:6} {folder:8} {subject}"))

    one_pass = SortingPass(app.engine, settings, tell)
    try:
        if not dry_run:
            one_pass.sort(existing)
        elif one_pass.preview(existing):
            click.echo("That is the inbox's newest mail. The first pass leaves it there, unless given --existing.")
    except LeaseLost as fault:
        click.echo(f"{settings.name}: left alone, as {printable(str(fault))}")
        return
    summary = ", ".join(f"{counts[kind]} {kind}" for kind in dict.fromkeys((*Verdict, *counts)))
    click.echo(f"{settings.name}: {summary}{' (dry run: nothing was changed)' if dry_run else ''}")


@click.command()
@click.argument("account")
@click.pass_obj
def authorize(app: App, account: str) -> None:
    """Sign an [[imap]] account in with OAuth2, in a browser on any machine, and save its refresh token."""
    settings = app.config.account(account)
    if settings.oauth is None:
        raise NbfilterdError(f"IMAP account {settings.name} has no [imap.oauth] table")
    sign_in = SignIn(settings.oauth, settings.username or settings.name)
    click.echo(f"Open this page and sign in:\n\n{sign_in.url}\n")
    click.echo(f"The browser then fails to load a page at {REDIRECT_URL}. Copy that page's whole address.")
    with clear_errors(settings):
        sign_in.finish(click.prompt("Address").strip())
    click.echo(f"Saved the token in {settings.oauth.refresh_token_file}")
