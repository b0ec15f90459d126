"""Read a document-term matrix file.

Line 1 is a title, line 2 is `ROWS COLUMNS`, and line 3 lists the tokens. Each later line is a document: its label
(1 spam, 0 ham), pairs `STEP COUNT`, then -1. The running sum of the steps is a token's column, counted from 0.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbfilterd.common.domain import Label, NbfilterdError, Origin
from nbfilterd.common.textfile import read_text
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.reports.top_tokens import TopToken, rank_tokens
from nbfilterd.model.learner import Learner
from nbfilterd.model.tally import Values
from nbfilterd.model.trainer import Example
from nbfilterd.tokens.tokens import FEATURE_SPACE, Keys, Tokens

MAX_COLUMNS = FEATURE_SPACE
MAX_DOCUMENT_WORDS = 1_000_000
MAX_WORDS = 2**31 - 1
"""In a whole file: a model's counts have 32 bits."""

_LABELS = {1: Label.SPAM, 0: Label.HAM}
_END = -1
_SHAPE = re.compile(r"\d{1,18} \d{1,18}")


class Document(NamedTuple):
    label: Label
    columns: Keys  # ascending
    counts: Values

    def tokens(self) -> Tokens:
        values = np.log1p(self.counts, dtype=np.float32)
        return Tokens(self.columns, self.columns.repeat(self.counts), self.columns, values / np.linalg.norm(values))


@dataclass(frozen=True)
class Documents:
    """Their labels and Tokens, made afresh on each reading, as Tokens spell out every occurrence."""

    documents: Sequence[Document]

    def __iter__(self) -> Iterator[tuple[Label, Tokens]]:
        return ((document.label, document.tokens()) for document in self.documents)


class Matrix(NamedTuple):
    path: Path
    tokens: list[str]
    documents: list[Document]

    def in_columns_of(self, other: Matrix) -> list[Document]:
        """Tokens are matched by name, and those that `other` does not list are left out."""
        if self.tokens == other.tokens:
            return self.documents
        known = {token: column for column, token in enumerate(other.tokens)}
        if known.keys().isdisjoint(self.tokens):
            raise NbfilterdError(f"{self.path} lists none of the tokens of {other.path}")
        moves, moved = np.array([known.get(token, -1) for token in self.tokens]), []
        for label, columns, counts in self.documents:
            targets = moves[columns]
            order = targets.argsort()[np.count_nonzero(targets < 0) :]
            moved.append(Document(label, targets[order].astype(np.uint32), counts[order]))
        return moved

    def rank_tokens(self, settings: Scoring, most: int) -> dict[Label, list[TopToken]]:
        learner, names = Learner(), dict(enumerate(self.tokens))
        for label, tokens in Documents(self.documents):
            learner.learn(Example(tokens, label, Origin.TRAINED))
        return rank_tokens(learner.preview().shared, settings, most, lambda *_: names, listed=len(names))


def read_matrix(path: Path) -> Matrix:
    lines = _Lines(read_text(path))
    try:
        return Matrix(path, *_parse(lines))
    except ValueError as fault:
        raise NbfilterdError(f"{path}, line {lines.number}: {fault}") from None


class _Lines:
    """The fields of each line after the title that has any. Knows which line it has reached."""

    def __init__(self, text: str) -> None:
        self._lines = text.removesuffix("\n").split("\n")
        self.number = 1
        if not self._lines[0].strip() and not _SHAPE.fullmatch(" ".join(text.split(None, 2)[:2])):
            next(iter(self), None)  # the title comes after blank lines

    def __iter__(self) -> Iterator[list[str]]:
        while self.number < len(self._lines):
            self.number += 1
            if fields := self._lines[self.number - 1].split():
                yield fields


def _parse(lines: _Lines) -> tuple[list[str], list[Document]]:
    remaining = iter(lines)
    shape = " ".join(next(remaining, []))
    if not _SHAPE.fullmatch(shape):
        raise ValueError(f"expected ROWS COLUMNS after the title line, found {_quoted(shape)}")
    rows, columns = map(int, shape.split())
    if not rows or not 0 < columns <= MAX_COLUMNS:
        raise ValueError(f"a matrix needs a row, and from 1 to {MAX_COLUMNS:,} columns")
    tokens = next(remaining, [])
    if len(tokens) != columns:
        raise ValueError(f"expected a list of {columns} tokens, found {len(tokens)}")
    if len(set(tokens)) != columns:
        raise ValueError(f"the token {_quoted(Counter(tokens).most_common(1)[0][0])} is listed more than once")
    documents: list[Document] = []
    words = 0
    for fields in remaining:
        if len(documents) == rows:
            raise ValueError(f"more documents than the {rows} that ROWS gives")
        documents.append(_document(_numbers(fields), columns))
        if (words := words + int(documents[-1].counts.sum())) > MAX_WORDS:
            raise ValueError(f"the counts so far add up to more than {MAX_WORDS:,}")
    if len(documents) < rows:
        raise ValueError(f"the file ends after {len(documents)} of the {rows} documents that ROWS gives")
    return tokens, documents


def _numbers(fields: list[str]) -> Values:
    try:
        return np.array(fields, np.int32).astype(np.int64)
    except ValueError, OverflowError:
        wrong = next(field for field in fields if not field.removeprefix("-").isdecimal() or len(field) > 9)
        raise ValueError(f"{_quoted(wrong)} is not a whole number of up to 9 digits") from None


def _document(numbers: Values, width: int) -> Document:
    if numbers[0] not in _LABELS:
        raise ValueError(f"the label is {numbers[0]}; write 1 for spam or 0 for ham")
    if numbers[-1] != _END:
        raise ValueError(f"the document does not end with {_END}")
    if len(numbers) % 2:
        raise ValueError("a STEP has no COUNT")
    steps, counts = numbers[1:-1].reshape(-1, 2).T
    if (numbers[1:-1] < 0).any():
        raise ValueError(f"a STEP or COUNT is negative ({numbers[1:-1].min()})")
    if not steps[1:].all():
        raise ValueError("a STEP of 0 gives the same column twice")
    if steps.sum() >= width:
        raise ValueError(f"the steps reach column {steps.sum()}, but the last is {width - 1}")
    if counts.sum() > MAX_DOCUMENT_WORDS:
        raise ValueError(f"the counts add up to more than {MAX_DOCUMENT_WORDS:,}")
    return Document(_LABELS[numbers[0]], steps.cumsum()[counts > 0].astype(np.uint32), counts[counts > 0])


def _quoted(text: str) -> str:
    return repr(text[:40]) if text else "nothing"
