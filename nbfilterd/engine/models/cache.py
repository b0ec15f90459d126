"""The models that this process has loaded, and the tokenizer that they were made with.

A user's model is loaded on demand and dropped when idle. Loading one never writes to the store.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, StoreUnavailable
from nbfilterd.config.text import Text
from nbfilterd.engine.models.loading import LoadedModel, catch_up
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.model import Layers
from nbfilterd.model.trainer import WINDOW
from nbfilterd.store import Store, changes, settings
from nbfilterd.store.snapshots import Snapshots
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import Tokens

MAX_LOADED_BYTES = 64 << 20
"""Of users' own models. Past this, those that were used longest ago are dropped."""

_MODEL_OVERHEAD_BYTES = 4096
_SNAPSHOT_BYTES = 256 * 1024
IDLE_SECONDS = 600

LOG_SLACK_BYTES, BULK_SLACK_BYTES = 1 << 20, 64 << 20
"""A log is folded when its later rows outgrow its first by this much, so folding costs a lesson little on average."""


class StoreTokenizer(Tokenizer):
    """A tokenizer, with a name that tells whether tokens made earlier still fit the store."""

    def __init__(self, spec: TokenizerSpec) -> None:
        super().__init__(spec)
        self.text = msgspec.json.encode(spec).decode()
        self.name = blake2b(self.text.encode(), digest_size=8).digest()
        # Each lesson steps the same few recent ones again.
        self.recent_tokens_of = lru_cache(maxsize=2 * WINDOW)(self.tokens_of)

    def tokens_of(self, packed_excerpt: bytes) -> Tokens:
        return self.tokenize(stored_excerpt(packed_excerpt))


def stored_excerpt(packed: bytes) -> Excerpt:
    try:
        return Excerpt.unpack(packed)
    except ValueError as fault:
        raise StoreUnavailable(f"a stored lesson is damaged ({fault}); `nbfilterd db rebuild` drops it") from None


def stored_tokenizer(connection: Connection) -> StoreTokenizer | None:
    """The store's tokenizer; None if this release does not have it."""
    with suppress(msgspec.MsgspecError):
        spec = settings.tokenizer_spec(settings.get(connection, settings.TOKENIZER) or "")
        return StoreTokenizer(spec) if spec else None
    return None


class UserModels(NamedTuple):
    """All that scoring for one user needs, as of one moment."""

    tokenizer: StoreTokenizer
    shared: LoadedModel
    own: LoadedModel | None = None

    @property
    def top(self) -> LoadedModel:
        """The model that this user's lessons go into."""
        return self.own or self.shared

    def is_intact(self) -> bool:
        return self.shared.is_intact() and self.top.is_intact()

    @property
    def layers(self) -> Layers:
        has_lessons = self.own is not None and (self.own.model.spam or self.own.model.ham)
        return Layers(self.shared.model, self.top.model if has_lessons else None)


