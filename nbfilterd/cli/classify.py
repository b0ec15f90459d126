"""`classify` and `filter`."""

import json
import os
import sys

import click

from nbfilterd.cli.app import App, json_option, scorer_option, shared_option, user_option
from nbfilterd.cli.inputs import STDIN, Complaints, find_texts
from nbfilterd.common.domain import FAILED, Judgement, NbfilterdError
from nbfilterd.common.log import cause, printable
from nbfilterd.engine.judging.bulk import classify_all
from nbfilterd.mail.stamp import stamp
from nbfilterd.mailbox.folders import with_folder
from nbfilterd.sources import Item, Unreadable


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@json_option
@scorer_option
@user_option
@shared_option
@click.pass_obj
def classify(
    app: App, sources: tuple[str, ...], as_json: bool, scorer: str | None, user: str | None, shared: bool
) -> None:
    """Print a line for each message, from standard input by default: verdict, score, reason and source.

    With --json each line is an object with source, number (in an mbox), verdict, score, robinson and reason.
    """
    user, sources = app.scope(user, shared).user, sources or (STDIN,)
    items, complaints = find_texts(app, sources), Complaints(sources)
    describe = _as_json if as_json else _as_text
    for item, result in zip(items, classify_all(app.engine, user, items, scorer), strict=True):
        if isinstance(result, Unreadable):
            complaints.add(item, result)
        else:
            sys.stdout.write(describe(item, result) + "\n")
    complaints.finish(len(items))


def _as_text(item: Item, judgement: Judgement) -> str:
    return f"{judgement.verdict:6} {judgement.score:.4f} {judgement.reason:9} {printable(item.name)}"


def _as_json(item: Item, judgement: Judgement) -> str:
    where = {"source": item.source} if item.number is None else {"source": item.source, "number": item.number}
    return json.dumps(
        {**where, **{name: getattr(judgement, name) for name in ("verdict", "score", "robinson", "reason")}}
    )


@click.command("filter")
@user_option
@shared_option
@click.pass_obj
def filter_message(app: App, user: str | None, shared: bool) -> None:
    """Copy a message from standard input to standard output, with the verdict headers.

    If it cannot be scored, it is passed on with reason=error. If the config is wrong, it is passed on as it came, and
    the exit status is 75, on which a mail server tries again later.
    """
    raw, app.holds_mail = sys.stdin.buffer.read(), True
    try:
        config, user = app.config, app.scope(user, shared).user
        if not config.users.is_opted_out(user):
            raw = stamp(raw, with_folder(_judge_or_fail(app, raw, user), config.folders), config.scoring.observe)
    except Exception as fault:
        _complain(fault)
        sys.exit(os.EX_TEMPFAIL)
    finally:
        sys.stdout.buffer.write(raw)
        sys.stdout.buffer.flush()


def _judge_or_fail(app: App, raw: bytes, user: str) -> Judgement:
    try:
        return app.engine.classify(raw, user)
    except Exception as fault:
        _complain(fault)
        return FAILED


def _complain(fault: Exception) -> None:
    click.echo(f"nbfilterd: {printable(str(fault) if isinstance(fault, NbfilterdError) else cause(fault))}", err=True)
