"""Read costly messages in helpers, where they hold up no other mail, and can be killed at the deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial

import msgspec
from msgspec.structs import replace

from nbfilterd.common.domain import Overloaded
from nbfilterd.daemon.processes.link import Channel
from nbfilterd.daemon.processes.wire import ProcessError
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import ReadMessage
from nbfilterd.engine.judging.pipeline import Mail
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer

MAX_HELPERS = 2
"""For each process: with two, a message that hangs one holds up no other."""

IDLE_SECONDS = 5.0


class Aside:
    def __init__(self, start_helper: Callable[[], Awaitable[Channel]]) -> None:
        self._start_helper = start_helper
        self._places = asyncio.Semaphore(MAX_HELPERS)
        self._idle: dict[Channel, asyncio.TimerHandle] = {}

    async def read(self, mail: Mail, spec: str, patience: float | None, seconds: float) -> ReadMessage:
        """Raises Overloaded if no helper is free in time, and ProcessError if reading fails or takes over `seconds`."""
        assert isinstance(mail.content, bytes)
        try:
            async with asyncio.timeout(patience):
                await self._places.acquire()
        except TimeoutError:
            raise Overloaded("other costly messages are being read") from None
        try:
            return await self._ask(partial(_read, spec, replace(mail, content=b"")), mail.content, seconds)
        finally:
            self._places.release()

    async def _ask(self, work: Callable[[bytes], ReadMessage], raw: bytes, seconds: float) -> ReadMessage:
        helper = self._take_idle() or await self._start_helper()
        try:
            async with asyncio.timeout(seconds):
                message: ReadMessage = await helper.ask(work, raw)
        except BaseException as fault:
            helper.close()
            if isinstance(fault, TimeoutError):
                raise ProcessError(f"not scored within {seconds:g} s") from None
            raise
        self._idle[helper] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, helper)
        return message

    def _take_idle(self) -> Channel | None:
        while self._idle:
            helper, timer = self._idle.popitem()
            timer.cancel()
            if helper.is_open:
                return helper
        return None

    def _retire(self, helper: Channel) -> None:
        del self._idle[helper]
        helper.close()


def _read(spec: str, mail: Mail, raw: bytes) -> ReadMessage:
    return pipeline.read([replace(mail, content=raw)], _tokenizer(spec))[0]


@lru_cache(maxsize=1)
def _tokenizer(spec: str) -> Tokenizer:
    return Tokenizer(msgspec.json.decode(spec, type=TokenizerSpec))
