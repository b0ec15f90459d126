"""A bound on the memory that visitors' uploads take together. It is apart from mail's, which no visitor may use up."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web

from nbfilterd.doors.web.context import RequestError

MAX_BYTES = 96 << 20
FREE_BYTES = 64 * 1024
"""A body of at most this size, as of every form, never waits."""

WAIT_SECONDS = 10.0
_POLL_SECONDS = 0.05


class Uploads:
    def __init__(self) -> None:
        self._taken = 0

    @asynccontextmanager
    async def room_for(self, request: web.Request) -> AsyncIterator[None]:
        """A body that does not state its length counts as the largest there can be."""
        size = min(request.content_length or request.client_max_size, request.client_max_size)
        size = size if request.body_exists and size > FREE_BYTES else 0
        deadline = time.monotonic() + WAIT_SECONDS
        while self._taken + size > MAX_BYTES:
            if time.monotonic() > deadline:
                raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "Other large uploads are in hand. Try again.")
            await asyncio.sleep(_POLL_SECONDS)
        self._taken += size
        try:
            yield
        finally:
            self._taken -= size
