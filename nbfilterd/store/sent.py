"""What users have sent: their messages' Message-IDs, and whom they wrote to. Only hashes are kept."""

from collections.abc import Iterable
from hashlib import blake2b

from sqlalchemy import Connection

from nbfilterd.store import clock, schema
from nbfilterd.store.lookups import LookupTable
from nbfilterd.store.queries import upsert

MESSAGE_IDS = LookupTable[bytes, bool](schema.sent, lambda: True)
CORRESPONDENTS = LookupTable[bytes, bool](schema.correspondents, lambda: True)

# For each user, the newest. A daemon holds them all in memory, at about 100 bytes each.
MAX_MESSAGE_IDS = 2000
MAX_CORRESPONDENTS = 5000


def digests(texts: Iterable[str]) -> list[bytes]:
    return sorted({blake2b(text.encode(), digest_size=16).digest() for text in texts})


def remember(connection: Connection, lookup: LookupTable[bytes, bool], user: str, texts: Iterable[str]) -> None:
    keys, now = digests(texts), clock.now(connection)
    upsert(connection, lookup.table, [{"digest": key, "user": user, "seen_at": now} for key in keys])
    lookup.announce(connection, keys)
