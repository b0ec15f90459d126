"""`stats`."""

import json

import click

from nbfilterd.cli.app import App, json_option, user_option
from nbfilterd.cli.times import local_time
from nbfilterd.common.domain import model_name
from nbfilterd.common.log import printable
from nbfilterd.engine.reports.status import RECENT_DAYS, ModelStatus, accounts, status


@click.command()
@json_option
@user_option
@click.pass_obj
def stats(app: App, as_json: bool, user: str | None) -> None:
    """Show a model's lessons, and the error rates that the last 30 days' corrections reveal.

    Without --user the lessons are the shared model's, and the verdicts and rates are the whole site's.
    """
    user = app.user(user)
    found, store = status(app.engine, user), app.engine.store
    states = accounts(app.engine, user)
    if as_json:
        where = {
            "accounts": {each.account: each.activity for each in states},
            "store": store.name,
            "bytes": store.size(),
        }
        click.echo(json.dumps({"user": user or None, **found._asdict(), **where}))
        return
    lines = [f"store: {store.name} ({store.size() / 1e6:.1f} MB)", f"model: {model_name(user)}", *_describe(found)]
    lines += [f"account {each.account}: {each.activity} {each.cause}".strip() for each in states]
    click.echo("\n".join(map(printable, lines)))


def _describe(found: ModelStatus) -> list[str]:
    rates = {
        "ham sent to Spam": found.ham_in_spam_rate,
        "spam left in the inbox": found.spam_in_inbox_rate,
        "mail judged unsure": found.unsure_rate,
    }
    return [
        f"lessons: {found.spam} spam, {found.ham} ham",
        "origins: " + ", ".join(f"{number} {origin}" for origin, number in found.origins.items()),
        f"last lesson: {local_time(found.last_lesson_at) if found.last_lesson_at else 'none'}",
        f"verdicts in {RECENT_DAYS} days: " + ", ".join(f"{n} {verdict}" for verdict, n in found.verdicts.items()),
        f"corrections in {RECENT_DAYS} days: {sum(found.corrections.values())}",
        *(f"  {name}: {rate:.2%}" for name, rate in rates.items() if rate is not None),
        *(f"warning: {warning}" for warning in found.warnings),
    ]
