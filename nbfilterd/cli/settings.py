"""`settings`."""

import json

import click

from nbfilterd.cli.app import App, json_option
from nbfilterd.common.log import printable
from nbfilterd.engine.preferences import UnsurePlace, choose_unsure_place, unsure_place
from nbfilterd.engine.reports.users import notice_about


@click.command()
@click.option("--user", metavar="NAME", required=True, help="Whose settings.")
@click.option(
    "--unsure",
    type=click.Choice([place.value for place in UnsurePlace], case_sensitive=False),
    help="Whether unsure mail goes to its folder or stays in the inbox, as POP3 users and shared mailboxes need.",
)
@json_option
@click.pass_obj
def settings(app: App, user: str, unsure: str | None, as_json: bool) -> None:
    """Show or change what a user can also choose on the review page. Running daemons follow at once."""
    user = app.user(user)
    if notice := notice_about(app.engine, user):
        click.echo(printable(f"nbfilterd: note: {notice}"), err=True)
    if unsure:
        choose_unsure_place(app.engine, user, UnsurePlace(unsure))
    place = unsure_place(app.engine, user)
    words = "stays in the inbox" if place is UnsurePlace.INBOX else "goes to its folder"
    click.echo(json.dumps({"user": user, "unsure": place}) if as_json else printable(f"{user}: unsure mail {words}"))
