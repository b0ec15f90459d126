"""From an Excerpt to Tokens. `Tokenizer._plan` says which kinds of token each scorer gets."""

import math
from operator import sub
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.tokens import evidence
from nbfilterd.tokens.cutting import cut, marked_lines, words_only
from nbfilterd.tokens.disguises import unmask
from nbfilterd.tokens.forms import SCATTER, Form, Group, Hashed, Spelled
from nbfilterd.tokens.options import TextOptions
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokens import FEATURE_BITS, FEATURE_SPACE, Keys, Spellings, Tokens

HEADER_GRAM_BYTES = 1000
TEXT_GRAM_BYTES = 600
SMALL_GROUP = 30
"""A group of features is scaled as if it had this many more, so that a tiny one does not count as a whole."""

_HASHED, _SPELLED = Hashed(), Spelled()
_SPARE_BITS = np.array(32 - FEATURE_BITS, np.uint32)
_INDEX_MASK = np.array(FEATURE_SPACE - 1, np.uint32)
_GROUP_BOUNDS = np.arange(16, dtype=np.uint32) << FEATURE_BITS


class _Plan(NamedTuple):
    words: Group
    clues: Group
    features: tuple[Group, ...]
    shares: tuple[float, ...]  # each group of features has this much of the vector's squared length


class Tokenizer:
    """Thread-safe. The same spec and Excerpt give the same tokens in every process."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec = spec
        self._options = TextOptions(spec)

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        words, clues, features, shares = self._plan(excerpt, _HASHED)
        return Tokens(_distinct(clues), words, *_unit_vector(features, shares))

    def spell(self, excerpt: Excerpt) -> Spellings:
        keys, spelled = self._plan(excerpt, _HASHED), self._plan(excerpt, _SPELLED)
        # Where two features share an index, the earlier group names it.
        indexes, features = _indexes(keys.features[::-1]), np.concatenate(spelled.features[::-1])
        return Spellings(
            dict(zip(keys.clues.tolist(), spelled.clues, strict=True)),
            dict(zip(indexes.tolist(), features, strict=True)),
        )

    def _plan(self, excerpt: Excerpt, form: Form) -> _Plan:
        subject, body = unmask(excerpt.header("subject")), unmask(excerpt.text)
        names, values = evidence.header_lines(excerpt)
        facts = evidence.facts(excerpt, self.spec.authentication_host)
        pieces = cut(
            [
                f"| {self._options.apply(subject)} |".encode(),  # with the bars, pairs tell how it starts and ends
                f" {self._options.apply(body)}".encode(),
                *marked_lines(values),
                words_only(f" {evidence.link_text(excerpt)}"),
            ]
        )
        tokens, ends = form.tokens(pieces), pieces.ends
        subject_end, text_end, headers_end = ends[0], ends[1], ends[-2]
        text, is_word = tokens[:text_end], pieces.is_word[:text_end]
        words, pairs = text[is_word], form.pairs(text)
        in_subject = words[: np.count_nonzero(is_word[:subject_end])], pairs[: subject_end - 1]
        sizes = [*map(sub, ends[2:], ends[1:]), len(in_subject[0]) + len(in_subject[1])]
        labelled = form.labelled(np.concatenate((tokens[text_end:], *in_subject)), [*names, "url", "subject"], sizes)
        headers, urls = labelled[: headers_end - text_end], labelled[headers_end - text_end : ends[-1] - text_end]
        facts_and_markup = form.facts([*facts, *map("html:".__add__, excerpt.markup)])
        header_text = "\n".join(map(": ".join, zip(names, values, strict=True)))
        return _Plan(
            words,
            clues=np.concatenate((text, pairs[subject_end:], labelled, facts_and_markup[: len(facts)])),
            features=(
                text,
                headers,
                np.concatenate((urls, facts_and_markup)),
                form.grams("headers", header_text.encode()[:HEADER_GRAM_BYTES]),
                form.grams("text", f"{subject}\n{body[:TEXT_GRAM_BYTES]}\n".encode()[:TEXT_GRAM_BYTES]),
            ),
            shares=(1, 1, 0.5, 1, 1),
        )


def _unit_vector(features: tuple[Keys, ...], shares: tuple[float, ...]) -> tuple[Keys, NDArray[np.float32]]:
    """Each group's distinct indexes, and values that scale each group alone and the whole to length 1."""
    # With its group's number above each index, one sort serves all groups.
    bounds, indexes = _GROUP_BOUNDS[: len(features) + 1], _indexes(features)
    indexes |= bounds.repeat([*map(len, features), 0])
    indexes = _distinct(indexes)
    ends = indexes.searchsorted(bounds).tolist()
    sizes = list(map(sub, ends[1:], ends))
    squares, total = [], 0.0
    for share, size in zip(shares, sizes, strict=True):
        squares.append(share / (size + SMALL_GROUP))
        total += squares[-1] * size
    indexes &= _INDEX_MASK
    return indexes, np.array([math.sqrt(square / total) for square in squares], np.float32).repeat(sizes)


def _indexes(features: tuple[Keys, ...]) -> Keys:
    indexes = np.concatenate(features)
    indexes *= SCATTER
    indexes >>= _SPARE_BITS
    return indexes


def _distinct(keys: Keys) -> Keys:
    """Sorts them in place. Several times faster than np.unique on arrays this small."""
    keys.sort()
    is_first = np.empty(len(keys), np.bool_)
    is_first[0] = True
    np.not_equal(keys[1:], keys[:-1], is_first[1:])
    return keys.take(is_first.nonzero()[0])
