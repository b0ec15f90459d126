"""Pages of recent mail and of lessons, newest first. A page begins at a moment, so answering never shifts the next."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, Verdict
from nbfilterd.common.searching import folded, search_words
from nbfilterd.engine.core import Engine
from nbfilterd.engine.review.items import ItemKey, ReviewItem, load, unpacked
from nbfilterd.store import lesson_lists, move_requests, reviews
from nbfilterd.store.lesson_lists import Listed
from nbfilterd.store.lesson_lists import Selection as Selection
from nbfilterd.store.reviews import MAX_WAITING_COUNTED as MAX_WAITING_COUNTED
from nbfilterd.store.reviews import Scope as Scope

PAGE_SIZE = 50
BACKLOG_PAGE_SIZE = 100
_SEARCHED_AT_ONCE = 2000


class Page(NamedTuple):
    items: list[ReviewItem]
    older: float | None  # where the next begins, if there is one


class Counts(NamedTuple):
    verdicts: Counter[Verdict]
    waiting: int
    failing_moves: int


def counts(engine: Engine, user: str, search: str) -> Counts:
    with engine.store.reading() as connection:
        failing = sum(count for count, _ in move_requests.failing(connection, user).values())
        scope = Scope(user, search)
        return Counts(reviews.census(connection, scope), reviews.count_waiting(connection, scope), failing)


def count_waiting(engine: Engine, user: str, search: str = "") -> int:
    with engine.store.reading() as connection:
        return reviews.count_waiting(connection, Scope(user, search))


def waiting_keys(engine: Engine, user: str, search: str = "") -> list[ItemKey]:
    """The newest."""
    with engine.store.reading() as connection:
        return [key for _, key in reviews.newest(connection, Scope(user, search, is_waiting=True), BACKLOG_PAGE_SIZE)]


def open_moves(engine: Engine, keys: list[ItemKey]) -> list[str]:
    """For each move of these messages that is not yet made, the cause of its last failure, if it has failed."""
    with engine.store.reading() as connection:
        return [request.cause for request in move_requests.of_keys(connection, keys).values()]


def judged(engine: Engine, scope: Scope) -> Page:
    size = BACKLOG_PAGE_SIZE if scope.is_waiting else PAGE_SIZE
    with engine.store.reading() as connection:
        return _page(engine, connection, reviews.newest(connection, scope, size + 1), size)


def learned(engine: Engine, selection: Selection, search: str, before: float | None) -> Page:
    """Lessons are kept compressed, so a search reads through them until it has a page."""
    with engine.store.reading() as connection:
        if words := search_words(search):
            found = list(islice(_matching(connection, selection, words, before), PAGE_SIZE + 1))
        else:
            found = lesson_lists.newest(connection, selection, before, PAGE_SIZE + 1, with_excerpts=False)
        return _page(engine, connection, [(each.moment, (each.user, each.identity)) for each in found], PAGE_SIZE)


def _page(engine: Engine, connection: Connection, found: list[tuple[float, ItemKey]], size: int) -> Page:
    items = load(connection, engine.config, [key for _, key in found[:size]])
    return Page(items, found[size - 1][0] if len(found) > size else None)


def _matching(connection: Connection, selection: Selection, words: list[str], before: float | None) -> Iterator[Listed]:
    while batch := lesson_lists.newest(connection, selection, before, _SEARCHED_AT_ONCE, with_excerpts=True):
        for each in batch:
            excerpt, teacher = unpacked(each.excerpt), each.user if selection.user == SHARED else ""
            text = folded(f"{excerpt.header('from')} {excerpt.header('subject')} {teacher}")
            if all(word in text for word in words):
                yield each._replace(excerpt=b"")
        before = batch[-1].moment
