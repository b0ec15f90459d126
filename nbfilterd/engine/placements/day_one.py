"""How much of a mailbox is read when it is first seen, and which of that is learned from. Pure."""

import math
from collections.abc import Hashable, Sequence

from nbfilterd.common.domain import Label, Role
from nbfilterd.config.mailboxes import Folders
from nbfilterd.engine.learning.selection import ENOUGH
from nbfilterd.engine.placements.rule import Sighting, suggested_label
from nbfilterd.store.placements import Key

FIRST_LOOK = {
    Role.SPAM: 2000,
    Role.UNSURE: 2000,
    Role.SENT: 2000,
    Role.INBOX: 500,
    Role.ARCHIVE: 200,
    Role.ORDINARY: 100,
}
FIRST_LOOK_ELSEWHERE = 50
"""How many of its newest messages are noted when a folder is first seen."""

GROWN_SITE_SHARE = 0.1
"""Once the shared model has enough lessons, day one looks at this share of `first_lessons`."""


def first_look_size(role: Role, settings: Folders) -> int:
    is_sampled = role in (Role.SPAM, Role.INBOX, Role.ARCHIVE)
    return max(FIRST_LOOK.get(role, FIRST_LOOK_ELSEWHERE), settings.first_lessons if is_sampled else 0)


def sample[Handle: Hashable](
    found: Sequence[Sighting[Handle]], settings: Folders, site_lessons: int
) -> dict[Label, list[Sighting[Handle]]]:
    """The newest of each kind, but for mail that lies in folders of both."""
    newest: dict[Label | None, dict[Key, Sighting[Handle]]] = {Label.SPAM: {}, Label.HAM: {}, None: {}}
    for seen in sorted(found, key=lambda seen: -seen.received):
        newest[suggested_label(seen)][seen.key] = seen
    in_doubt = newest[Label.SPAM].keys() & newest[Label.HAM].keys()
    most = math.ceil(settings.first_lessons * (GROWN_SITE_SHARE if site_lessons >= ENOUGH else 1))
    return {label: [seen for key, seen in newest[label].items() if key not in in_doubt][:most] for label in Label}
