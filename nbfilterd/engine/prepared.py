"""The part of learning that needs no store: it can run in another process, or before a lock is taken."""

from typing import NamedTuple

from nbfilterd.engine.library import Edition
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.identity import identity
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.tokens.tokens import Tokens


class Prepared(NamedTuple):
    identity: bytes
    packed_excerpt: bytes
    tokens: Tokens
    edition: bytes  # the name of the tokenizer that made the tokens

    def tokens_for(self, edition: Edition) -> Tokens:
        return self.tokens if edition.name == self.edition else edition.tokens_of(self.packed_excerpt)


def prepare(raw: bytes, edition: Edition) -> Prepared:
    return prepare_all([digest(raw)], edition)[0]


def digest(raw: bytes) -> tuple[bytes, Excerpt]:
    return identity(raw), read_excerpt(raw)


def prepare_all(digests: list[tuple[bytes, Excerpt]], edition: Edition) -> list[Prepared]:
    tokenized = zip(digests, edition.tokenizer.tokenize_all([excerpt for _, excerpt in digests]), strict=True)
    return [Prepared(found, excerpt.pack(), tokens, edition.name) for (found, excerpt), tokens in tokenized]
