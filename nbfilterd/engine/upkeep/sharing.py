"""Take users out of the shared model when the config no longer lets them teach it. Their lessons become their own."""

from nbfilterd.common import log
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Origin
from nbfilterd.engine.core import Engine
from nbfilterd.store import history, lessons, waves


def unshare(engine: Engine) -> None:
    """For those who have opted out, and for everybody once `share` is off."""
    may_share = engine.config.users.may_share
    with engine.store.reading() as connection:
        users = [user for user in lessons.sharers(connection) if not may_share(user, Origin.INFERRED)]
        unheard = [user for user in waves.reporters(connection) - {SHARED} if not may_share(user, Origin.CORRECTION)]
    for user in unheard:
        with engine.store.changing(SHARED) as connection:
            waves.dismiss(connection, user)
    for user in users:
        with engine.store.reading() as connection:
            shared = [it for it in lessons.newest(connection, user) if it.in_shared and not may_share(user, it.origin)]
        for batch in batches(lesson.identity for lesson in reversed(shared)):
            with engine.teaching(user) as session:
                history.unshare(session.connection, user)
                session.recall(batch)
                for identity in batch:
                    session.unshare(identity)
            log.info("unshared", user=user, lessons=len(batch))
