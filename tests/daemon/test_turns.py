import asyncio
from types import SimpleNamespace

from nbfilterd.doors import spool


def test_the_loop_really_waits_now_and_then_between_the_pieces_of_a_large_message(monkeypatch):
    """Only then can a thread run. Without it, other mail waited seconds for the one that reads the store."""
    clock, pauses = [1000.0], []

    async def sleep(seconds):
        pauses.append(seconds)
        clock[0] += seconds

    async def a_second_of_pieces():
        for _ in range(1000):
            clock[0] += 0.001
            await spool.take_turn()

    monkeypatch.setattr(spool, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(asyncio, "sleep", sleep)
    asyncio.run(a_second_of_pieces())
    assert sum(map(bool, pauses)) >= 20
    assert sum(pauses) < 0.15
