"""The part of learning that needs no store: it can run in another process, or before a lock is taken."""

from collections.abc import Sequence

from msgspec import Struct

from nbfilterd.common.domain import Check
from nbfilterd.engine.models.cache import StoreTokenizer, stored_excerpt
from nbfilterd.engine.senders.reputation import sender_keys
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.reader import read_excerpts
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.tokens.tokens import Tokens


class Prepared(Struct, frozen=True):
    identity: bytes
    packed_excerpt: bytes
    tokens: Tokens
    sender_keys: tuple[int, ...]  # under which the lesson counts for its sender's name
    tokenizer_name: bytes  # of the one whose settings those two follow

    @classmethod
    def of_stored(cls, identity: bytes, packed_excerpt: bytes, tokenizer: StoreTokenizer) -> Prepared:
        excerpt = stored_excerpt(packed_excerpt)
        keys = sender_keys(tokenizer.spec, excerpt)
        return cls(identity, packed_excerpt, tokenizer.tokenize(excerpt), keys, tokenizer.name)

    def fitted(self, tokenizer: StoreTokenizer) -> Prepared:
        """A rebuild may have changed the settings since."""
        is_current = tokenizer.name == self.tokenizer_name
        return self if is_current else self.of_stored(self.identity, self.packed_excerpt, tokenizer)


def prepare_all(
    raws: list[bytes], tokenizer: StoreTokenizer, verified: Sequence[tuple[Check, ...]] = ()
) -> list[Prepared]:
    excerpts = read_excerpts(raws)
    excerpts[: len(verified)] = map(Excerpt.verified_as, excerpts, verified, strict=False)
    read = zip(map(lesson_identity, raws), excerpts, tokenizer.tokenize_all(excerpts), strict=True)
    return [
        Prepared(found, excerpt.pack(), tokens, sender_keys(tokenizer.spec, excerpt), tokenizer.name)
        for found, excerpt, tokens in read
    ]
