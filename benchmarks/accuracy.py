"""The tables of docs/accuracy.md, all measured through the command line.

usage: python -m benchmarks.accuracy CORPORA [TABLE...]

CORPORA holds a folder for each corpus, with an `index` of "spam PATH" or "ham PATH" lines in order of arrival.
The tables are: targets, safety, scorers, options.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean

from nbfilterd.common.domain import SCORER_NAMES, Judgement, Label, Reason, Verdict
from nbfilterd.evaluation import measures

WRONG_SHARE = 0.03
DRAWS = 3  # of wrong labels
STARTS, YOUNG_MESSAGES = 8, 300
OPTIONS = {
    "Defaults": "",
    "No case folding": "text.fold_case = false",
    "English stop words": 'text.stop_words = ["en"]',
    "No bare numbers": "text.drop_numbers = true",
    "Placeholders": "text.placeholders = true",
    "Porter stems": 'text.stemmer = "porter"',
    "Only tokens in 3 lessons to 10% of them": "scoring = { min_token_lessons = 3, max_token_share = 0.1 }",
}
ROBINSON_OPTIONS = [
    "strength = 1",
    "assumed = 0.4",
    "min_deviation = 0.1",
    "max_clues = 150",
    "smooth_below_share = 0.1",
]
OTHER = {Label.SPAM: Label.HAM, Label.HAM: Label.SPAM}


def read_corpus(index):
    lines = (line.split(None, 1) for line in index.read_text().splitlines() if line.strip())
    return [(Label(label), (index.parent / name).resolve()) for label, name in lines]


def nbfilterd(home, config, *arguments):
    (home / "config.toml").write_text(config)
    command = [sys.executable, "-m", "nbfilterd", "--config", home / "config.toml", "--db", home / "store.db"]
    return subprocess.run([*command, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def replay(stream, *options, config="", told=None):
    """Each message's true label and its judgement. The filter is taught the labels in `told`, if given."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "index").write_text("".join(f"{label} {path}\n" for label, path in told or stream))
        nbfilterd(home, config, "evaluate", "--index", home / "index", "--scores", home / "scores", *options)
        rows = [line.split() for line in (home / "scores").read_text().splitlines()]
    return [
        (label, Judgement(Verdict(verdict), Reason.SCORE, rank=float(rank)))
        for (label, _), (_, rank, verdict) in zip(stream, rows, strict=True)
    ]


def train_then_classify(lessons, fresh, scorer="combined"):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        folders = {kind: home / kind for kind in ("spam", "ham", "fresh")}
        for folder in folders.values():
            folder.mkdir()
        for number, (kind, path) in enumerate([*lessons, *(("fresh", path) for _, path in fresh)]):
            (folders[kind] / f"{number}.eml").write_bytes(path.read_bytes())
        nbfilterd(home, "", "train-from-folder", "--spam", folders["spam"], "--ham", folders["ham"])
        lines = nbfilterd(home, "", "classify", "--json", "--scorer", scorer, folders["fresh"]).splitlines()
    found = [json.loads(line) for line in lines]
    return measures.table(
        (fresh[int(Path(it["source"]).stem) - len(lessons)][0], Verdict(it["verdict"])) for it in found
    )


def outcomes(run, warm_up=True):
    skipped = measures.warm_up([label for label, _ in run]) if warm_up else 0
    return measures.table((label, judgement.verdict) for label, judgement in run[skipped:])


def mislabelled(stream, seed):
    wrong = set(random.Random(seed).sample(range(len(stream)), round(WRONG_SHARE * len(stream))))
    return [(OTHER[label] if place in wrong else label, path) for place, (label, path) in enumerate(stream)]


def thinned(stream, spam_share):
    """In the same order, with enough of one kind left out."""
    spam, ham = (sum(each is label for each, _ in stream) for label in Label)
    surplus = spam / ham / (spam_share / (1 - spam_share))
    kept, chance = {Label.SPAM: 1 / surplus, Label.HAM: surplus}, random.Random(0)
    return [(label, path) for label, path in stream if chance.random() < kept[label]]


def heading(title, corpora, *more):
    print()
    row(title, [*(f"`{name}`" for name in corpora), *more])
    row("---", ["---"] * (len(corpora) + len(more)))


def row(name, cells):
    print("|", " | ".join([name, *map(str, cells)]), "|", flush=True)


