"""What a person does with a recent verdict: find it, teach it, take that back. Calls with an engine block."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeVar

from nbfilterd.common.domain import Label, Origin, Outcome, Reason, Role, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries import Mover, moves
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.service import Service
from nbfilterd.engine.upkeep.undo import Undone, undo
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.store import lessons, move_requests, reviews, stays
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.move_requests import MoveRequest
from nbfilterd.store.reviews import Record as Record
from nbfilterd.store.reviews import Scope as Scope

T = TypeVar("T")

PAGE_SIZE = 50


class Refiling(Protocol):
    def wake(self) -> None:
        """Carry out the moves that have been asked for now, and not in a moment."""

    def can_reach(self, user: str) -> bool:
        """Whether this daemon may move the user's mail. Blocks."""


class ReviewService(Service, Protocol):
    """What the daemon offers the review page, beyond what every door gets."""

    @property
    def refiler(self) -> Refiling: ...

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        """Long work, in a process of its own. `work` is pickled."""

    async def trouble(self) -> str | None:
        """Why the daemon as a whole does not serve mail as it should just now, if it does not."""

    async def metrics_text(self) -> bytes:
        """Those of all the daemon's processes, in Prometheus's format."""


class ReviewItem(NamedTuple):
    """A message that was judged lately, or learned, or both."""

    user: str
    identity: bytes
    packed_excerpt: bytes
    record: Record | None
    lesson: Lesson | None

    @property
    def excerpt(self) -> Excerpt:
        try:
            return Excerpt.unpack(self.packed_excerpt)
        except ValueError:
            return Excerpt()  # one damaged row must not hide the page; `db check` reports it


def judged(engine: Engine, scope: Scope, skipped: int) -> tuple[reviews.Census, list[ReviewItem]]:
    """A page of verdicts, those that wait for a decision first. The census is of all three verdicts."""
    with engine.store.reading() as connection:
        census = reviews.census(connection, scope._replace(verdict=None))
        waiting = census.waiting if scope.verdict in (None, Verdict.UNSURE) else 0
        total = census.verdicts[scope.verdict] if scope.verdict else census.verdicts.total()
        records: list[Record] = []
        for is_waiting, start, end in ((True, 0, waiting), (False, waiting, total)):
            first, last = max(skipped, start), min(skipped + PAGE_SIZE, end)
            if first < last:
                records += reviews.newest(
                    connection, scope, waiting=is_waiting, skipped=first - start, most=last - first
                )
        taught = {
            user: lessons.find(connection, user, [record.identity for record in records if record.user == user])
            for user in {record.user for record in records}
        }
    return census, [
        ReviewItem(each.user, each.identity, each.excerpt, each, taught[each.user].get(each.identity))
        for each in records
    ]


def learned(engine: Engine, user: str, skipped: int) -> tuple[int, list[ReviewItem]]:
    """How many lessons a model has, and a page of them, newest first."""
    with engine.store.reading() as connection:
        page = lessons.newest(connection, user, most=skipped + PAGE_SIZE)[skipped:]
        found = lessons.with_excerpts(connection, page)
        items = [ReviewItem(lesson.user, lesson.identity, packed, None, lesson) for lesson, packed in found]
        return lessons.census(connection, user).total(), items


def learned_since(engine: Engine, user: str, since: float, most: int | None) -> Iterator[tuple[Lesson, Excerpt]]:
    """Newest first, a batch in memory at a time."""
    with engine.store.reading() as connection:
        for lesson, packed in lessons.with_excerpts(connection, lessons.newest(connection, user, since, most)):
            yield lesson, ReviewItem(user, lesson.identity, packed, None, lesson).excerpt


def find(engine: Engine, user: str, identity: bytes, since: float) -> ReviewItem | None:
    with engine.store.reading() as connection:
        record = reviews.find(connection, user, identity, since)
        lesson = lessons.find(connection, user, [identity]).get(identity)
        if record:
            return ReviewItem(user, identity, record.excerpt, record, lesson)
        found = lessons.with_excerpts(connection, [lesson] if lesson else [])
        return next((ReviewItem(user, identity, packed, None, lesson) for _, packed in found), None)


def teach(engine: Engine, item: ReviewItem, label: Label) -> Outcome:
    """The same lesson as the whole message would give, since lessons are made from the excerpt alone."""
    edition = engine.models.current(item.user).edition
    message = Prepared(item.identity, item.packed_excerpt, edition.tokens_of(item.packed_excerpt), edition.name)
    with engine.teaching(item.user) as session:
        is_first_answer = session.lesson(item.identity) is None  # a change of mind is no second mistake of ours
        return session.learn(message, label, Origin.CORRECTION, _verdict(item) if is_first_answer else None)


def take_back(item: ReviewItem, engine: Engine) -> Undone | None:
    """Refits the model, which can take long."""
    if item.lesson is None:
        return None
    return next(iter(undo(engine, item.user, item.lesson.learned_at, {item.identity})), None)


def ask_move(engine: Engine, item: ReviewItem, lesson: Lesson, is_undone: bool) -> None:
    role = Role.SPAM if lesson.label is Label.SPAM else Role.ORDINARY
    with engine.store.writing() as connection:
        moves.ask(connection, item.user, [item.identity], role, Mover.PAGE, lesson.learned_at if is_undone else None)


def move_state(engine: Engine, item: ReviewItem) -> tuple[MoveRequest | None, list[Role]]:
    with engine.store.reading() as connection:
        request = move_requests.find(connection, item.user, [item.identity]).get(item.identity)
        found = stays.of_messages(connection, item.user, [item.identity]).get(item.identity, [])
    return request, [stay.role.broad for stay in found if not stay.left_at]


def _verdict(item: ReviewItem) -> Verdict | None:
    return item.record.verdict if item.record and item.record.reason is not Reason.UNTRAINED else None
