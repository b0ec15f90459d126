"""Signed, expiring tokens that say who somebody is.

The secret and the revocations are in the store, so every daemon on it honours the same tokens.
"""

import secrets
import time
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer

from nbfilterd.common.domain import SHARED
from nbfilterd.engine.core import Engine
from nbfilterd.store import revocations, settings
from nbfilterd.store.reviews import SECRET


class Purpose(StrEnum):
    """A token for one is worthless for another."""

    LINK = "link"
    SESSION = "session"
    API = "api"


class Login(NamedTuple):
    """What a token holds. Tokens last for years, so add fields at the end, with defaults."""

    user: str  # the shared model's name stands for the administrator
    until: float
    csrf: str  # random, so it also names this one token
    generation: int = 0  # how often the user's tokens had been revoked when it was issued
    link: str = ""  # the name of the link that began this session
    link_until: float = 0.0

    @property
    def is_admin(self) -> bool:
        return self.user == SHARED


def issue(engine: Engine, purpose: Purpose, user: str, seconds: float, link: Login | None = None) -> str:
    with engine.store.writing() as connection:
        settings.put_if_absent(connection, SECRET, secrets.token_hex())
        secret = str(settings.get(connection, SECRET))
        (generation,) = revocations.counts(connection, [f"user {user}"])
    login = Login(user, round(time.time() + seconds, 1), secrets.token_urlsafe(16), generation)
    if link:
        login = login._replace(generation=link.generation, link=link.csrf, link_until=link.until)
    return _signer(secret, purpose).dumps(login)


def check(engine: Engine, purpose: Purpose, token: str) -> Login | None:
    with engine.store.reading() as connection:
        secret = settings.get(connection, SECRET)
        if secret is None or not token.isascii():
            return None
        try:
            found = Login(*_signer(secret, purpose).loads(token))
        except BadData:
            return None
        generation, is_ended = revocations.counts(connection, [f"user {found.user}", f"token {found.csrf}"])
    return found if time.time() < found.until and found.generation == generation and not is_ended else None


def end_session(engine: Engine, session: Login) -> None:
    """And the link that began it, which stays in the browser's history."""
    with engine.store.writing() as connection:
        revocations.add(connection, f"token {session.csrf}", session.until)
        if session.link:
            revocations.add(connection, f"token {session.link}", session.link_until)


def revoke_user(engine: Engine, user: str) -> None:
    with engine.store.writing() as connection:
        revocations.add(connection, f"user {user}")


def revoke_all(engine: Engine) -> None:
    with engine.store.writing() as connection:
        settings.put(connection, SECRET, secrets.token_hex())


def _signer(secret: str, purpose: Purpose) -> URLSafeSerializer:
    return URLSafeSerializer(secret, purpose.value, signer_kwargs={"digest_method": sha256})
