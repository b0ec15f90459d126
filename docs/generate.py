"""Write the config and command references from the code. `make docs` runs it, and a test holds the pages to it."""

import inspect
import json
import typing
from pathlib import Path

import click
import msgspec

from nbfilterd.cli.root import cli
from nbfilterd.config import Config
from nbfilterd.config.section import Section

NOTICE = "<!-- Written by `make docs`. Change the code's descriptions, not this page. -->"
CONFIG_INTRODUCTION = """\
The config is TOML, in UTF-8. It is the file that `--config` or `NBFILTERD_CONFIG` names, else
`/etc/nbfilterd/config.toml` if that exists. Every table is optional, and an unknown key is an error. A key that names
a file may start with `~`, and is otherwise relative to the config file. A number above two thousand million, or a
time above a million seconds, counts as that much. [config/config.toml](../config/config.toml) is
a commented example."""
COMMANDS_INTRODUCTION = """\
The exit status is 0 when the command worked, whatever the verdict; 1 for a fault that you can mend; 2 for a wrong
command line; 70 for a fault that was not foreseen; and 75 when the store cannot be reached now, so that the same
command can be tried again."""


def _inside(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _inside(argument)


def _section_in(annotation):
    return next((each for each in _inside(annotation) if inspect.isclass(each) and issubclass(each, Section)), None)


def _default(field):
    if field.required:
        return "required"
    value = field.default if field.default is not msgspec.NODEFAULT else field.default_factory()
    return "" if value is None or isinstance(value, Section) else f"`{json.dumps(value, default=str)}`"


def _description(field):
    notes = [each.description for each in _inside(field.type) if isinstance(each, msgspec.Meta) and each.description]
    if not notes and not _section_in(field.type):
        raise ValueError(f"the key {field.name} has no description")
    return notes[0].replace("|", r"\|") if notes else "A table; see below."


def _tables(section, path, shown):
    for field in msgspec.structs.fields(section):
        inner, name = _section_in(field.type), ".".join([*path, field.name])
        if inner is None or inner in shown:
            continue
        shown.add(inner)
        is_repeated = typing.get_origin(field.type) is tuple
        yield f"## `{'[[' + name + ']]' if is_repeated else '[' + name + ']'}`\n\n{inspect.getdoc(inner)}\n"
        yield "| Key | Default | Meaning |\n| --- | --- | --- |"
        yield from (
            f"| `{key.name}` | {_default(key)} | {_description(key)} |" for key in msgspec.structs.fields(inner)
        )
        yield ""
        yield from _tables(inner, [*path, field.name], shown)


def _commands(command, parent):
    layout = {"terminal_width": 110, "max_content_width": 110, **command.context_settings}
    context = click.Context(command, parent, command.name, **layout)
    yield f"## `{context.command_path}`\n\n```\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), context)


def pages():
    return {
        "configuration.md": "\n".join(
            [f"# Configuration\n\n{NOTICE}\n\n{CONFIG_INTRODUCTION}\n", *_tables(Config, [], set())]
        ),
        "commands.md": "\n".join([f"# Commands\n\n{NOTICE}\n\n{COMMANDS_INTRODUCTION}\n", *_commands(cli, None)]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text)
