"""The part of learning that needs no store: it can run in another process, or before a lock is taken."""

from collections.abc import Sequence
from typing import NamedTuple

from nbfilterd.common.domain import Check
from nbfilterd.engine.models.cache import StoreTokenizer
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.reader import read_excerpts
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.tokens.tokens import Tokens


class Prepared(NamedTuple):
    identity: bytes
    packed_excerpt: bytes
    tokens: Tokens
    edition: bytes  # the name of the tokenizer that made the tokens

    def tokens_for(self, edition: StoreTokenizer) -> Tokens:
        return self.tokens if edition.name == self.edition else edition.tokens_of(self.packed_excerpt)


def prepare_all(
    raws: list[bytes], edition: StoreTokenizer, verified: Sequence[tuple[Check, ...]] = ()
) -> list[Prepared]:
    excerpts = read_excerpts(raws)
    excerpts[: len(verified)] = map(Excerpt.verified_as, excerpts, verified)
    read = zip(map(lesson_identity, raws), excerpts, edition.tokenizer.tokenize_all(excerpts), strict=True)
    return [Prepared(found, excerpt.pack(), tokens, edition.name) for found, excerpt, tokens in read]
