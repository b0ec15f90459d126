"""Move a message for the review page, in whichever of its user's mailboxes the daemon can reach. Blocking."""

from functools import partial

from nbfilterd.common.domain import SHARED, NbfilterdError, Role
from nbfilterd.config import Config
from nbfilterd.config.doors import Relay
from nbfilterd.config.mailboxes import MaildirWatch
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.daemon.doors import doors_of
from nbfilterd.engine.core import Engine


def refile(engine: Engine, user: str, identity: bytes, role: Role) -> bool | None:
    """Whether it was found; None if there is nowhere to look. One mailbox's fault is raised only if no other has it."""
    from nbfilterd.doors import (
        imap,
        maildir,  # each costs memory, which a daemon without them is spared
    )

    config = engine.config
    attempts = [
        *(partial(imap.refile, engine, account) for account in config.imap if config.users.name(account.name) == user),
        *(partial(maildir.refile, engine, MaildirWatch(path), owner) for path, owner in _maildirs(config, user)),
    ]
    if config.scoring.observe or not attempts:
        return None
    faults = []
    for attempt in attempts:
        try:
            if attempt(identity, role):
                return True
        except NbfilterdError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
    return False


def _maildirs(config: Config, user: str) -> list[tuple[str, str]]:
    """Each path that is delivered to or watched, and the name under which it knows the user."""
    owners = {config.maildir.watch: user} if config.maildir else {}
    for relay in (part.settings for part in doors_of(config).values()):
        if isinstance(relay, Relay) and isinstance(relay.destination, MaildirPath):
            address = user if "{domain}" in relay.deliver else user.rpartition("@")[0] or user
            owners[relay.deliver.removeprefix("maildir:")] = config.users.name(address)
    return [(path, owner if "{local}" in path else SHARED) for path, owner in owners.items()]
