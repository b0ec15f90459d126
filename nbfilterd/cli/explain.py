"""`explain` and `top-tokens`."""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from nbfilterd.cli.app import COUNT, App, json_option, scorer_option, shared_option, user_option
from nbfilterd.cli.inputs import STDIN, find_texts
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.engine.reports import explain as explaining
from nbfilterd.engine.reports import top_tokens as ranking
from nbfilterd.engine.reports.clue_groups import ClueGroup
from nbfilterd.engine.reports.explain import Contribution, Explanation, Kind
from nbfilterd.evaluation.matrix import read_matrix
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.sources import Unreadable
from nbfilterd.tokens.readings import Extent

_BAR = 10  # characters each way
_GROUP = max(map(len, ClueGroup))
_MAX_NAME = 60
_BESIDE_WORDS = 5  # tokens of each other group

_READINGS = {
    Extent.WHOLE: "with the text that may be out of sight, and that of attached files",
    Extent.OPENING: "only the opening, which is spam by itself",
    Extent.ENDING: "only the ending, which is spam by itself",
    Extent.HIDDEN: "the hidden text, which is spam by itself",
}


@click.command()
@click.argument("source", required=False)
@click.option("--text", help="Explain these words instead of a message.")
@click.option(
    "--top",
    type=COUNT,
    default=explaining.SHOWN_CLUES,
    metavar="N",
    help=f"List this many clues and sum the rest. Default: {explaining.SHOWN_CLUES}.",
)
@click.option("--all", "show_all", is_flag=True, help="List every clue.")
@json_option
@scorer_option
@user_option
@shared_option
@click.pass_obj
def explain(
    app: App,
    source: str | None,
    text: str | None,
    top: int,
    show_all: bool,
    as_json: bool,
    scorer: str | None,
    user: str | None,
    shared: bool,
) -> None:
    """Show the clues behind the verdict on one message, from standard input by default.

    Weights are log odds, positive toward spam, and add up to the score's. For one message of an mbox, write FILE:NUMBER
    as `classify` does.
    """
    if source is not None and text is not None:
        raise click.UsageError("give a SOURCE or --text, not both")
    user = app.scope(user, shared).user
    message = _one_message(app, source or STDIN) if text is None else Excerpt.of_text(text)
    found = explaining.explain(app.engine, message, user, scorer, None if show_all else top)
    click.echo(json.dumps(msgspec.to_builtins(found)) if as_json else "\n".join(_describe(found)))


def _one_message(app: App, source: str) -> bytes:
    mbox, _, number = source.rpartition(":")
    if number.isdecimal() and Path(mbox).is_file() and not Path(source).exists():
        items = [item for item in find_texts(app, [mbox]) if item.number == int(number)]
    else:
        items = [item for item in find_texts(app, [source]) if not isinstance(item.holder, Unreadable)]
    if len(items) != 1:
        advice = f"; name one, such as {items[0].name}" if items and Path(items[0].source).is_file() else ""
        raise NbfilterdError(f"{source}: explain takes one message, and this holds {len(items)}{advice}")
    try:
        return items[0].read()
    except Unreadable as why:
        raise NbfilterdError(f"{items[0].name}: {why}") from None


def _describe(found: Explanation) -> Iterator[str]:
    yield f"verdict: {found.verdict} (reason={found.reason}: {found.reason.sentence})"
    yield f"score: {found.score:.4f} by {found.scorer} (ham to {found.ham_cutoff}, spam from {found.spam_cutoff})"
    yield f"Robinson: I = {found.robinson:.4f}, H = {found.h:.4g}, S = {found.s:.4g}"
    yield f"SVM margin: {found.margin:+.3f}"
    yield f"lessons: {found.spam_lessons} spam, {found.ham_lessons} ham"
    if found.sender:
        yield f"sender: {printable(found.sender)} (proof: {found.proof})"
    if found.reading in _READINGS:
        yield f"read: {_READINGS[found.reading]}"
    if found.groups:
        yield "by group: " + ", ".join(f"{group} {weight:+.2f}" for group, weight in found.groups.items())
    yield ""
    yield f"{'weight':>9} {'spam':>6} {'ham':>6}  {'< ham ':>{_BAR}}|{' spam >':{_BAR}}  {'group':{_GROUP}}  clue"
    # Sums get no bar: they would dwarf all the others.
    longest = max((abs(part.weight) for part in found.parts if part.kind is Kind.CLUE), default=0.0)
    order = [*found.groups, None]
    for part in sorted(found.parts, key=lambda part: order.index(part.group if part.group in order else None)):
        yield _row(part, longest)
    yield f"{found.log_odds:+9.3f}  in all, as log odds: a score of {found.score:.4f}"


def _row(part: Contribution, longest: float) -> str:
    if part.kind is not Kind.CLUE:
        return f"{part.weight:+9.3f} {'':13}  {'':{_BAR}}|{'':{_BAR}}  {'':{_GROUP}}  ({part.name})"
    bar = "#" * max(round(_BAR * abs(part.weight) / longest), 1)
    left, right = (bar, "") if part.weight < 0 else ("", bar)
    figures = f"{part.weight:+9.3f} {part.spam:6} {part.ham:6}"
    return f"{figures}  {left:>{_BAR}}|{right:{_BAR}}  {part.group:{_GROUP}}  {_shown(part.name)}"


def _shown(name: str) -> str:
    return printable(name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 3] + "...")


@click.command("top-tokens")
@click.option(
    "--top", type=click.IntRange(1, COUNT.max), default=20, metavar="N", help="How many each way. Default: 20."
)
@click.option("--matrix", type=Path, metavar="FILE", help="Of this document-term matrix, instead of a model.")
@click.option(
    "--group",
    type=click.Choice([group.value for group in ClueGroup]),
    help="Only this kind of token. Default: the wording and, except in JSON, a few of each other kind.",
)
@json_option
@user_option
@shared_option
@click.pass_obj
def top_tokens(
    app: App, top: int, matrix: Path | None, group: str | None, as_json: bool, user: str | None, shared: bool
) -> None:
    """List the words, senders, links and layouts that tell most for spam and for ham, by log-likelihood ratio.

    With --user, only that user's own lessons count.
    """
    if matrix and user is not None:
        raise click.UsageError("give --matrix or --user, not both")
    if matrix and group not in (None, ClueGroup.WORDING):
        raise click.UsageError("a matrix holds only wording")
    first = ClueGroup(group or ClueGroup.WORDING)
    if matrix:
        found = {first: read_matrix(matrix).rank_tokens(app.config.scoring, top)}
    else:
        scope, groups = app.scope(user, shared), [first] if group or as_json else list(ClueGroup)
        found = ranking.top_tokens(app.engine, scope.user, top, groups, scope.with_shared)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(found[first])))
        return
    for label, tokens in found.pop(first).items():
        click.echo(f"{'log ratio':>9} {'spam':>6} {'ham':>6}  toward {label}" + ("" if tokens else ": none yet"))
        click.echo("".join(map(_token_row, tokens)), nl=False)
        for other, ranked in found.items():
            if ranked[label]:
                click.echo(f"{'':25}({other})\n" + "".join(map(_token_row, ranked[label][:_BESIDE_WORDS])), nl=False)


def _token_row(token: ranking.TopToken) -> str:
    return f"{token.log_ratio:+9.3f} {token.spam:6} {token.ham:6}  {_shown(token.token)}\n"
