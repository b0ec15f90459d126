"""The engine: what every door and command calls to judge a message or to learn one. Blocking and thread-safe."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Judgement, Label, Origin, Outcome
from nbfilterd.config import Config
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile
from nbfilterd.engine.judging.lookups import Lookups, StoredLookups
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.learning.prepared import Prepared, prepare_all
from nbfilterd.engine.learning.session import Session, Taught
from nbfilterd.engine.models.cache import ModelCache, UserModels
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.store import Store, lessons, lookups, retention

MAX_VERIFIED_LESSONS = 10
"""With `verify`, more lessons at once are learned unchecked: a whole folder must not wait for the DNS."""


class Engine:
    def __init__(self, config: Config, on_taught: Callable[[Taught], None] = lambda _: None) -> None:
        self.config = config
        self.store = Store(config.store)
        self.models = ModelCache(self.store, config.text)
        self._on_taught = on_taught

    def scoring(self, scorer: str | None = None) -> Scoring:
        return replace(self.config.scoring, scorer=scorer) if scorer else self.config.scoring

    def classify(self, raw: bytes, user: str = SHARED, scorer: str | None = None) -> Judgement:
        return self.judge(raw, user, scorer).judgement

    def judge(self, content: bytes | Excerpt, user: str, scorer: str | None = None) -> Judged:
        models = self.models.current(user)
        profile = self.profile(user, models)
        messages = pipeline.read(pipeline.verified([Mail(content, (user,))], self.config.senders), models.tokenizer)
        return pipeline.judge(messages, {user: profile}, self.scoring(scorer))[0][user]

    def profile(self, user: str, models: UserModels, lookups: Lookups | None = None) -> Profile:
        """Without `lookups` in memory, the rules ask the store for the few rows that a message needs."""
        return Profile(models.layers, user, self.config, lookups or StoredLookups(self.store))

    def prepare(self, raw: bytes, among: int = 1) -> Prepared:
        """`among` is how many messages are about to be learned."""
        return self.prepare_all([raw], among)[0]

    def prepare_all(self, raws: list[bytes], among: int = 1) -> list[Prepared]:
        mails: Sequence[Mail] = list(map(Mail, raws))
        if max(among, len(raws)) <= MAX_VERIFIED_LESSONS:
            mails = pipeline.verified(mails, self.config.senders)
        tokenizer = (self.models.loaded(SHARED) or self.models.current(SHARED)).tokenizer
        return prepare_all(raws, tokenizer, [mail.envelope.verified for mail in mails])

    def learn(self, raw: bytes, label: Label, user: str = SHARED, origin: Origin = Origin.CORRECTION) -> Outcome:
        return self.learn_all([raw], label, user, origin)[0]

    def learn_all(
        self, raws: list[bytes], label: Label, user: str, origin: Origin = Origin.CORRECTION
    ) -> list[Outcome]:
        messages = list(zip(self.prepare_all(raws), map(stamped_verdict, raws), strict=True))
        with self.teaching(user) as session:
            session.recall(message.identity for message, _ in messages)
            return [session.learn(message, label, origin, overruled) for message, overruled in messages]

    def forget(self, raw: bytes, user: str = SHARED) -> Outcome:
        return self.forget_identities([lesson_identity(raw)], user)[0]

    def forget_identities(self, identities: list[bytes], user: str) -> list[Outcome]:
        """Erases for real: neither the excerpts nor their tokens stay in the store's files."""
        forgotten: set[bytes] = set()
        changed: set[str] = set()
        reviewed = 0
        for batch in batches(identities):
            with self.store.reading() as connection:  # the administrator's word reaches what users taught everybody
                teachers = {each.user for each in lessons.find_shared(connection, batch) if user == SHARED}
            for teacher in sorted({user, *teachers}):
                with self.teaching(teacher, is_bulk=True) as session:
                    session.recall(batch)
                    for known in filter(None, map(session.lesson, batch)):
                        if teacher == user or known.in_shared:
                            session.forget(known.identity)
                    reviewed += retention.erase_messages(session.connection, user, batch)
                forgotten.update(taught.identity for taught in session.taught)
                changed.update(writer.name for writer in session.changed_writers())
        for model in changed:
            self.models.fold(model)
        if forgotten:
            with self.store.writing() as connection:
                lookups.announce_all(connection)  # which drops the log that names their senders and identities
        if forgotten or reviewed:
            self.store.scrub()
        outcomes = dict.fromkeys(forgotten, Outcome.FORGOTTEN)
        return [outcomes.pop(identity, Outcome.UNKNOWN) for identity in identities]

    @contextmanager
    def teaching(self, user: str, is_bulk: bool = False) -> Iterator[Session]:
        """One transaction on the user's lessons: all of it is on the disk when the block ends, or none of it.

        `is_bulk`: many more follow, so the logs may grow further before they are folded.
        """
        if self.models.loaded(SHARED) is None:
            self.models.current(SHARED)
        with self.store.changing(SHARED, user) as connection:
            models = self.models.catch_up(connection, user)
            session = Session(connection, user, models, self.config)
            yield session
            session.finish()
        after = {writer.name: writer.after() for writer in session.changed_writers()}
        for name, loaded in after.items():
            self.models.keep(
                name, UserModels(models.tokenizer, loaded) if name == SHARED else models._replace(own=loaded)
            )
        for taught in session.taught:
            self._on_taught(taught)
        for name, loaded in after.items():
            self.models.tidy(name, loaded, is_bulk)
