import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from nbfilterd.config.web import Web
from nbfilterd.doors.web import uploads
from nbfilterd.doors.web.context import RequestError, WebDoor
from nbfilterd.doors.web.routes import add_review
from nbfilterd.engine.signed_tokens import Purpose, issue


def body(length):
    return SimpleNamespace(content_length=length, client_max_size=64 << 20, body_exists=True)


@pytest.mark.parametrize("length", [60 << 20, None])
def test_large_uploads_take_turns_and_forms_never_wait(monkeypatch, length):
    async def visit():
        async with room.room_for(body(length)), room.room_for(body(32 << 20)), room.room_for(body(1000)):
            with pytest.raises(RequestError, match="Try again"):
                async with room.room_for(body(length)):
                    pass
        async with room.room_for(body(length)):
            pass

    monkeypatch.setattr(uploads, "WAIT_SECONDS", 0.01)
    room = uploads.Uploads()
    asyncio.run(visit())


def test_a_large_form_is_not_read_until_there_is_room(engine, monkeypatch):
    async def statuses():
        add_review(app := web.Application(), door := WebDoor(Web(review=True), SimpleNamespace(engine=engine)))
        cookie = {"Cookie": f"nbfilterd={issue(engine, Purpose.SESSION, 'ada', 600)}"}
        async with TestClient(TestServer(app), headers=cookie) as client:
            found = [(await client.post("/why", data={"text": "x" * size})).status for size in (1, uploads.FREE_BYTES)]
        door.close()
        return found

    monkeypatch.setattr(uploads, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(uploads, "MAX_BYTES", 0)
    assert asyncio.run(statuses()) == [403, 503], "only one that was read is found to lack its CSRF token"
