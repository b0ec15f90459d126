"""Check every model against its lessons, or make every model anew from them."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from tempfile import SpooledTemporaryFile

from msgspec import MsgspecError
from sqlalchemy import Connection

from nbfilterd.common import log
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, model_name
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.cache import LOG_SLACK_BYTES, StoreTokenizer
from nbfilterd.engine.models.loading import catch_up
from nbfilterd.engine.models.refit import Refit, sum_of_lessons
from nbfilterd.engine.senders import reputation
from nbfilterd.engine.upkeep.sharing import unshare
from nbfilterd.model.model import Change, Model, combine
from nbfilterd.model.tally import Tally
from nbfilterd.store import changes, lessons, settings
from nbfilterd.tokens.spec import TokenizerSpec

_FEW_LESSONS = 200
_ROWS_AT_ONCE = 2000
_MAX_ROUNDS = 5
_MAX_SPOOLED_BYTES = 64 << 20


def check(engine: Engine, mapper: Mapper = in_this_process) -> list[str]:
    """What is wrong with the store, a line for each fault. A snapshot that differs from its log is just removed."""
    models = engine.models
    engine.store.require()
    if faults := engine.store.damage():
        return [f"the database is damaged: {fault}" for fault in faults]
    models.current(SHARED)
    with engine.store.reading() as connection:
        tokenizer = models.catch_up(connection, SHARED).tokenizer
        for user in _users(connection):
            expected, damaged = sum_of_lessons(connection, user, tokenizer, mapper)
            logged = combine(changes.read(connection, user, changes.after(connection, user, changes.START) or []))
            if damaged:
                faults.append(f"{model_name(user)} has {len(damaged)} damaged lessons")
            elif not _same(logged, expected):
                faults.append(f"{model_name(user)} is not the sum of its lessons")
            loaded = catch_up(connection, user, None, models.snapshots).model
            if not _same(logged, loaded.total()) or not logged.weights.equals(Tally.of_dense(loaded.dense_weights())):
                models.snapshots.discard(user)
        if not faults and reputation.wrong_rows(connection, tokenizer.spec, mapper):
            faults.append("the senders' reputation is not the sum of the lessons")
    return faults


def is_outdated(engine: Engine) -> bool:
    """Whether the store was made with another tokenizer, or other text options, than this release and config have."""
    engine.models.open()
    with engine.store.reading() as connection:
        return settings.get(connection, settings.TOKENIZER) != wanted_tokenizer(engine).text


def prepare(engine: Engine, mapper: Mapper = in_this_process) -> dict[str, int]:
    """For a daemon that starts: make or migrate the store, and rebuild it if it is outdated."""
    engine.store.make()
    with engine.store.sole_turn():
        if is_outdated(engine):
            log.info("rebuilding", cause="this release, or the [text] options, read mail differently")
            return rebuild(engine, mapper)
    unshare(engine)
    return {}


def wanted_tokenizer(engine: Engine) -> StoreTokenizer:
    return StoreTokenizer(TokenizerSpec.from_settings(engine.config.text))


def upgrade(engine: Engine, mapper: Mapper = in_this_process, wait: bool = True) -> None:
    """Rebuild a store that has another release's tokenizer. Without `wait`, not if another process is doing so."""
    if _is_foreign(engine):
        with engine.store.sole_turn(wait) as is_ours:
            if is_ours and _is_foreign(engine):
                log.warning("rebuilding", cause="the store is from another release")
                rebuild(engine, mapper)


def _is_foreign(engine: Engine) -> bool:
    engine.models.open()
    with engine.store.reading() as connection, suppress(MsgspecError):
        return settings.tokenizer_spec(settings.get(connection, settings.TOKENIZER) or "") is None
    return True


def rebuild(engine: Engine, mapper: Mapper = in_this_process) -> dict[str, int]:
    """Until it ends, others score from the old models, and teach them. Returns each model's number of lessons."""
    engine.store.require()
    tokenizer = wanted_tokenizer(engine)
    _refit(engine, tokenizer, (), Model(), mapper)
    with engine.store.reading() as connection:
        wrong = reputation.wrong_rows(connection, tokenizer.spec, mapper)
    for batch in batches(wrong, _ROWS_AT_ONCE):
        with engine.store.changing() as connection:
            reputation.mend(connection, tokenizer.spec, batch)
    unshare(engine)
    with engine.store.reading() as connection:
        return lessons.sizes(connection)


def refit(engine: Engine, names: Collection[str], mapper: Mapper) -> None:
    """As `rebuild`, for these models only, and with the tokenizer that the store has."""
    site = engine.models.current(SHARED)
    _refit(engine, site.tokenizer, names, site.shared.model, mapper)


def _refit(engine: Engine, tokenizer: StoreTokenizer, names: Collection[str], shared: Model, mapper: Mapper) -> None:
    """The lock is held only to take in the last few lessons, and to write."""
    with SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as spool, ExitStack() as seen:
        fit = Refit(tokenizer, names, shared, mapper, spool)
        for _ in range(_MAX_ROUNDS):
            with seen.pop_all():
                if fit.follow(seen.enter_context(engine.store.reading())) <= _FEW_LESSONS:
                    break
        with engine.store.changing() as connection:
            if names and settings.get(connection, settings.TOKENIZER) != tokenizer.text:
                return  # a rebuild came first
            fit.follow(connection)
            sizes = fit.write(connection)
    refresh_snapshots(engine, sizes, discard_all=not names)


def refresh_snapshots(engine: Engine, sizes: Mapping[str, int], discard_all: bool = False) -> None:
    """After models were replaced by ones of so many bytes: leave no copy of the old, and make the new quick to load."""
    if discard_all:
        engine.models.snapshots.discard_all()
    for user, size in sizes.items():
        engine.models.snapshots.discard(user)
        if size > LOG_SLACK_BYTES:
            engine.models.tidy(user, engine.models.current(user).top)
    engine.store.scrub()


def _users(connection: Connection) -> list[str]:
    """The shared model first."""
    return sorted({SHARED, *lessons.sizes(connection), *changes.stamps(connection)})


def _same(one: Change, other: Change) -> bool:
    tallies = zip(one.tallies, other.tallies, strict=True)
    return one.numbers == other.numbers and all(mine.equals(theirs) for mine, theirs in tallies)
