"""From Excerpts to Tokens. `_token_groups` says which kinds of token each scorer gets.

Several messages go through each numpy call together, as a call costs more than its work on one message.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.tokens import evidence
from nbfilterd.tokens.cutting import cut, marked_lines, without_marks
from nbfilterd.tokens.disguises import unmask
from nbfilterd.tokens.forms import Form, Hashed, Spelled
from nbfilterd.tokens.groups import TokenGroups, feature_indexes, tokens_of
from nbfilterd.tokens.options import TextOptions
from nbfilterd.tokens.readings import Extent, Reading, first_reading, readings
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.splitting import spaced
from nbfilterd.tokens.tokens import Spellings, Tokens

HEADER_GRAM_BYTES = 1000
TEXT_GRAM_BYTES = 600

_BATCH_BYTES = 48 * 1024  # arrays of this much text stay in the processor's cache
_HASHED, _SPELLED = Hashed(), Spelled()


class _Frame(Struct, frozen=True):
    """What a message's readings have in common."""

    excerpt: Excerpt
    subject: str
    spaced_subject: str
    header_texts: list[bytes]
    labels: list[str]
    facts: list[str]
    markup: list[str]
    header_start: bytes


class _Material(NamedTuple):
    """All of a reading that becomes tokens."""

    texts: list[bytes]  # in the order that Sections expects
    labels: list[str]  # of those
    facts: list[str]
    markup: list[str]
    header_start: bytes
    text_start: bytes


class Tokenizer:
    """Thread-safe. The same spec and Excerpt give the same tokens in every process, alone or among others."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec = spec
        self._options = TextOptions(spec)

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        return self.tokenize_all([excerpt])[0]

    def tokenize_all(self, excerpts: Iterable[Excerpt]) -> list[Tokens]:
        """The tokens that each is learned by."""
        return self._tokenize(list(map(first_reading, excerpts)))

    def tokenize_readings(self, excerpts: Iterable[Excerpt]) -> list[list[tuple[Extent, Tokens]]]:
        """The tokens that each is judged by. Those that it is learned by come first."""
        messages = list(map(readings, excerpts))
        tokens = iter(self._tokenize(list(chain(*messages))))
        return [[(reading.extent, next(tokens)) for reading in message] for message in messages]

    def spell(self, excerpt: Excerpt) -> Spellings:
        """The tokens of all its readings."""
        spellings = Spellings({}, {})
        for material in self._materials(readings(excerpt)[::-1]):
            for all_so_far, more in zip(spellings, _spelled([material]), strict=True):
                all_so_far.update(more)
        return spellings

    def _tokenize(self, all_readings: list[Reading]) -> list[Tokens]:
        batches = _batches(self._materials(all_readings))
        return [tokens for batch in batches for tokens in tokens_of(_token_groups(batch, _HASHED))]

    def _materials(self, all_readings: list[Reading]) -> list[_Material]:
        found, last = [], None
        for reading in all_readings:
            if last is None or reading.excerpt is not last.excerpt:
                last = self._frame(reading.excerpt)
            found.append(self._material(last, reading))
        return found

    def _frame(self, excerpt: Excerpt) -> _Frame:
        subject, headers = unmask(excerpt.header("subject")), evidence.header_lines(excerpt)
        names, values = zip(*headers, strict=True) if headers else ((), ())
        return _Frame(
            excerpt,
            subject,
            f"| {self._options.apply(subject)} |",  # with the bars, pairs tell how it starts and ends
            marked_lines(values),
            [*names, "url", "subject", "", ""],
            evidence.facts(excerpt, self.spec),
            list(map("html:".__add__, excerpt.markup)),
            "\n".join(map(": ".join, headers)).encode()[:HEADER_GRAM_BYTES],
        )

    def _material(self, frame: _Frame, reading: Reading) -> _Material:
        body = unmask(reading.text)
        return _Material(
            [
                *frame.header_texts,
                without_marks(spaced(f" {evidence.link_text(reading.links)}")),
                without_marks(frame.spaced_subject),
                frame.spaced_subject.encode(),
                f" {self._options.apply(body)}".encode(),
            ],
            frame.labels,
            frame.facts + evidence.reading_facts(reading),
            frame.markup,
            frame.header_start,
            f"{frame.subject}\n{body[:TEXT_GRAM_BYTES]}\n".encode()[:TEXT_GRAM_BYTES],
        )


def _spelled(batch: list[_Material]) -> Spellings:
    (keys,), (spelled,) = _token_groups(batch, _HASHED), _token_groups(batch, _SPELLED)
    indexes = feature_indexes(np.concatenate(keys.all_features))
    # Where two features share an index, the earlier one names it.
    return Spellings(
        dict(zip(np.concatenate(keys.clues).tolist(), chain(*spelled.clues), strict=True)),
        dict(zip(indexes[::-1].tolist(), np.concatenate(spelled.all_features)[::-1], strict=True)),
    )


def _batches(materials: list[_Material]) -> Iterator[list[_Material]]:
    first = size = 0
    for number, material in enumerate(materials):
        length = sum(map(len, material.texts))
        if size and size + length > _BATCH_BYTES:
            yield materials[first:number]
            first, size = number, 0
        size += length
    if materials:
        yield materials[first:]


def _token_groups(batch: Sequence[_Material], form: Form) -> list[TokenGroups]:
    texts, labels, all_facts, all_markup, header_starts, text_starts = zip(*batch, strict=True)
    pieces = cut(list(chain(*texts)))
    tokens = form.labelled(form.tokens(pieces), list(chain(*labels)), pieces.sizes)
    pairs = form.pairs(tokens)
    subject_pairs = form.under("subject", pairs)
    grams = form.grams("headers", header_starts), form.grams("text", text_starts)
    found = []
    for at, facts, markup, header_grams, text_grams in zip(
        pieces.sections(map(len, texts)), form.facts(all_facts), form.facts(all_markup), *grams, strict=True
    ):
        text, structure = tokens[at.text], np.concatenate((tokens[at.links], facts, markup))
        clues = tokens[at.whole], subject_pairs[at.subject_pairs], pairs[at.body_pairs], facts
        features = (1, text), (1, tokens[at.headers]), (0.5, structure), (1, header_grams), (1, text_grams)
        found.append(TokenGroups(text.compress(pieces.is_word[at.text]), clues, features))
    return found
