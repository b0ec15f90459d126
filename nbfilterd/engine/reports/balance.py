"""The users whose lessons are nearly all spam."""

from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.status import LOPSIDED_RATIO
from nbfilterd.store import lessons


def one_sided_users(engine: Engine, least: int) -> dict[str, tuple[int, int]]:
    """Each one's spam and ham lessons, of those with at least so many spam. The worst come first."""
    found = {}
    with engine.store.reading() as connection:
        for user in [user for user, size in lessons.sizes(connection).items() if user != SHARED and size >= least]:
            census = lessons.census(connection, user)
            spam, ham = (sum(census[label, origin] for origin in Origin) for label in (Label.SPAM, Label.HAM))
            if spam >= least and spam > LOPSIDED_RATIO * ham:
                found[user] = spam, ham
    return dict(sorted(found.items(), key=lambda item: (item[1][1], -item[1][0])))
