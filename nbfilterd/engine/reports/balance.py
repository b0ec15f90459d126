"""The users whose lessons are nearly all spam, and whether the site's good mail makes up for that."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.status import LOPSIDED_RATIO
from nbfilterd.store import lesson_lists, lessons


class OneSided(NamedTuple):
    user: str
    spam: int
    ham: int
    is_made_up_for: bool  # they only report spam to a shared model that has ham enough


def one_sided_users(engine: Engine, least: int) -> list[OneSided]:
    """Those with at least so many spam lessons. The worst come first."""
    config, found = engine.config, []
    with engine.store.reading() as connection:
        counts, shared = Counter(lesson_lists.counts_by_user(connection)), lessons.census(connection, SHARED)
        site_spam, site_ham = (sum(shared[label, origin] for origin in Origin) for label in (Label.SPAM, Label.HAM))
        shares_ham = config.users.share and site_ham >= max(config.scoring.min_lessons, site_spam / LOPSIDED_RATIO)
        for user in {user for user, _ in counts} - {SHARED}:
            spam, ham = counts[user, Label.SPAM], counts[user, Label.HAM]
            if spam >= least and spam > LOPSIDED_RATIO * ham:
                found.append(OneSided(user, spam, ham, shares_ham and _own_training(connection, user) < least))
    return sorted(found, key=lambda each: (each.is_made_up_for, each.ham, -each.spam, each.user))


def _own_training(connection: Connection, user: str) -> int:
    """The lessons that are meant for the user's own model, and are not merely corrections that it holds as well."""
    return sum(each.origin is Origin.TRAINED or not each.in_shared for each in lessons.in_model(connection, user))
