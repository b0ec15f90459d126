"""Print nbfilterd(1), made from the commands' own help."""

import inspect
from collections.abc import Iterator
from importlib.metadata import version

import click

from nbfilterd.cli.root import cli

FILES = {
    "/etc/nbfilterd/config.toml": "The config, which `nbfilterd init` writes.",
    "/var/lib/nbfilterd/": "The store and its backups. Removing or purging the package leaves them.",
    "/usr/share/doc/nbfilterd/": "The manual. Start with docs/install.md.",
}
EXIT_STATUS = {
    "0": "The command worked, whatever the verdict.",
    "1": "A fault that you can mend.",
    "2": "A wrong command line.",
    "75": "The store cannot be reached now. Try the same command again.",
}


def _roff(text: str) -> str:
    return r"\&" + " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")


def _list(entries: dict[str, str]) -> Iterator[str]:
    for term, meaning in entries.items():
        yield f".TP\n\\fB{_roff(term)}\\fR\n{_roff(meaning)}"


def _described(context: click.Context) -> Iterator[str]:
    for paragraph in inspect.cleandoc(context.command.help or "").replace("\b", "").split("\n\n"):
        yield f".PP\n{_roff(paragraph)}"
    yield from _list(dict(filter(None, (each.get_help_record(context) for each in context.command.params))))


def _commands(parent: click.Context) -> Iterator[str]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            command = group.get_command(parent, name)
            assert command
            context = click.Context(command, parent, name)
            yield f".SS {_roff(' '.join([context.command_path, *command.collect_usage_pieces(context)]))}"
            yield from _described(context)
            yield from _commands(context)


def page() -> Iterator[str]:
    root = click.Context(cli, info_name="nbfilterd")
    yield f'.TH NBFILTERD 1 "" "nbfilterd {version("nbfilterd")}"\n.nh\n.ad l'
    yield ".SH NAME\nnbfilterd \\- a spam filter that learns from your folders"
    yield f".SH SYNOPSIS\n.B nbfilterd\n{_roff(' '.join(cli.collect_usage_pieces(root)))}"
    for title, lines in {
        "DESCRIPTION": _described(root),
        "COMMANDS": _commands(root),
        "EXIT STATUS": _list(EXIT_STATUS),
        "FILES": _list(FILES),
    }.items():
        yield f".SH {title}"
        yield from lines


if __name__ == "__main__":
    print(*page(), sep="\n")
