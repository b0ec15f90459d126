"""Ask the DNS, with a cache and a deadline. One resolver serves every thread and event loop of a process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakKeyDictionary

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from nbfilterd.config.senders import Senders

MAX_CACHED = 20_000
MAX_OPEN_QUESTIONS = 400  # each holds a socket
MAX_ANSWER_CHARACTERS = 8192
# An answer is kept as long as it says, within these bounds. A failure is kept for the shortest time.
_MIN_SECONDS, _NO_RECORD_SECONDS, _MAX_SECONDS = 5, 60, 3600

Question = tuple[str, str]  # a name, and a type of record
Records = list[str] | None
"""Empty if there is no such record; None if the DNS did not say."""

Ask = Callable[[str, str], Awaitable[Records]]


class Resolver:
    def __init__(self, settings: Senders) -> None:
        self._dns = dns.asyncresolver.Resolver(configure=not settings.resolvers)
        if settings.resolvers:
            self._dns.nameservers = [dns.nameserver.Do53Nameserver(*each) for each in settings.resolver_addresses()]
        self._dns.lifetime, self._dns.timeout = settings.verify_seconds, settings.verify_seconds / 2
        self._dns.use_edns(0)
        self._cache: dict[Question, tuple[Records, float]] = {}
        self._open: WeakKeyDictionary[object, dict[Question, asyncio.Task[Records]]] = WeakKeyDictionary()

    async def ask(self, name: str, kind: str, deadline: float) -> Records:
        """`deadline` is by the event loop's clock."""
        question, loop = (name.lower().rstrip("."), kind), asyncio.get_running_loop()
        records, until = self._cache.get(question, (None, 0.0))
        if until > time.monotonic():
            return records
        waiting = self._open.setdefault(loop, {})
        if question not in waiting:
            if len(waiting) >= MAX_OPEN_QUESTIONS or loop.time() >= deadline:
                return None
            waiting[question] = loop.create_task(self._fetch(question))
            waiting[question].add_done_callback(lambda _: waiting.pop(question))
        done, _ = await asyncio.wait([waiting[question]], timeout=deadline - loop.time())
        return done.pop().result() if done else None

    async def _fetch(self, question: Question) -> Records:
        records: Records = []
        seconds: float = _NO_RECORD_SECONDS
        try:
            answer = await self._dns.resolve(dns.name.from_text(question[0]), question[1])
            records, seconds = list(map(_text, answer)), answer.expiration - time.time()
        except dns.resolver.NXDOMAIN, dns.resolver.NoAnswer, dns.exception.SyntaxError, dns.name.NameTooLong:
            pass
        except dns.exception.DNSException, OSError:
            records, seconds = None, 0
        if records and sum(map(len, records)) > MAX_ANSWER_CHARACTERS:
            records = None
        if len(self._cache) >= MAX_CACHED:
            self._cache = {}
        seconds = min(max(seconds, _MIN_SECONDS), _MAX_SECONDS)
        self._cache[question] = records, time.monotonic() + seconds
        return records


def _text(record: Any) -> str:
    if hasattr(record, "strings"):
        return b"".join(record.strings).decode("latin-1")
    return str(getattr(record, "exchange", record)).rstrip(".")
