"""`waves`."""

import json

import click

from nbfilterd.cli.app import App, json_option
from nbfilterd.cli.times import local_time
from nbfilterd.common.log import printable
from nbfilterd.engine.reports.waves import WaveSummary, current_waves, undo_wave


@click.command()
@click.option("--undo", "undone", metavar="NAME", help="End this wave, and put back the unread copies that it moved.")
@json_option
@click.pass_obj
def waves(app: App, undone: str | None, as_json: bool) -> None:
    """List the running waves: mail that three users have junked, and whose near copies go to Spam for everybody."""
    if undone is not None:
        undo_wave(app.engine, undone)
        click.echo(printable(f"undid the wave {undone}; the daemon puts back what it moved"))
        return
    for wave in current_waves(app.engine):
        click.echo(json.dumps(wave._asdict()) if as_json else printable(describe(wave)))


def describe(wave: WaveSummary) -> str:
    counts = f"{len(wave.reporters)} reported, {wave.pulled} moved"
    return f"{wave.name}  {local_time(wave.reported_at)}  {counts}  {wave.sender:.40}  {wave.subject:.60}"
