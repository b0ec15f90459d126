"""What users chose for themselves. A user who keeps the default has no row."""

from sqlalchemy import Connection, delete

from nbfilterd.store.lookups import LookupTable
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import preferences

UNSURE_FOLDER = "unsure folder"
HAM_CUTOFF = "ham cutoff"  # the site's, which its lessons choose

PREFERENCES = LookupTable[str, str](preferences, str, ("value",))


def put(connection: Connection, user: str, name: str, value: str | None) -> None:
    if value is None:
        connection.execute(delete(preferences).where(preferences.c.name == name, preferences.c.user == user))
    else:
        upsert(connection, preferences, [{"name": name, "user": user, "value": value}])
    PREFERENCES.announce(connection, [name])
