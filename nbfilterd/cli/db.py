"""`db`: the commands on the store as a whole."""

import sys
import zlib
from pathlib import Path

import click

from nbfilterd.cli.app import App
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.common.parallel import on_every_core
from nbfilterd.engine.upkeep import expiry
from nbfilterd.engine.upkeep import rebuild as models
from nbfilterd.engine.upkeep import restore as restoring
from nbfilterd.engine.upkeep.backup import back_up, export_rows, export_to_file, open_export

_FILE = click.Path(path_type=Path, dir_okay=False, allow_dash=True, readable=False)


@click.group()
def db() -> None:
    """Check, rebuild, back up and move the store. All of these may run while the daemon does."""


@db.command(short_help="Check that the store and its models are whole.")
@click.pass_obj
def check(app: App) -> None:
    """Exit 0 only if the store is whole and every model equals the sum of its lessons."""
    if faults := models.check(app.engine, on_every_core):
        raise NbfilterdError(f"{'; '.join(faults)}. Mend it with `nbfilterd db rebuild` or `nbfilterd db restore`")
    click.echo(f"ok: {app.engine.store.name} is whole, and every model is the sum of its lessons")


@db.command(short_help="Make every model anew from its lessons.")
@click.pass_obj
def rebuild(app: App) -> None:
    """Make every model anew from its lessons, with this release's tokenizer and the config's [text] options."""
    click.echo(f"rebuilt {_sizes(models.rebuild(app.engine, on_every_core))}")


@db.command()
@click.pass_obj
def expire(app: App) -> None:
    """Erase the lessons and records that are past their limits. The daemon does this by itself."""
    click.echo(f"expired {_sizes(expiry.expire(app.engine, mapper=on_every_core))}")


@db.command(short_help="Copy the store to a file, or to its backup folder.")
@click.argument("file", type=_FILE, required=False)
@click.pass_obj
def backup(app: App, file: Path | None) -> None:
    """Copy the store to FILE, which must be new, or to its backup folder, where only the newest few are kept."""
    click.echo(printable(str(back_up(app.engine, file))))


@db.command()
@click.argument("file", type=_FILE)
@click.pass_obj
def restore(app: App, file: Path) -> None:
    """Replace the store's contents with a backup's. What it held is put in its backup folder first."""
    former = restoring.restore(app.engine, file, on_every_core)
    click.echo(printable(f"restored {file}" + (f"; the former store is {former}" if former else "")))


@db.command("export", short_help="Write the store as JSON Lines.")
@click.argument("file", type=_FILE, default="-")
@click.pass_obj
def export_store(app: App, file: Path) -> None:
    """Write the store as JSON Lines to FILE, which must be new, or to standard output. A name in .gz compresses it."""
    if str(file) == "-":
        export_rows(app.engine, sys.stdout.buffer)
    else:
        click.echo(printable(f"exported {export_to_file(app.engine, file)} rows to {file}"))


@db.command("import", short_help="Fill an empty store from an export.")
@click.argument("file", type=_FILE, default="-")
@click.option("--replace", is_flag=True, help="If the store has lessons, back it up and replace them.")
@click.pass_obj
def import_store(app: App, file: Path, replace: bool) -> None:
    """Fill an empty store from an export in FILE or on standard input."""
    try:
        lines = sys.stdin.buffer if str(file) == "-" else app.enter_context(open_export(file, "rb", file))
        click.echo(f"imported {_sizes(restoring.import_rows(app.engine, lines, replace, on_every_core))}")
    except (OSError, EOFError, zlib.error) as fault:
        raise NbfilterdError(f"{file}: {getattr(fault, 'strerror', None) or fault}") from None


def _sizes(lessons_by_model: dict[str, int]) -> str:
    return f"{sum(lessons_by_model.values())} lessons in {len(lessons_by_model)} models"