class ModelCache:
    """Thread-safe."""

    def __init__(self, store: Store, text: Text) -> None:
        self.store, self._text = store, text
        store.fill_new = self._choose_tokenizer
        self.snapshots = Snapshots(store.backend.cache_folder)
        self.before_loading: Callable[[], None] = lambda: None
        """A command's chance to rebuild a store from another release."""
        self._lock = threading.Lock()
        self._site: UserModels | None = None
        self._stored_spec = ""
        self._users: OrderedDict[str, tuple[LoadedModel, float]] = OrderedDict()
        self._users_bytes = 0

    def loaded(self, user: str) -> UserModels | None:
        """Whatever is in memory, however old. Never touches the store."""
        with self._lock:
            if self._site is None or user == SHARED:
                return self._site
            if user not in self._users:
                return None
            loaded, _ = self._users.pop(user)
            self._users[user] = loaded, time.monotonic()
            return self._site._replace(own=loaded)

    def current(self, user: str) -> UserModels:
        """With every lesson that has been committed."""
        before = self.loaded(user)
        if before and not before.is_intact():
            before = self._site = None
        if self._site is None:
            self.open()
            self.before_loading()
        with self.store.reading() as connection:
            stamps = changes.last_stamps(connection, user)
            is_quiet = before is not None and stamps == (before.shared.position.stamp, before.top.position.stamp)
            if before and is_quiet and not before.top.is_due_a_snapshot:
                return before
            models = self.catch_up(connection, user)
        if before is None and models.top.is_due_a_snapshot:
            self.save(user, models.top)
        return models

    def open(self) -> None:
        """A new store takes the config's text options; from then on only a rebuild changes them."""
        with self.store.reading() as connection:
            stored = settings.get(connection, settings.TOKENIZER)
        if stored is None:
            with self.store.writing() as connection:
                self._choose_tokenizer(connection)

    def _choose_tokenizer(self, connection: Connection) -> None:
        tokenizer = StoreTokenizer(TokenizerSpec.from_settings(self._text))
        settings.put_if_absent(connection, settings.TOKENIZER, tokenizer.text)

    def catch_up(self, connection: Connection, user: str) -> UserModels:
        """As `current`, inside the caller's transaction."""
        stored_spec = settings.get(connection, settings.TOKENIZER)
        with self._lock:
            site = self._site if stored_spec == self._stored_spec else None
            own, _ = self._users.get(user, (None, 0.0))
        if stored_spec is None:
            self._site = None
            raise StoreUnavailable(f"store {self.store.name} was replaced by a new one; try again")
        tokenizer = site.tokenizer if site else stored_tokenizer(connection)
        if tokenizer is None:
            raise StoreUnavailable(
                f"store {self.store.name} was made with another release's tokenizer; "
                "unless it is being rebuilt just now, run `nbfilterd db rebuild`"
            )
        models = UserModels(
            tokenizer,
            catch_up(connection, SHARED, site.shared if site else None, self.snapshots),
            None if user == SHARED else catch_up(connection, user, own, self.snapshots),
        )
        with self._lock:
            if site is None:
                self._users.clear()
                self._users_bytes = 0
            self._stored_spec, self._site = stored_spec, models._replace(own=None)
        self.keep(user, models)
        return models

    def keep(self, user: str, models: UserModels) -> None:
        """Remember the user's model as it is in these."""
        with self._lock:
            if self._site is None or self._site.tokenizer is not models.tokenizer:
                return
            if user == SHARED:
                self._site = models
                return
            self._drop(user)
            self._users[user] = models.top, time.monotonic()
            self._users_bytes += _size(models.top)
            while self._users_bytes > MAX_LOADED_BYTES and len(self._users) > 1:
                self._drop(next(iter(self._users)))

    def save(self, user: str, loaded: LoadedModel) -> None:
        is_sound = partial(loaded.is_intact, afresh=True)
        self.snapshots.save(user, loaded.position, loaded.model.total(), loaded.model.dense, is_sound)

    def tidy(self, user: str, loaded: LoadedModel, is_bulk: bool = False) -> None:
        """Keep the model quick to load and its log bounded. The lessons are safe already, so this may fail quietly."""
        slack_bytes = BULK_SLACK_BYTES if is_bulk else LOG_SLACK_BYTES
        with suppress(StoreUnavailable):
            with self.store.reading() as connection:
                first, *later = changes.sizes(connection, user) or [0]
            if sum(later) > first + slack_bytes:
                self.fold(user, loaded)
            elif loaded.is_due_a_snapshot and loaded.unsaved_bytes > slack_bytes:
                self.save(user, loaded)

    def fold(self, user: str, whole: LoadedModel | None = None) -> None:
        """Make the model's log one row. No snapshot goes into the sum, so no damage to a cache can get in."""
        if whole is None or whole.snapshot:
            with self.store.reading() as connection:
                whole = catch_up(connection, user, None, None)
        total = whole.model.total()
        if whole.is_due_a_snapshot:
            self.snapshots.save(user, whole.position, total, whole.model.dense)
        else:
            self.snapshots.discard(user)
        if whole.position != changes.START:
            with self.store.changing(user) as connection:
                changes.fold(connection, user, whole.position, total)

    def drop_idle(self) -> None:
        with self._lock:
            for user, (_, used_at) in list(self._users.items()):
                if used_at < time.monotonic() - IDLE_SECONDS:
                    self._drop(user)

    def _drop(self, user: str) -> None:
        if user in self._users:
            self._users_bytes -= _size(self._users.pop(user)[0])


def _size(loaded: LoadedModel) -> int:
    """Roughly. A snapshot is shared and can be paged out, so it counts only for enough to bound the open files."""
    return _MODEL_OVERHEAD_BYTES + loaded.unsaved_bytes + (_SNAPSHOT_BYTES if loaded.snapshot else 0)
