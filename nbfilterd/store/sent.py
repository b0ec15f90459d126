"""Which Message-IDs each user has sent. Only hashes are kept."""

import time
from collections.abc import Callable, Iterable
from hashlib import blake2b

from sqlalchemy import Connection, select

from nbfilterd.common.domain import SHARED
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import sent


def _digests(message_ids: Iterable[str]) -> list[bytes]:
    return sorted({blake2b(message_id.encode(), digest_size=16).digest() for message_id in message_ids})


def remember(connection: Connection, user: str, message_ids: Iterable[str]) -> None:
    now = time.time()
    upsert(connection, sent, [{"digest": digest, "user": user, "seen_at": now} for digest in _digests(message_ids)])


def has_any(connection: Connection, user: str, message_ids: Iterable[str]) -> bool:
    """The shared model judges copies for several recipients, so for it anybody's sent mail counts."""
    query = select(sent.c.user).where(sent.c.digest.in_(_digests(message_ids))).limit(1)
    return connection.execute(query if user == SHARED else query.where(sent.c.user == user)).first() is not None


def load(connection: Connection, user: str) -> Callable[[Iterable[str]], bool]:
    query = select(sent.c.digest)
    known = set(connection.execute(query if user == SHARED else query.where(sent.c.user == user)).scalars())
    return lambda message_ids: not known.isdisjoint(_digests(message_ids))
