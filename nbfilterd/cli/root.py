"""The `nbfilterd` command: its global options, its list of commands, and how a fault is shown."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from nbfilterd.cli.app import App
from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.common.log import cause, printable

COMMANDS = {
    "init": ("init", "Write a config, and set up the service and the mail servers."),
    "doctor": ("doctor", "Check the set-up, and say how to mend it."),
    "train-from-folder": ("train", "Learn folders of spam and of ham."),
    "learn": ("learn", "Learn a correction."),
    "forget": ("learn", "Forget messages, or erase a user."),
    "allow": ("senders", "Let a sender's mail reach the inbox."),
    "block": ("senders", "Send a sender's mail to Spam."),
    "senders": ("senders", "List, remove or import those rules."),
    "classify": ("classify", "Print a verdict for each message."),
    "filter": ("classify", "Copy a message, adding the verdict headers."),
    "explain": ("explain", "Show the clues behind a verdict."),
    "top-tokens": ("explain", "List the most telling words."),
    "evaluate": ("evaluate", "Measure the scorers on labelled mail."),
    "serve": ("serve", "Run the daemon."),
    "sort": ("sort", "Sort an IMAP account once."),
    "authorize": ("sort", "Sign an IMAP account in with OAuth2."),
    "stats": ("stats", "Show a model's lessons and error rates."),
    "trace": ("trace", "Say where recent mail went, and why."),
    "waves": ("waves", "List the waves of spam that users have reported, or undo one."),
    "compare": ("compare", "Compare with your present filter, after observe mode."),
    "settings": ("settings", "Show or change a user's settings."),
    "history": ("history", "List lessons."),
    "undo": ("history", "Take back recent lessons."),
    "web-link": ("web_link", "Print a sign-in link for the review page."),
    "db": ("db", "Check, rebuild, back up and move the store."),
}
"""Each command's module in this package, and its line in `--help`."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"nbfilterd.cli.{COMMANDS[cmd_name][0]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NbfilterdError as fault:
            click.echo(f"nbfilterd: {printable(str(fault))}", err=True)
            ctx.exit(os.EX_TEMPFAIL if isinstance(fault, StoreUnavailable) else 1)


@click.group("nbfilterd", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    envvar="NBFILTERD_CONFIG",
    metavar="FILE",
    help="The config file; also NBFILTERD_CONFIG. Default: /etc/nbfilterd/config.toml, if it exists.",
)
@click.option(
    "--db",
    envvar="NBFILTERD_DB",
    metavar="PATH_OR_URL",
    help="A SQLite file or a postgresql:// URL; also NBFILTERD_DB.",
)
@click.version_option(package_name="nbfilterd")
@click.pass_context
def cli(ctx: click.Context, config: Path | None, db: str | None) -> None:
    """A spam filter that learns from your folders.

    A SOURCE is a message file, an mbox, a Maildir (without its subfolders), a folder of message files, - for standard
    input, or imap:ACCOUNT/FOLDER.
    """
    ctx.obj = ctx.with_resource(App(config, db))
    gc.freeze()  # what the imports made lives to the end; forked workers then share it untouched
    gc.enable()


def main() -> None:
    # Our vectors are short, so BLAS threads only cost start-up time; and collecting during imports finds nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        cli()
    except Exception as fault:  # such as a row that somebody has edited by hand
        import traceback

        where = traceback.extract_tb(fault.__traceback__)[-1]
        said = f"{cause(fault)} ({Path(where.filename).name}:{where.lineno}); `nbfilterd db check` looks for damage"
        click.echo(f"nbfilterd: unexpected {printable(said)}", err=True)
        raise SystemExit(os.EX_SOFTWARE) from None
