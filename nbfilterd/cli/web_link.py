"""`web-link`."""

import math

import click

from nbfilterd.cli.app import App
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.engine import signed_tokens
from nbfilterd.engine.signed_tokens import Purpose

LINK_HOURS = 1
API_HOURS = 90 * 24
MAX_HOURS = 10 * 365 * 24


@click.command("web-link")
@click.option("--user", metavar="NAME", help="Show and teach only this user's mail. Without it: everybody's.")
@click.option(
    "--hours",
    type=click.FloatRange(0, MAX_HOURS, min_open=True),
    metavar="NUMBER",
    help=f"How long it works. Default: {LINK_HOURS}, or {API_HOURS} (90 days) with --api.",
)
@click.option("--api", is_flag=True, help="Print a token for the JSON API instead.")
@click.option(
    "--revoke", is_flag=True, help="Instead, end every link, session and API token: of --user, or else of everybody."
)
@click.pass_obj
def web_link(app: App, user: str | None, hours: float | None, api: bool, revoke: bool) -> None:
    """Print a sign-in link for the review page. Anybody who has it can sign in until it expires."""
    if hours is not None and math.isnan(hours):
        raise click.BadParameter("must be a number", param_hint="--hours")
    if revoke:
        if hours or api:
            raise click.UsageError("--revoke takes no other option but --user")
        if user is None:
            signed_tokens.revoke_all(app.engine)
        else:
            signed_tokens.revoke_user(app.engine, app.user(user))
        whose = "" if user is None else f" of {printable(app.user(user))}"
        click.echo(f"revoked every link, session and API token{whose}")
        return
    settings = app.config.web
    if settings is None or not settings.review:
        raise NbfilterdError("the review page is off; set review = true under [web]")
    purpose, usual_hours = (Purpose.API, API_HOURS) if api else (Purpose.LINK, LINK_HOURS)
    token = signed_tokens.issue(app.engine, purpose, app.user(user), 3600 * (hours or usual_hours))
    click.echo(token if api else f"{settings.url}sign-in?token={token}")
