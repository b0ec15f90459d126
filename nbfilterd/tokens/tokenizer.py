"""From Excerpts to Tokens. `_plans` says which kinds of token each scorer gets.

Several messages go through each numpy call together, as a call costs more than its work on one message.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import sub
from typing import NamedTuple

import numpy as np

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.tokens import evidence
from nbfilterd.tokens.cutting import cut, marked_lines, without_marks
from nbfilterd.tokens.disguises import unmask
from nbfilterd.tokens.forms import Form, Hashed, Spelled
from nbfilterd.tokens.options import TextOptions
from nbfilterd.tokens.plan import Plan, feature_indexes, tokens_of
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.splitting import spaced
from nbfilterd.tokens.tokens import Spellings, Tokens

HEADER_GRAM_BYTES = 1000
TEXT_GRAM_BYTES = 600

_BYTES_AT_ONCE = 48 * 1024  # arrays of this much text stay in the processor's cache
_HASHED, _SPELLED = Hashed(), Spelled()


class _Sheet(NamedTuple):
    """All of a message that becomes tokens."""

    texts: list[bytes]  # each header, then the links, the subject's words, the subject and the body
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
        return tokens_of(_plans([self._sheet(excerpt)], _HASHED))[0]

    def tokenize_all(self, excerpts: Iterable[Excerpt]) -> list[Tokens]:
        handfuls = _handfuls(list(map(self._sheet, excerpts)))
        return [tokens for sheets in handfuls for tokens in tokens_of(_plans(sheets, _HASHED))]

    def spell(self, excerpt: Excerpt) -> Spellings:
        sheets = [self._sheet(excerpt)]
        (keys,), (spelled,) = _plans(sheets, _HASHED), _plans(sheets, _SPELLED)
        indexes = feature_indexes(np.concatenate(keys.all_features))
        # Where two features share an index, the earlier one names it.
        return Spellings(
            dict(zip(np.concatenate(keys.clues).tolist(), chain(*spelled.clues), strict=True)),
            dict(zip(indexes[::-1].tolist(), np.concatenate(spelled.all_features)[::-1], strict=True)),
        )

    def _sheet(self, excerpt: Excerpt) -> _Sheet:
        subject, body = unmask(excerpt.header("subject")), unmask(excerpt.text)
        headers = evidence.header_lines(excerpt)
        names, values = zip(*headers, strict=True) if headers else ((), ())
        framed = f"| {self._options.apply(subject)} |"  # with the bars, pairs tell how it starts and ends
        return _Sheet(
            [
                *marked_lines(values),
                without_marks(spaced(f" {evidence.link_text(excerpt)}")),
                without_marks(framed),
                framed.encode(),
                f" {self._options.apply(body)}".encode(),
            ],
            [*names, "url", "subject", "", ""],
            evidence.facts(excerpt, self.spec.authentication_host),
            list(map("html:".__add__, excerpt.markup)),
            "\n".join(map(": ".join, headers)).encode()[:HEADER_GRAM_BYTES],
            f"{subject}\n{body[:TEXT_GRAM_BYTES]}\n".encode()[:TEXT_GRAM_BYTES],
        )


def _handfuls(sheets: list[_Sheet]) -> Iterator[list[_Sheet]]:
    first = size = 0
    for number, sheet in enumerate(sheets):
        length = sum(map(len, sheet.texts))
        if size and size + length > _BYTES_AT_ONCE:
            yield sheets[first:number]
            first, size = number, 0
        size += length
    if sheets:
        yield sheets[first:]


def _plans(sheets: Sequence[_Sheet], form: Form) -> list[Plan]:
    texts, labels, all_facts, all_markup, header_starts, text_starts = zip(*sheets, strict=True)
    pieces = cut(list(chain(*texts)))
    bounds = pieces.bounds
    tokens = form.labelled(form.tokens(pieces), list(chain(*labels)), list(map(sub, bounds[1:], bounds)))
    pairs = form.pairs(tokens)
    subject_pairs = form.under("subject", pairs)
    by_sheet = zip(
        map(len, texts),
        form.facts(all_facts),
        form.facts(all_markup),
        form.grams("headers", header_starts),
        form.grams("text", text_starts),
        strict=True,
    )
    plans, last = [], 0
    for number_of_texts, facts, markup, header_grams, text_grams in by_sheet:
        start, last = bounds[last], last + number_of_texts
        links, subject_words, subject, body, end = bounds[last - 4 : last + 1]
        text = tokens[subject:end]
        plans.append(
            Plan(
                words=text.compress(pieces.is_word[subject:end]),
                clues=(tokens[start:end], subject_pairs[subject : body - 1], pairs[body : end - 1], facts),
                features=(
                    (1, text),
                    (1, tokens[start:links]),
                    (0.5, np.concatenate((tokens[links:subject_words], facts, markup))),
                    (1, header_grams),
                    (1, text_grams),
                ),
            )
        )
    return plans
