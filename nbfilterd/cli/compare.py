"""`compare`."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from nbfilterd.cli.app import COUNT, App, json_option
from nbfilterd.cli.times import MOMENT_HELP, local_time, parse_moment
from nbfilterd.common.domain import Label, NbfilterdError, Verdict
from nbfilterd.common.log import printable
from nbfilterd.engine.reports import comparison
from nbfilterd.engine.reports.comparison import ComparedCopy, Comparison
from nbfilterd.engine.reports.users import notice_about

USUAL_LIMIT = 50

_MISTAKES = {
    "ham_judged_spam": (Label.HAM, Verdict.SPAM),
    "ham_judged_unsure": (Label.HAM, Verdict.UNSURE),
    "spam_judged_ham": (Label.SPAM, Verdict.HAM),
    "spam_judged_unsure": (Label.SPAM, Verdict.UNSURE),
}
_HEADING = {"time": "time", "ours": "ours", "theirs": "theirs", "label": "user", "user": "to", "from": "from"}


@click.command()
@click.option("--user", metavar="NAME", help="Only this user's copies.")
@click.option("--since", type=parse_moment, metavar="TIME", help=MOMENT_HELP)
@click.option(
    "--limit",
    type=COUNT,
    metavar="NUMBER",
    help=f"The most disagreements to list; 0 for all. Default: the newest {USUAL_LIMIT}, or all with --json.",
)
@json_option
@click.pass_obj
def compare(app: App, user: str | None, since: float | None, limit: int | None, as_json: bool) -> None:
    """Compare the verdicts given in observe mode with the present filter's, and with what the users did.

    Lists each copy on which they disagree, newest first.
    """
    user = app.user(user)
    found = comparison.compare(app.engine, user, since or 0.0)
    if not found.counts and not found.unjudged:
        days = app.config.store.trace_days
        usual = f"no such mail has passed with [scoring] observe = true in {days} days ([store] trace_days)"
        raise NbfilterdError(f"nothing to compare: {notice_about(app.engine, user) or usual}")
    most = (0 if as_json else USUAL_LIMIT) if limit is None else limit
    report = _summary(found) | {"disagreements": list(map(_row, found.disputed[: most or None]))}
    click.echo(json.dumps(report) if as_json else "\n".join(map(printable, _lines(report))))
    if 0 < most < len(found.disputed):
        click.echo(f"There are {len(found.disputed)} in all; --limit 0 lists them.", err=True)


def _summary(found: Comparison) -> dict[str, Any]:
    pairs: Counter[tuple[Verdict, Verdict]] = Counter()
    by_label: dict[str, Counter[tuple[Label | None, Verdict]]] = {"ours": Counter(), "theirs": Counter()}
    for (ours, theirs, label), number in found.counts.items():
        pairs[ours, theirs] += number
        by_label["ours"][label, ours] += number
        by_label["theirs"][label, theirs] += number
    return {
        "copies": pairs.total(),
        "unjudged": found.unjudged,
        "agreed": sum(pairs[verdict, verdict] for verdict in Verdict),
        "verdicts": {ours: {theirs: pairs[ours, theirs] for theirs in Verdict} for ours in Verdict},
        "labelled": sum(number for (*_, label), number in found.counts.items() if label),
        "mistakes": {who: {name: seen[kind] for name, kind in _MISTAKES.items()} for who, seen in by_label.items()},
    }


def _row(copy: ComparedCopy) -> dict[str, Any]:
    delivery = copy.delivery
    return {
        "time": local_time(delivery.seen_at),
        "user": delivery.user or None,
        "from": delivery.sender or delivery.envelope_sender,
        "message_id": f"<{delivery.message_id}>" if delivery.message_id else None,
        "ours": delivery.verdict,
        "reason": delivery.reason,
        "score": round(delivery.score, 4),
        "theirs": copy.theirs,
        "label": copy.label,
    }


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"compared: {report['copies']} copies, with the same verdict on {report['agreed']}"
    if report["unjudged"]:
        yield f"left out: {report['unjudged']} that nbfilterd did not judge, as while it was untrained"
    if not report["copies"]:
        return
    if not any(row[Verdict.SPAM] for row in report["verdicts"].values()):
        yield "warning: the present filter marked and filed no spam, or not where we see it; see docs/switching.md"
    yield ""
    yield " " * 20 + "".join(f"{'theirs ' + verdict:>15}" for verdict in Verdict)
    for ours, row in report["verdicts"].items():
        yield f"{'ours ' + ours:20}" + "".join(f"{number:15}" for number in row.values())
    yield ""
    yield f"mistakes, on the {report['labelled']} copies whose users showed what they are:"
    yield f"{'ours':>35}{'theirs':>15}"
    for name in _MISTAKES:
        yield f"{name.replace('_', ' '):20}" + "".join(f"{counts[name]:15}" for counts in report["mistakes"].values())
    yield ""
    yield "disagreements:" + ("" if report["disagreements"] else " none")
    for row in [_HEADING | {"message_id": "Message-ID"}, *report["disagreements"]] if report["disagreements"] else ():
        cells = {name: value or "-" for name, value in row.items()}
        yield "{time:25}  {ours:6}  {theirs:6}  {label:4}  {user:12}  {from:28}  {message_id}".format_map(cells)
