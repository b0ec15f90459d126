"""`learn` and `forget`."""

from collections.abc import Iterable, Iterator

import click

from nbfilterd.cli.app import App, shared_option, user_option
from nbfilterd.cli.inputs import STDIN, Complaints, find_messages
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, NbfilterdError, Outcome, model_name
from nbfilterd.common.log import printable
from nbfilterd.common.parallel import on_every_core
from nbfilterd.engine.scope import correct, forget_all
from nbfilterd.engine.upkeep.undo import erase_user
from nbfilterd.mail.attached import attached_messages
from nbfilterd.mail.identity import identity
from nbfilterd.mail.raw import unwrap
from nbfilterd.mail.wrappers import lesson_identity

_MESSAGES_PER_TRANSACTION = 100


@click.command()
@click.option("--spam", is_flag=True, help="The messages are spam.")
@click.option("--ham", is_flag=True, help="The messages are good mail.")
@click.option("--attached", is_flag=True, help="Learn the messages attached to each report, and not the report.")
@user_option
@shared_option
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.pass_obj
def learn(
    app: App, spam: bool, ham: bool, attached: bool, user: str | None, shared: bool, sources: tuple[str, ...]
) -> None:
    """Learn a correction, from standard input by default. It replaces any earlier lesson on the same message.

    Spam that is learned for the shared model starts a wave: its near copies go to Spam for everybody.
    """
    if spam == ham:
        raise click.UsageError("give either --spam or --ham")
    label, scope, sources = Label.SPAM if spam else Label.HAM, app.scope(user, shared), sources or (STDIN,)
    items, complaints = find_messages(app, sources), Complaints(sources)
    messages: Iterable[tuple[str, bytes]] = ((item.name, raw) for item, raw in complaints.read(items))
    for batch in batches(_attached_to(messages) if attached else messages, _MESSAGES_PER_TRANSACTION):
        outcomes = correct(app.engine, scope, [raw for _, raw in batch], label)
        for (name, _), outcome in zip(batch, outcomes, strict=True):
            click.echo(f"{printable(name)}: {outcome} as {label}")
    complaints.finish(len(items))


def _attached_to(reports: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    has_any = False
    for name, report in reports:
        for number, raw in enumerate(attached_messages(unwrap(report)), 1):
            has_any = True
            yield f"{name}, attachment {number}", raw
    if not has_any:
        raise NbfilterdError("no message is attached, so nothing was learned; forward it as an attachment, not inline")


@click.command()
@user_option
@shared_option
@click.option("--all", "everything", is_flag=True, help="Erase the user: lessons, placements and every other record.")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.pass_obj
def forget(app: App, user: str | None, shared: bool, everything: bool, sources: tuple[str, ...]) -> None:
    """Take messages out of a model and erase what was kept of them, from standard input by default."""
    if everything:
        if user is None or shared or sources:
            raise click.UsageError("--all takes --user NAME and no SOURCE")
        user = app.user(user)
        click.echo(printable(f"erased {model_name(user)}: {erase_user(app.engine, user, on_every_core)} lessons"))
        return
    scope, sources = app.scope(user, shared), sources or (STDIN,)
    items, complaints = find_messages(app, sources), Complaints(sources)
    # An earlier release learned any text, and a wrapper as a lesson of its own.
    messages = complaints.read(item._replace(needs_header=False) for item in items)
    names = {frozenset((lesson_identity(raw), identity(raw))): item.name for item, raw in messages}
    forgotten = forget_all(app.engine, scope, list(frozenset().union(*names)))
    for own, name in names.items():
        click.echo(f"{printable(name)}: {Outcome.FORGOTTEN if own & forgotten else Outcome.UNKNOWN}")
    complaints.finish(len(items))
