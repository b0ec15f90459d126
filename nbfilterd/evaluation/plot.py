"""Draw an evaluation: the learning curve, the ROC curve and the first scorer's histogram. Needs matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from nbfilterd.common.domain import Label
from nbfilterd.evaluation.measures import ranks
from nbfilterd.evaluation.study import Trial

_COLOURS = {Label.HAM: "tab:blue", Label.SPAM: "tab:red"}
_PLAIN = StrMethodFormatter("{x:g}")
_BINS = 40


def draw(trials: Sequence[Trial]) -> Figure:
    figure = Figure(figsize=(15, 4.8), dpi=110, layout="constrained")
    curve, roc, histogram = figure.subplots(1, 3)
    _learning_curves(curve, trials)
    _rocs(roc, trials)
    _histogram(histogram, trials[0])
    for axes, place in ((curve, "best"), (roc, "best"), (histogram, "upper center")):
        axes.grid(alpha=0.25)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small", loc=place, framealpha=1)
    return figure


def _learning_curves(axes: Axes, trials: Sequence[Trial]) -> None:
    points = trials[0].result.learning_curve
    sizes = [point.size for point in points]
    for result, _ in trials:
        errors = [100 * point.errors / point.messages for point in result.learning_curve]
        axes.plot(sizes, errors, marker="o", markersize=4, label=result.scorer, clip_on=False)
    axes.set(title="Learning curve", xlabel="trained on", ylabel=f"% errors among {points[0].messages} held out")
    axes.set_xscale("log")
    axes.set_xticks(sizes, map(str, sizes), rotation=45)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(bottom=0)


def _rocs(axes: Axes, trials: Sequence[Trial]) -> None:
    """As misses against losses, on logarithmic scales: plain ones would show every good filter as the same corner."""
    axes.set(title="ROC (lower is better)", xlabel="% of ham lost", ylabel="% of spam missed")
    for result, run in trials:
        ham, spam = ranks(run, Label.HAM), ranks(run, Label.SPAM)
        if not len(ham) or not len(spam):
            return
        cutoffs = np.append(np.unique([*ham, *spam]), np.inf)
        lost, missed = 100 * (1 - ham.searchsorted(cutoffs) / len(ham)), 100 * spam.searchsorted(cutoffs) / len(spam)
        axes.plot(lost, missed, label=f"{result.scorer}, (1-ROCA)% {result.one_minus_roca_percent:.3f}")
    for set_scale, axis, count in ((axes.set_xscale, axes.xaxis, len(ham)), (axes.set_yscale, axes.yaxis, len(spam))):
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(100 / count)), linscale=0.4)
        axis.set_major_formatter(_PLAIN)
    axes.set(xlim=(-10 / len(ham), 110), ylim=(-10 / len(spam), 110))


def _histogram(axes: Axes, trial: Trial) -> None:
    result, run = trial
    for label, colour in _COLOURS.items():
        scores = [judgement.score for each, judgement in run[result.warm_up :] if each is label]
        axes.hist(scores, _BINS, range=(0, 1), color=colour, alpha=0.55, label=label.value)
    cutoffs = {
        f"ham_cutoff {result.ham_cutoff}": result.ham_cutoff,
        f"spam_cutoff {result.spam_cutoff}": result.spam_cutoff,
    }
    if result.ham_cutoff == result.spam_cutoff:
        cutoffs = {f"cutoff {result.ham_cutoff}": result.ham_cutoff}
    for (name, cutoff), style in zip(cutoffs.items(), ("--", "-."), strict=False):
        axes.axvline(cutoff, color="black", linestyle=style, linewidth=1, label=name)
    axes.set(title=f"Scores by {result.scorer}", xlabel="score", ylabel="messages", yscale="log")
    axes.set_ylim(bottom=0.7)
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_minor_locator(NullLocator())
