"""Generated document-term matrices: as arrays, as files and as models."""

import numpy as np

from nbfilterd.common.domain import Label
from nbfilterd.evaluation.matrix import Document
from nbfilterd.model.model import Model, counted


def generate(rows, seed, columns=60):
    """Counts and labels (1 is spam). Each class has its own word frequencies, the same for every seed."""
    rates = np.random.default_rng(0).gamma(0.25, 2.0, columns) * np.random.default_rng(1).gamma(
        12, 1 / 12, (2, columns)
    )
    rates[:, 0] = 8, 11  # one word that often fills the last bucket
    chance = np.random.default_rng(seed)
    labels = (chance.random(rows) < 0.4).astype(int)
    return chance.poisson(rates[labels]), labels


def write(path, counts, labels, names=None):
    names = names or [f"w{column}" for column in range(counts.shape[1])]
    lines = ["TITLE", f"{len(counts)} {len(names)}", " ".join(names)]
    for row, label in zip(counts, labels, strict=True):
        columns = row.nonzero()[0]
        pairs = np.column_stack([np.diff(columns, prepend=0), row[columns]])
        lines.append(" ".join(map(str, [label, *pairs.ravel(), -1])))
    path.write_text("\n".join(lines) + "\n")
    return path


def tokens(row):
    columns = row.nonzero()[0]
    return Document(Label.HAM, columns.astype(np.uint32), row[columns]).tokens()


def taught(counts, labels, model=None, sign=1):
    """One lesson at a time, as a daemon learns."""
    model = model or Model()
    for row, label in zip(counts, labels, strict=True):
        model = model.plus(counted([tokens(row)], Label.SPAM if label else Label.HAM, sign))
    return model
