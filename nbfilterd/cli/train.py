"""`train-from-folder`."""

import sys

import click

from nbfilterd.cli.app import App, user_option
from nbfilterd.cli.inputs import Complaints, find_messages
from nbfilterd.common.domain import Label, model_name
from nbfilterd.common.log import printable
from nbfilterd.engine.learning.training import TrainingSummary, train
from nbfilterd.engine.reports.status import status
from nbfilterd.engine.upkeep.rebuild import is_outdated
from nbfilterd.sources import Skip

_HINTS = {
    Skip.FILED: " (--include-filed learns these)",
    Skip.SUBFOLDER: " (name each one that you want)",
    Skip.WITHDRAWN: " (`learn` takes them again)",
}


@click.command("train-from-folder")
@click.option("--spam", multiple=True, metavar="SOURCE", help="Spam to learn. May be repeated.")
@click.option("--ham", multiple=True, metavar="SOURCE", help="Good mail to learn. May be repeated.")
@click.option("--include-filed", is_flag=True, help="Also learn the mail that the filter itself put in Spam.")
@user_option
@click.pass_obj
def train_from_folder(
    app: App, spam: tuple[str, ...], ham: tuple[str, ...], include_filed: bool, user: str | None
) -> None:
    """Learn folders of spam and of ham.

    Running it again changes nothing. It never overrides a correction, and skips mail that is marked deleted or is
    given under both labels.
    """
    if not spam and not ham:
        raise click.UsageError("give --spam SOURCE, --ham SOURCE or both")
    user = app.user(user)
    items = {Label.SPAM: find_messages(app, spam), Label.HAM: find_messages(app, ham)}
    total = sum(map(len, items.values()))
    with click.progressbar(length=total, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        summary = train(app.engine, user, items, include_filed, bar.update)
    complaints = Complaints([*spam, *ham])
    for item, why in summary.unreadable:
        complaints.add(item, why)
    _print_summary(app, user, summary)
    complaints.finish(total)


def _print_summary(app: App, user: str, summary: TrainingSummary) -> None:
    now, learned = status(app.engine, user), summary.learned
    lines = [
        f"store: {app.engine.store.name}",
        f"model: {model_name(user)}, now with {now.spam} spam and {now.ham} ham",
        f"learned: {learned.total()} ({learned[Label.SPAM]} spam, {learned[Label.HAM]} ham)",
        f"already known: {summary.known}",
        f"relabelled: {summary.relabelled}",
        f"skipped: {summary.skipped.total()}",
        *(f"  {number} {why}{_HINTS.get(why, '')}" for why, number in summary.skipped.most_common()),
        *(f"warning: {warning}" for warning in now.warnings),
    ]
    if is_outdated(app.engine):
        lines.append("warning: the store's [text] options are not the config's; `serve` or `db rebuild` changes them")
    click.echo("\n".join(map(printable, lines)))
