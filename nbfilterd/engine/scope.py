"""Whose lessons a command means, and changing them together.

Where a site sorts one user's IMAP mail and nothing else, that user and the administrator are one person. Their mail is
judged by the lessons of both, so a command that names nobody means both.
"""

from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Label, Outcome, model_name
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.store import lessons


class Scope(NamedTuple):
    user: str  # for whom mail is judged
    with_shared: bool = False  # the shared model's lessons count as well as theirs

    @property
    def users(self) -> tuple[str, ...]:
        return (self.user, SHARED) if self.with_shared else (self.user,)

    @property
    def name(self) -> str:
        return model_name(self.user) + " with the shared one" * self.with_shared


def default_scope(config: Config) -> Scope:
    users = {config.users.name(account.name) for account in config.imap}
    has_others = any((config.milter, config.lmtp, config.smtp, config.spamd, config.maildir, config.imap_master))
    if len(users) != 1 or has_others or config.users.is_opted_out(user := users.pop()):
        return Scope(SHARED)
    return Scope(user, with_shared=user != SHARED)


def correct(engine: Engine, scope: Scope, raws: list[bytes], label: Label) -> list[Outcome]:
    """A new lesson is the user's. An earlier one is replaced where it is, so that none is left to contradict it."""
    if not scope.with_shared:
        return engine.learn_all(raws, label, scope.user)
    identities = list(map(lesson_identity, raws))
    with engine.store.reading() as connection:
        own, shared = (lessons.find(connection, user, identities) for user in scope.users)
    places = {
        SHARED: [place for place, each in enumerate(identities) if each in shared],
        scope.user: [place for place, each in enumerate(identities) if each in own or each not in shared],
    }
    outcomes: dict[int, Outcome] = {}
    for user, some in places.items():
        found = engine.learn_all([raws[place] for place in some], label, user) if some else []
        outcomes |= {at: it for at, it in zip(some, found, strict=True) if at not in outcomes or it != Outcome.KNOWN}
    return [outcomes[place] for place in range(len(raws))]


def forget_all(engine: Engine, scope: Scope, identities: list[bytes]) -> set[bytes]:
    """Returns those that there was a lesson on."""
    return {
        identity
        for user in scope.users
        for identity, outcome in zip(identities, engine.forget_identities(identities, user), strict=True)
        if outcome is Outcome.FORGOTTEN
    }
