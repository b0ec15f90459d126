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
    tokenizer_name: bytes  # of the one that made the tokens

    def tokens_for(self, tokenizer: StoreTokenizer) -> Tokens:
        return self.tokens if tokenizer.name == self.tokenizer_name else tokenizer.tokens_of(self.packed_excerpt)


def prepare_all(
    raws: list[bytes], tokenizer: StoreTokenizer, verified: Sequence[tuple[Check, ...]] = ()
) -> list[Prepared]:
    excerpts = read_excerpts(raws)
    excerpts[: len(verified)] = map(Excerpt.verified_as, excerpts, verified)
    read = zip(map(lesson_identity, raws), excerpts, tokenizer.tokenize_all(excerpts), strict=True)
    return [Prepared(found, excerpt.pack(), tokens, tokenizer.name) for found, excerpt, tokens in read]