def error_row(name, errors, *more):
    row(name, [*(f"{error:.3f}" for error in errors), *more])


def mistakes(found):
    lost, missed = found[Label.HAM][Verdict.SPAM], found[Label.SPAM][Verdict.HAM]
    return f"{lost} / {missed} / {measures.unsure(found)}"


def targets(corpora):
    streams = list(corpora.values())
    full = [replay(stream) for stream in streams]
    corrected = [replay(stream, "--feedback", "corrections") for stream in streams]
    noisy = [[replay(stream, told=mislabelled(stream, seed)) for seed in range(DRAWS)] for stream in streams]
    errors = [measures.one_minus_roca(run) for run in full]
    heading("(1-ROCA)%", corpora, "Times full feedback")
    error_row("Full feedback", errors, 1)
    for name, worse in [
        ("Corrections only", [measures.one_minus_roca(run) for run in corrected]),
        ("3% of labels wrong", [mean(map(measures.one_minus_roca, runs)) for runs in noisy]),
    ]:
        error_row(name, worse, f"{geometric_mean(worse) / geometric_mean(errors):.2f}")
    heading("Ham in Spam / spam in the inbox / Unsure, and cost", corpora)
    for name, runs in [("Full feedback", full), ("Corrections only", corrected)]:
        row(name, [f"{mistakes(found)}, {measures.cost(found)}" for found in map(outcomes, runs)])


def safety(corpora):
    def young(stream):
        starts = {(len(stream) - YOUNG_MESSAGES) * step // STARTS for step in range(1, STARTS + 1)}
        return outcomes([each for start in starts for each in replay(stream[start:][:YOUNG_MESSAGES])], warm_up=False)

    def lopsided(stream):
        spam, ham = ([each for each in stream if each[0] is label] for label in Label)
        taught = min(1000, len(spam) * 3 // 4)
        return train_then_classify(spam[:taught] + ham[:20], spam[taught:] + ham[20:])

    def filed(found, label):
        return f"{100 * found[label][Verdict.SPAM] / sum(found[label].values()):.{2 if label is Label.HAM else 0}f}%"

    heading("Share of ham / of spam that reaches Spam", corpora)
    for name, trial in {
        "From the first message on": lambda stream: outcomes(replay(stream), warm_up=False),
        f"The first {YOUNG_MESSAGES} messages, from {STARTS} other starts": young,
        "Thinned to 98% ham": lambda stream: outcomes(replay(thinned(stream, 0.02)), warm_up=False),
        "Thinned to 75% spam": lambda stream: outcomes(replay(thinned(stream, 0.75)), warm_up=False),
        "Trained once, on the first 1,000 spam and 20 ham": lopsided,
        "Trained once, on every other message": lambda stream: train_then_classify(stream[::2], stream[1::2]),
        "The same, with `robinson`": lambda stream: train_then_classify(stream[::2], stream[1::2], "robinson"),
    }.items():
        row(name, [f"{filed(found, Label.HAM)} / {filed(found, Label.SPAM)}" for found in map(trial, corpora.values())])


def compare(title, corpora, configs):
    heading(title, corpora, "Ham in Spam / spam in the inbox / Unsure")
    for name, config in configs.items():
        runs = [replay(stream, config=config) for stream in corpora.values()]
        settled = [each for run in runs for each in run[measures.warm_up([label for label, _ in run]) :]]
        error_row(name, map(measures.one_minus_roca, runs), mistakes(outcomes(settled, warm_up=False)))


def scorers(corpora):
    configs = {f"`{name}`": f'scoring.scorer = "{name}"' for name in SCORER_NAMES}
    for option in ROBINSON_OPTIONS:
        configs[f"`robinson`, `{option}`"] = f'scoring = {{ scorer = "robinson", robinson = {{ {option} }} }}'
    compare("Scorer", corpora, configs)


def options(corpora):
    compare("Option", corpora, OPTIONS)


TABLES = {table.__name__: table for table in (targets, safety, scorers, options)}

if __name__ == "__main__":
    indexes = sorted(Path(sys.argv[1]).glob("*/index")) if sys.argv[1:] else []
    if not indexes or not TABLES.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    for chosen in sys.argv[2:] or TABLES:
        TABLES[chosen]({index.parent.name: read_corpus(index) for index in indexes})
