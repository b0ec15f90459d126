"""One message's way through a process: get its users' models, have it read once, and judge it for a few at a time."""

from msgspec.structs import replace

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import NbfilterdError, Overloaded
from nbfilterd.daemon.judging.aside import Aside
from nbfilterd.daemon.judging.batching import MAX_BATCH_USERS, Batching, Job
from nbfilterd.daemon.judging.freshness import Freshness
from nbfilterd.daemon.processes.board import mark_of
from nbfilterd.daemon.processes.child import ChildProcess
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.facts import Profile, ReadMessage
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.models.cache import StoreTokenizer

PROBE = b"From: a@example.org\nContent-Type: text/html\n\n<a href='https://example.org/'>Is scoring at work?</a>\n"


class Judge:
    def __init__(self, engine: Engine, process: ChildProcess) -> None:
        self._engine, self._board = engine, process.board
        self.freshness = Freshness(engine, process.board.lessons)
        self._batching = Batching(engine, process.board)
        self._aside = Aside(process.start_helper)

    async def judge(self, mail: Mail, can_defer: bool) -> dict[str, Judged | NbfilterdError]:
        """By user. If it `can_defer`, raises Overloaded rather than wait for a turn past the deadline."""
        results: dict[str, Judged | NbfilterdError] = {}
        read: dict[StoreTokenizer, ReadMessage] = {}
        for users in batches(mail.users, MAX_BATCH_USERS):
            groups: dict[StoreTokenizer, dict[str, Profile]] = {}  # one, unless a rebuild ends just now
            for user in users:
                try:
                    models = await self.freshness.models(user)
                except NbfilterdError as fault:  # the others' models may be loaded
                    results[user] = fault
                else:
                    profile = self._engine.profile(user, models, self.freshness.lookups)
                    groups.setdefault(models.tokenizer, {})[user] = profile
            for tokenizer, profiles in groups.items():
                try:
                    judged = await self._judge(mail, read.get(tokenizer), tokenizer, profiles, can_defer)
                except Overloaded:
                    raise
                except NbfilterdError as fault:  # the message's, and no better for the next users
                    return dict.fromkeys(mail.users, fault)
                read[tokenizer] = next(iter(judged.values())).facts.message
                results |= judged
        return results

    async def _judge(
        self,
        mail: Mail,
        message: ReadMessage | None,
        tokenizer: StoreTokenizer,
        profiles: dict[str, Profile],
        can_defer: bool,
    ) -> dict[str, Judged]:
        raw = mail.content
        assert isinstance(raw, bytes)
        seconds, users, mark = self._engine.config.daemon.deadline_seconds, tuple(profiles), mark_of(raw)
        job = Job(replace(mail, users=users), len(raw), mark, tokenizer, profiles, seconds if can_defer else None)
        if message is None:
            is_safe = not (self._batching.is_costly(len(raw)) or self._board.is_suspect(mark))
            if is_safe and (judged := await self._batching.judge(job)):
                return judged
            message = await self._aside.read(mail, tokenizer.text, job.patience, seconds)
        judged = await self._batching.judge(replace(job, message=replace(message, users=users), size=0))
        assert judged
        return judged
