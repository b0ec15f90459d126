"""An evaluation's results as text."""

from collections.abc import Iterator, Sequence

from nbfilterd.common.domain import Label, Verdict
from nbfilterd.evaluation import measures
from nbfilterd.evaluation.measures import Table
from nbfilterd.evaluation.study import Result

_PRICES = (
    f"ham in Spam {measures.HAM_LOST_COST}, spam in the inbox {measures.SPAM_MISSED_COST}, "
    f"Unsure {measures.UNSURE_COST}"
)


def of_mail(results: Sequence[Result], ham_lost_percent: float) -> Iterator[str]:
    first = results[0]
    yield f"scorer: {first.scorer}, ham_cutoff {first.ham_cutoff}, spam_cutoff {first.spam_cutoff}"
    yield f"(1-ROCA)%: {_figure(first.one_minus_roca_percent)}"
    yield ""
    if first.warm_up:
        yield f"After a warm-up of {first.warm_up} messages:"
    else:
        yield "From the first message on, as there are too few for a warm-up. A new model is mostly unsure:"
    yield from _table(first.table, [*first.table[Label.HAM]])
    yield f"cost: {first.cost} ({_PRICES})"
    yield ""
    yield from _suggestion(first, ham_lost_percent)
    if len(results) > 1:
        yield ""
        head = ["scorer", "(1-ROCA)%", "ham in Spam", "spam in inbox", "unsure", "cost", "cutoffs", "suggested"]
        yield from _columns([head, *map(_compared, results)])
    yield from _curves(results, "the newest")


def of_matrices(results: Sequence[Result]) -> Iterator[str]:
    first = results[0]
    yield f"scorer: {first.scorer}"
    yield f"errors: {first.errors} of {first.messages} ({first.errors / first.messages:.2%})"
    yield f"(1-ROCA)%: {_figure(first.one_minus_roca_percent)}"
    yield ""
    yield from _table(first.table, [Verdict.HAM, Verdict.SPAM])
    if len(results) > 1:
        yield ""
        rows = ([each.scorer, each.errors, _figure(each.one_minus_roca_percent)] for each in results)
        yield from _columns([["scorer", "errors", "(1-ROCA)%"], *rows])
    yield from _curves(results, "the")


def _table(table: Table, verdicts: Sequence[Verdict]) -> Iterator[str]:
    rows: list[list[object]] = [["", *(f"judged {verdict}" for verdict in verdicts)]]
    for label, row in table.items():
        total = max(sum(row.values()), 1)
        rows.append([label, *(f"{row[verdict]} {row[verdict] / total:7.2%}" for verdict in verdicts)])
    return _columns(rows)


def _suggestion(result: Result, percent: float) -> Iterator[str]:
    if (suggested := result.suggested) is None:
        yield f"No cutoffs lose at most {percent:g}% of ham: too little mail was judged, or too much ham scores 1."
        return
    yield f"To lose at most {percent:g}% of this ham, set under [scoring]:"
    yield f"  ham_cutoff = {suggested.ham_cutoff}"
    yield f"  spam_cutoff = {suggested.spam_cutoff}"
    lost, missed, unsure = _mistakes(suggested.table)
    yield f"On this mail: {lost} ham in Spam, {missed} spam in the inbox, {unsure} unsure, cost {suggested.cost}."
    if (ham := sum(result.table[Label.HAM].values())) * percent < 100:
        yield f"warning: {ham} ham are too few to show so small a share; expect to lose up to {100 / (ham + 1):.2g}%."


def _compared(result: Result) -> list[object]:
    return [
        result.scorer,
        _figure(result.one_minus_roca_percent),
        *_mistakes(result.table),
        result.cost,
        f"{result.ham_cutoff} {result.spam_cutoff}",
        f"{result.suggested.ham_cutoff} {result.suggested.spam_cutoff}" if result.suggested else "none",
    ]


def _mistakes(table: Table) -> tuple[int, int, int]:
    return table[Label.HAM][Verdict.SPAM], table[Label.SPAM][Verdict.HAM], measures.unsure(table)


def _curves(results: Sequence[Result], which: str) -> Iterator[str]:
    if curve := results[0].learning_curve:
        yield ""
        yield f"Errors among {which} {curve[0].messages} examples, which are never learned; the likelier class wins:"
        rows: list[list[object]] = [["trained on", *(result.scorer for result in results)]]
        for points in zip(*(result.learning_curve for result in results), strict=True):
            rows.append([points[0].size, *(f"{each.errors} {each.errors / each.messages:6.2%}" for each in points)])
        yield from _columns(rows)


def _figure(percent: float | None) -> str:
    return "needs both spam and ham" if percent is None else f"{percent:.4f}"


def _columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """The first is set flush left, the others flush right."""
    cells = [list(map(str, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *rest in cells:
        yield "   ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)])
