"""Signed, expiring tokens that say who somebody is. The secret is in the store, so every daemon on it honours them."""

import secrets
import time
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer

from nbfilterd.common.domain import SHARED
from nbfilterd.engine.core import Engine
from nbfilterd.store import settings
from nbfilterd.store.reviews import SECRET


class Purpose(StrEnum):
    """A token for one is worthless for another."""

    LINK = "link"
    SESSION = "session"
    API = "api"


class Login(NamedTuple):
    user: str  # the shared model's name stands for the administrator
    until: float
    csrf: str

    @property
    def is_admin(self) -> bool:
        return self.user == SHARED


def issue(engine: Engine, purpose: Purpose, user: str, seconds: float) -> str:
    with engine.store.writing() as connection:
        settings.put_if_absent(connection, SECRET, secrets.token_hex())
        secret = str(settings.get(connection, SECRET))
    return _signer(secret, purpose).dumps(Login(user, round(time.time() + seconds, 1), secrets.token_urlsafe(16)))


def check(engine: Engine, purpose: Purpose, token: str) -> Login | None:
    with engine.store.reading() as connection:
        secret = settings.get(connection, SECRET)
    if secret is None or not token.isascii():
        return None
    try:
        found = Login(*_signer(secret, purpose).loads(token))
    except BadData:
        return None
    return found if time.time() < found.until else None


def revoke_all(engine: Engine) -> None:
    with engine.store.writing() as connection:
        settings.put(connection, SECRET, secrets.token_hex())


def _signer(secret: str, purpose: Purpose) -> URLSafeSerializer:
    return URLSafeSerializer(secret, purpose.value, signer_kwargs={"digest_method": sha256})
