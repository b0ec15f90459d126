"""`evaluate`."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from nbfilterd.cli.app import App, json_option
from nbfilterd.cli.inputs import Complaints, find_messages
from nbfilterd.common.domain import SCORER_NAMES, Label, NbfilterdError
from nbfilterd.evaluation import report
from nbfilterd.evaluation.matrix import read_matrix
from nbfilterd.evaluation.stream import LabelledMessage, in_arrival_order, read_index
from nbfilterd.evaluation.study import StudyOptions, Trial, study_mail, study_matrices
lazy from nbfilterd.evaluation.plot import draw

_STDOUT = Path("-")
_PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg")


def _sizes(_context: click.Context, _option: click.Parameter, text: str | None) -> list[int]:
    sizes = (text or "").replace(",", " ").split()
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise click.BadParameter("write whole numbers above 0, such as 50,100,200")
    return list(map(int, sizes))


def _percent(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    except ValueError:
        pass
    raise click.BadParameter("write a percentage from 0 to 100, such as 0.1")


@click.command()
@click.option("--spam", multiple=True, metavar="SOURCE", help="Your spam. May be repeated.")
@click.option("--ham", multiple=True, metavar="SOURCE", help="Your good mail. May be repeated.")
@click.option("--index", type=Path, metavar="FILE", help="A corpus: `spam PATH` or `ham PATH` lines, in order.")
@click.option("--matrix", type=Path, metavar="FILE", help="A document-term matrix to train on.")
@click.option("--test", type=Path, metavar="FILE", help="The matrix to test on.")
@click.option(
    "--scorer",
    "scorers",
    type=click.Choice(SCORER_NAMES),
    multiple=True,
    help="Instead of the config's scorer. Repeat it to compare some.",
)
@click.option("--compare", is_flag=True, help="Compare all the scorers.")
@click.option(
    "--feedback",
    type=click.Choice(["all", "corrections"]),
    default="all",
    help="Learn all mail (the default) or, after the first fifth, only mistakes and Unsure.",
)
@click.option(
    "--ham-lost",
    default="0.1",
    callback=_percent,
    metavar="PERCENT",
    help="Suggest cutoffs that send at most this much ham to Spam. Default: 0.1.",
)
@click.option("--learning-curve", is_flag=True, help="Also show the errors against the amount of training.")
@click.option("--sizes", callback=_sizes, metavar="N,N...", help="The learning curve's training sizes.")
@click.option("--plot", type=Path, metavar="FILE", help="Draw the curves and scores: .png, .jpg, .svg or .pdf.")
@click.option(
    "--scores", type=Path, metavar="OUT", help="Write `LABEL RANK VERDICT` for each message; - prints only those."
)
@json_option
@click.pass_obj
def evaluate(
    app: App,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    index: Path | None,
    matrix: Path | None,
    test: Path | None,
    scorers: tuple[str, ...],
    compare: bool,
    feedback: str,
    ham_lost: float,
    learning_curve: bool,
    sizes: list[int],
    plot: Path | None,
    scores: Path | None,
    as_json: bool,
) -> None:
    """Measure the filter on labelled mail, or on document-term matrices.

    Mail is replayed in order of arrival on an empty scratch model: each message is scored, then learned. Neither the
    mail nor the store is changed.
    """
    forms = [form for form in ((spam, ham), (index,), (matrix, test)) if any(form)]
    if len(forms) != 1 or not all(forms[0]):
        raise click.UsageError("give --spam and --ham, or --index, or --matrix and --test")
    if matrix and feedback != "all":
        raise click.UsageError("--feedback is for mail; a matrix is learned whole")
    _check_outputs(scores, plot)
    _spare([index, matrix, test], scores, plot)
    names = dict.fromkeys([*(scorers or [app.config.scoring.scorer]), *(SCORER_NAMES if compare else ())])
    plan = StudyOptions(
        [replace(app.config.scoring, scorer=name) for name in names], sizes if sizes or learning_curve or plot else None
    )
    complaints = Complaints(spam + ham)
    about: dict[str, Any] = {}
    if matrix and test:
        trials = study_matrices(read_matrix(matrix), read_matrix(test), plan)
        lines = [*report.of_matrices([trial.result for trial in trials])]
    else:
        stream, skipped = (
            (read_index(index, complaints.add), Counter()) if index else _own_mail(app, spam, ham, complaints)
        )
        _spare((entry.item.source for entry in stream), scores, plot)
        with click.progressbar(
            length=len(stream), show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:
            trials = study_mail(stream, app.config, plan, feedback != "all", ham_lost / 100, bar.update)
        about = {"feedback": feedback, "ham_lost_percent": ham_lost, "skipped": skipped}
        lines = [*_describe(stream, skipped, feedback), *report.of_mail([each.result for each in trials], ham_lost)]
    if scores != _STDOUT:
        click.echo(_as_json(trials, about) if as_json else "\n".join(lines))
    _write_outputs(trials, scores, plot)
    complaints.finish()


def _own_mail(
    app: App, spam: Sequence[str], ham: Sequence[str], complaints: Complaints
) -> tuple[list[LabelledMessage], Counter[str]]:
    stream, skipped, unreadable = in_arrival_order(
        {Label.SPAM: find_messages(app, spam), Label.HAM: find_messages(app, ham)}
    )
    for item, why in unreadable:
        complaints.add(item, why)
    for label in Label:
        if not any(entry.label is label for entry in stream):
            causes = "".join(f"; skipped {number} ({why})" for why, number in skipped.most_common())
            raise NbfilterdError(f"--{label} gives no messages{causes}")
    return stream, skipped


def _describe(stream: Sequence[LabelledMessage], skipped: Counter[str], feedback: str) -> Iterator[str]:
    labels = Counter(entry.label for entry in stream)
    yield f"messages: {len(stream)} ({labels[Label.SPAM]} spam, {labels[Label.HAM]} ham)"
    yield from (f"skipped: {number} {why}" for why, number in skipped.most_common())
    yield f"feedback: {feedback}"


def _as_json(trials: Sequence[Trial], about: dict[str, Any]) -> str:
    results = msgspec.to_builtins([trial.result for trial in trials])
    return json.dumps({**results[0], **about, "scorers": results})


def _check_outputs(scores: Path | None, plot: Path | None) -> None:
    """Before the work, which may take minutes."""
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise NbfilterdError(f"--plot: end the file's name with one of {', '.join(_PLOT_FORMATS)}")
    if plot and not find_spec("matplotlib"):
        raise NbfilterdError("--plot needs the `plot` extra: in the checkout, pip install '.[plot]'")
    for output in filter(None, (scores, plot)):
        if output.is_dir() or not output.parent.is_dir():
            raise NbfilterdError(f"{output}: " + ("is a folder" if output.is_dir() else "its folder does not exist"))


def _spare(inputs: Iterable[Path | str | None], *outputs: Path | None) -> None:
    if existing := [output for output in outputs if output and output.is_file()]:
        for path in filter(None, inputs):
            with suppress(OSError):  # not every source is a file
                if any(output.samefile(path) for output in existing):
                    raise NbfilterdError(f"{path}: writing to this would overwrite an input")


def _write_outputs(trials: Sequence[Trial], scores: Path | None, plot: Path | None) -> None:
    if scores:
        with _writing(scores), click.open_file(scores, "w") as file:
            file.writelines(f"{label} {each.rank!r} {each.verdict}\n" for label, each in trials[0].run)
    if plot:
        with _writing(plot):
            draw(trials).savefig(plot)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise NbfilterdError(f"{path}: {fault.strerror}") from None
