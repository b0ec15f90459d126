"""`trace`."""

import json
from itertools import islice
from typing import Any

import click

from nbfilterd.cli.app import COUNT, App
from nbfilterd.cli.times import MOMENT_HELP, local_time, parse_moment
from nbfilterd.common.domain import SHARED
from nbfilterd.common.log import printable
from nbfilterd.engine.deliveries import Fate
from nbfilterd.engine.deliveries.record import bare_id, storable
from nbfilterd.engine.reports import trace as tracing
from nbfilterd.engine.reports.users import notice_about

USUAL_LIMIT = 100

_UNDELIVERED = {
    Fate.DEFERRED: "deferred: not delivered yet, and the sending server will try again",
    Fate.REJECTED: "rejected as spam: never delivered",
    Fate.REFUSED: "refused by the next hop: never delivered",
}
_MOVERS = {"filter": " by the filter", "page": " from the review page", "user": " by the user"}


@click.command()
@click.option(
    "--from", "sender", default="", metavar="SENDER", help="An address, @domain with its subdomains, or a name."
)
@click.option("--user", metavar="NAME", help="Only this user's copies.")
@click.option("--message-id", default="", metavar="ID", help="With or without its angle brackets.")
@click.option("--since", type=parse_moment, metavar="TIME", help=MOMENT_HELP)
@click.option(
    "--limit",
    type=COUNT,
    metavar="NUMBER",
    help=f"The most to list; 0 for all. Default: the newest {USUAL_LIMIT}, or all with a search or --json.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each copy.")
@click.pass_obj
def trace(
    app: App, sender: str, user: str | None, message_id: str, since: float | None, limit: int | None, as_json: bool
) -> None:
    """Say where recent mail went, and why: each copy with its verdict, reason, folder and later moves, newest first."""
    query = tracing.Query(storable(sender.strip()), app.user(user), storable(bare_id(message_id)), since or 0.0)
    if limit is None:
        limit = 0 if any(query) or as_json else USUAL_LIMIT
    found, is_empty = tracing.trace(app.engine, query, limit + 1 if limit else None), True
    for traced in islice(found, limit or None):
        row, is_empty = _row(traced), False
        click.echo(json.dumps(row) if as_json else "\n".join(map(printable, _lines(row))))
    if list(found):
        click.echo("There are more; --limit 0 lists them all.", err=True)
    if is_empty:
        days = app.config.store.trace_days
        usual = f"No such mail has passed the filter in {days} days." if days else "[store] trace_days is 0."
        notice = notice_about(app.engine, query.user) if query.user != SHARED else ""
        click.echo(printable(f"No mail: {notice}" if notice else usual), err=True)


def _row(traced: tracing.Traced) -> dict[str, Any]:
    delivery, trail, correction, request = traced
    moves = [{"time": local_time(stay.seen_at), "folder": stay.folder, "by": stay.mover or None} for stay in trail[1:]]
    if trail and trail[-1].left_at:
        moves.append({"time": local_time(trail[-1].left_at), "folder": None, "by": None})
    return {
        "time": local_time(delivery.seen_at),
        "user": delivery.user or None,
        "from": delivery.sender,
        "envelope_from": delivery.envelope_sender,
        "message_id": f"<{delivery.message_id}>" if delivery.message_id else None,
        "door": delivery.door,
        "queue_id": delivery.queue_id or None,
        "verdict": delivery.verdict,
        "reason": delivery.reason,
        "score": round(delivery.score, 4),
        "status": delivery.fate,
        "folder": (trail[0].folder if trail else delivery.folder) or None,
        "is_watched": bool(trail),
        "moves": moves,
        "correction": correction and {"time": local_time(correction.learned_at), "label": correction.label},
        "failing_move": request.cause if request and request.cause else None,
        "identity": delivery.identity.hex(),
    }


def _lines(row: dict[str, Any]) -> list[str]:
    filing = f"filed in {row['folder']}" if row["is_watched"] else f"sent to {row['folder']}"
    lines = [
        f"{row['time']}  to {row['user'] or 'no named user'}  from {row['from'] or row['envelope_from'] or 'nobody'}"
        f"  {row['message_id'] or ''}".rstrip(),
        f"  {row['verdict']}, reason={row['reason']} score={row['score']:.4f} door={row['door']}"
        + (f" queue_id={row['queue_id']}" if row["queue_id"] else ""),
        f"  {_UNDELIVERED.get(row['status'], filing)}",
    ]
    for move in row["moves"]:
        moved = f"moved to {move['folder']}{_MOVERS.get(move['by'], '')}"
        lines.append(
            f"  {move['time']}  {moved if move['folder'] else 'deleted, or moved to a folder that is not read'}"
        )
    if correction := row["correction"]:
        lines.append(f"  {correction['time']}  marked as {correction['label']}")
    if row["failing_move"]:
        lines.append(f"  a move has failed, and is being tried again: {row['failing_move']}")
    return lines
