"""Remember what users send, from their Sent folders and from their own mail at the milter."""

from collections.abc import Iterable
from itertools import groupby

from nbfilterd.engine.core import Engine
from nbfilterd.senders.outgoing import Outgoing
from nbfilterd.store import sent


def remember_sent(engine: Engine, mails: Iterable[tuple[str, Outgoing]]) -> None:
    """Takes each message with the user who sent it."""
    wanted = sorted((user, mail) for user, mail in mails if any(mail) and not engine.config.users.is_opted_out(user))
    if not wanted:
        return
    with engine.store.writing() as connection:
        for user, group in groupby(wanted, key=lambda pair: pair[0]):
            ids, recipients = zip(*(mail for _, mail in group), strict=True)
            sent.remember(connection, sent.MESSAGE_IDS, user, [each for some in ids for each in some])
            sent.remember(connection, sent.CORRESPONDENTS, user, [each for some in recipients for each in some])
