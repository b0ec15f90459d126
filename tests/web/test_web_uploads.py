import asyncio
from types import SimpleNamespace

import pytest

from nbfilterd.doors.web import uploads
from nbfilterd.doors.web.context import RequestError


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
