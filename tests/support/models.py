"""Look inside a store's models."""

import subprocess

from nbfilterd.store import lessons


def total(engine, user=""):
    return engine.models.current(user).top.model.total()


def counts(engine, user=""):
    """Comparable with ==."""
    found = total(engine, user)
    return found.spam, found.ham, [(tally.keys.tolist(), tally.values.tolist()) for tally in (found.clues, found.words)]


def everything(engine, user=""):
    weights = total(engine, user).weights
    return counts(engine, user), weights.keys.tolist(), weights.values.tolist()


def labels(engine, user=""):
    with engine.store.reading() as connection:
        return {lesson.identity: lesson.label for lesson in lessons.newest(connection, user)}


def bytes_on_disk(site):
    """Of the store, its WAL and its snapshots. Read by another process: closing the file here would drop our locks."""
    paths = [path for path in site.home.rglob("*") if path.is_file() and "store.db" in str(path)]
    return subprocess.run(["cat", *paths], capture_output=True, check=True).stdout
