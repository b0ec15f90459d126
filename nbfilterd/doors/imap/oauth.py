"""OAuth2 tokens: the first sign-in (authorization code with PKCE), and each refresh. Imported only when used."""

import math
import os
import secrets
import threading
import time
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit

from oauthlib.oauth2 import OAuth2Error, WebApplicationClient

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.mailboxes import OAuth
from nbfilterd.doors.imap.secrets import LoginRefused, read_secret

REDIRECT_URL = "http://localhost"
_REQUEST_SECONDS = 20
_MAX_ANSWER_BYTES = 1 << 20
_EXPIRY_MARGIN_SECONDS = 60
_USUAL_LIFE_SECONDS = 3600


class _Tokens(NamedTuple):
    in_file: str
    refresh: str  # newer than the file's, if that could not be written
    access: str
    good_until: float


_tokens: dict[OAuth, _Tokens] = {}
_locks: dict[OAuth, threading.Lock] = {}


def access_token(settings: OAuth) -> str:
    with _locks.setdefault(settings, threading.Lock()):
        in_file = read_secret(settings.refresh_token_file)
        held = _tokens.get(settings)
        if held is None or held.in_file != in_file:
            held = _Tokens(in_file, in_file, "", -math.inf)
        if held.good_until < time.monotonic():
            held = _tokens[settings] = _refresh(settings, held)
        return held.access


def discard_access_token(settings: OAuth) -> None:
    if held := _tokens.get(settings):
        _tokens[settings] = held._replace(good_until=-math.inf)


class SignIn:
    """The user opens `url`, and gives `finish` the address that the browser ends on."""

    def __init__(self, settings: OAuth, username: str) -> None:
        if not (settings.authorize_url or "").startswith("https://"):
            raise NbfilterdError("[imap.oauth] needs an authorize_url that starts with https://")
        self._settings, self._client = settings, WebApplicationClient(settings.client_id)
        self._state, self._verifier = secrets.token_urlsafe(), secrets.token_urlsafe(48)
        self.url = self._client.prepare_request_uri(
            str(settings.authorize_url),
            REDIRECT_URL,
            settings.scope,
            self._state,
            self._client.create_code_challenge(self._verifier, "S256"),
            "S256",
            login_hint=username,
        )

    def finish(self, address: str) -> None:
        try:  # the address is only read, never visited, and oauthlib reads none but https
            self._client.parse_request_uri_response(urlsplit(address)._replace(scheme="https").geturl(), self._state)
        except (OAuth2Error, ValueError) as fault:
            raise NbfilterdError(f"that address holds no sign-in: {fault}") from None
        body = self._client.prepare_request_body(
            redirect_uri=REDIRECT_URL, code_verifier=self._verifier, **_client_secret(self._settings)
        )
        if not (token := _ask(self._settings, body).get("refresh_token")):
            raise NbfilterdError("the provider gave no refresh token; ask for offline access in authorize_url or scope")
        try:
            _write_token(self._settings.refresh_token_file, token)
        except OSError as fault:
            raise NbfilterdError(f"{self._settings.refresh_token_file}: {fault.strerror}") from None


def _refresh(settings: OAuth, held: _Tokens) -> _Tokens:
    body = WebApplicationClient(settings.client_id).prepare_refresh_body(
        refresh_token=held.refresh, scope=settings.scope, client_id=settings.client_id, **_client_secret(settings)
    )
    answer = _ask(settings, body)
    in_file, refresh = held.in_file, answer.get("refresh_token") or held.refresh
    if refresh != in_file:
        try:
            _write_token(settings.refresh_token_file, refresh)
            in_file = refresh
        except OSError as fault:
            log.warning("oauth_token_unsaved", file=settings.refresh_token_file, cause=fault.strerror)
    life = float(answer.get("expires_in") or _USUAL_LIFE_SECONDS)
    return _Tokens(in_file, refresh, answer["access_token"], time.monotonic() + life - _EXPIRY_MARGIN_SECONDS)


def _client_secret(settings: OAuth) -> dict[str, Any]:
    return {"client_secret": read_secret(settings.client_secret_file)} if settings.client_secret_file else {}


def _ask(settings: OAuth, body: str) -> dict[str, Any]:
    request = urllib.request.Request(settings.token_url, body.encode(), {"Accept": "application/json"})
    try:
        try:
            response = urllib.request.urlopen(request, timeout=_REQUEST_SECONDS)
        except HTTPError as refusal:
            if refusal.code not in (400, 401):
                raise
            response = refusal
        with response:
            text = response.read(_MAX_ANSWER_BYTES).decode(errors="replace")
        return dict(WebApplicationClient(settings.client_id).parse_request_body_response(text))
    except (OSError, HTTPException) as fault:
        raise ConnectionError(f"no token from {settings.token_url}: {fault}") from None
    except OAuth2Error as fault:
        raise LoginRefused(f"{settings.token_url} refused a token ({fault.error}); run `nbfilterd authorize`") from None


def _write_token(path: Path, token: str) -> None:
    """Whole or not at all, and owned as its folder is, so that a sign-in made as root serves the daemon."""
    draft, folder = path.with_name(f".{path.name}.{secrets.token_hex(4)}"), path.parent.stat()
    with open(draft, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        with suppress(PermissionError):
            os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
        file.write(token + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
