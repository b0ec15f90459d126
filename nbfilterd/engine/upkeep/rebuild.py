"""Check every model against its lessons, or make every model anew from them."""

from collections.abc import Iterable

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, model_name
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.cache import StoreTokenizer
from nbfilterd.engine.models.loading import catch_up
from nbfilterd.engine.models.refit import refit, sum_of_lessons
from nbfilterd.engine.upkeep.sharing import unshare
from nbfilterd.model.model import Change, Model, combine
from nbfilterd.model.tally import Tally
from nbfilterd.store import changes, lessons, settings
from nbfilterd.tokens.spec import TokenizerSpec


def check(engine: Engine, mapper: Mapper = in_this_process) -> list[str]:
    """What is wrong with the store, a line for each fault. A snapshot that differs from its log is just removed."""
    models = engine.models
    engine.store.require()
    models.open()
    if faults := engine.store.damage():
        return [f"the database is damaged: {fault}" for fault in faults]
    with engine.store.reading() as connection:
        edition = models.catch_up(connection, SHARED).edition
        for user in _users(connection):
            expected, damaged = sum_of_lessons(connection, user, edition, mapper)
            logged = combine(changes.read(connection, user, changes.after(connection, user, changes.START) or []))
            if damaged:
                faults.append(f"{model_name(user)} has {len(damaged)} damaged lessons")
            elif not _same(logged, expected):
                faults.append(f"{model_name(user)} is not the sum of its lessons")
            loaded = catch_up(connection, user, None, models.snapshots).model
            if not _same(logged, loaded.total()) or not logged.weights.equals(Tally.of_dense(loaded.dense_weights())):
                models.snapshots.discard(user)
    return faults


def is_outdated(engine: Engine) -> bool:
    """Whether the store was made with another tokenizer, or other text options, than this release and config have."""
    engine.models.open()
    with engine.store.reading() as connection:
        return settings.get(connection, settings.TOKENIZER) != wanted_tokenizer(engine).text


def prepare(engine: Engine, mapper: Mapper = in_this_process) -> dict[str, int]:
    """For a daemon that starts: make or migrate the store, and rebuild it if it is outdated."""
    engine.store.make()
    if is_outdated(engine):
        return rebuild(engine, mapper)
    unshare(engine)
    return {}


def wanted_tokenizer(engine: Engine) -> StoreTokenizer:
    return StoreTokenizer(TokenizerSpec.from_settings(engine.config.text))


def rebuild(engine: Engine, mapper: Mapper = in_this_process) -> dict[str, int]:
    """One transaction: until it ends, others score from the old models. Returns each model's number of lessons."""
    engine.store.require()
    with engine.store.changing() as connection:
        refit_all(connection, wanted_tokenizer(engine), mapper)
        sizes = lessons.sizes(connection)
    refresh_snapshots(engine, sizes, discard_all=True)
    unshare(engine)
    return sizes


def refit_all(connection: Connection, edition: StoreTokenizer, mapper: Mapper) -> None:
    settings.put(connection, settings.TOKENIZER, edition.text)
    shared = refit(connection, SHARED, edition, Model(), mapper)
    for user in _users(connection)[1:]:
        refit(connection, user, edition, shared, mapper)


def refresh_snapshots(engine: Engine, users: Iterable[str], discard_all: bool = False) -> None:
    """After these models were replaced: leave no copy of the old ones, and make the new ones quick to load."""
    if discard_all:
        engine.models.snapshots.discard_all()
    for user in users:
        engine.models.snapshots.discard(user)
        engine.models.tidy(user, engine.models.current(user).top)
    engine.store.scrub()


def _users(connection: Connection) -> list[str]:
    """The shared model first."""
    return sorted({SHARED, *lessons.sizes(connection), *changes.users(connection)})


def _same(one: Change, other: Change) -> bool:
    tallies = zip(one.tallies, other.tallies, strict=True)
    return one.numbers == other.numbers and all(mine.equals(theirs) for mine, theirs in tallies)
