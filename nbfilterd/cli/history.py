"""`history` and `undo`."""

import json
from functools import partial
from itertools import islice

import click

from nbfilterd.cli.app import COUNT, App, json_option, shared_option, user_option
from nbfilterd.cli.times import MOMENT_HELP, local_time, parse_moment
from nbfilterd.common.log import printable
from nbfilterd.common.parallel import on_every_core
from nbfilterd.engine.reports.review import learned_since
from nbfilterd.engine.upkeep.undo import preview_undo
from nbfilterd.engine.upkeep.undo import undo as undo_lessons


@click.command()
@user_option
@shared_option
@click.option("--since", type=parse_moment, metavar="TIME", help=MOMENT_HELP)
@click.option("--limit", type=COUNT, default=50, metavar="NUMBER", help="The most to list; 0 for all. Default: 50.")
@json_option
@click.pass_obj
def history(app: App, user: str | None, shared: bool, since: float | None, limit: int, as_json: bool) -> None:
    """List a model's lessons, newest first: time, label, origin, sender and subject."""
    found = learned_since(app.engine, app.scope(user, shared).users, since or 0.0, limit + 1 if limit else None)
    for lesson, excerpt in islice(found, limit or None):
        row = {
            "time": local_time(lesson.learned_at),
            "label": lesson.label,
            "origin": lesson.origin,
            "from": excerpt.header("from"),
            "subject": excerpt.header("subject"),
            "identity": lesson.identity.hex(),
            "user": lesson.user or None,
        }
        line = "{time}  {label:4}  {origin:10}  {from:30.30}  {subject:.60}".format_map(row)
        click.echo(json.dumps(row) if as_json else printable(line))
    if list(found):
        click.echo("There are more; --limit 0 lists them all.", err=True)


@click.command()
@user_option
@shared_option
@click.option("--since", type=parse_moment, required=True, metavar="TIME", help=MOMENT_HELP)
@click.option("--dry-run", is_flag=True, help="Only say what would be undone.")
@click.pass_obj
def undo(app: App, user: str | None, shared: bool, since: float, dry_run: bool) -> None:
    """Take back a model's lessons from a moment on, and put back the labels that they replaced.

    Folders will not teach the undone lessons again. A correction still can.
    """
    scope, take_back = app.scope(user, shared), preview_undo if dry_run else partial(undo_lessons, mapper=on_every_core)
    undone = {each.lesson.key: each for whose in scope.users for each in take_back(app.engine, whose, since)}.values()
    click.echo(
        f"{'would undo' if dry_run else 'undid'} {len(undone)} lessons in {printable(scope.name)} since "
        f"{local_time(since)}, putting back {sum(each.restored is not None for each in undone)} earlier labels"
    )
