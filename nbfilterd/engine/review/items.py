"""A message as the review page knows it: its verdict, its lesson, and where each of its copies is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from nbfilterd.common.domain import Verdict
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.trace import Journey, journeys
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.senders.sender import Proof, Sender, identify
from nbfilterd.store import answers, lessons, move_requests, reviews
from nbfilterd.store.answers import UndoneLesson
from nbfilterd.store.lessons import Lesson as Lesson
from nbfilterd.store.move_requests import MoveRequest
from nbfilterd.store.reviews import Record

ItemKey = tuple[str, bytes]
"""A user, and a message's identity."""


@dataclass(frozen=True, eq=False)
class ReviewItem:
    """It was judged lately, or learned, or both."""

    config: Config
    user: str
    identity: bytes
    packed_excerpt: bytes
    record: Record | None = None
    lesson: Lesson | None = None
    undone: UndoneLesson | None = None
    journeys: Sequence[Journey] = ()
    request: MoveRequest | None = None
    is_waiting: bool = False

    @property
    def key(self) -> ItemKey:
        return self.user, self.identity

    @cached_property
    def excerpt(self) -> Excerpt:
        return unpacked(self.packed_excerpt)

    @cached_property
    def sender(self) -> Sender:
        return identify(self.excerpt, self.config)

    @property
    def folders(self) -> list[str]:
        """Where its copies are known to lie."""
        return [trail[-1].folder for _, trail in self.journeys if trail and not trail[-1].left_at]

    @property
    def is_forged(self) -> bool:
        return self.sender.proof is Proof.FAILED

    @property
    def can_list_sender(self) -> bool:
        """A rule made from a forgery would hit whoever was impersonated."""
        return bool(self.sender.address) and not self.is_forged


def unpacked(packed: bytes) -> Excerpt:
    try:
        return Excerpt.unpack(packed)
    except ValueError:
        return Excerpt()  # one damaged row must not hide the page; `db check` reports it


def find(engine: Engine, keys: Sequence[ItemKey]) -> list[ReviewItem]:
    """In the order given, without those that are no longer kept."""
    with engine.store.reading() as connection:
        return load(connection, engine.config, keys)


def load(connection: Connection, config: Config, keys: Sequence[ItemKey]) -> list[ReviewItem]:
    found = {
        item.key: item for user, some in by_user(keys).items() for item in _of_user(connection, config, user, some)
    }
    return [found[key] for key in dict.fromkeys(keys) if key in found]


def by_user(keys: Iterable[ItemKey]) -> dict[str, list[bytes]]:
    identities = defaultdict(list)
    for user, identity in dict.fromkeys(keys):
        identities[user].append(identity)
    return identities


def _of_user(connection: Connection, config: Config, user: str, identities: list[bytes]) -> Iterable[ReviewItem]:
    records = {record.identity: record for record in reviews.of_messages(connection, user, identities)}
    taught, undone = lessons.find(connection, user, identities), answers.find_undone(connection, user, identities)
    ways, asked = journeys(connection, user, identities), move_requests.find(connection, user, identities)
    unsure = [each for each, record in records.items() if record.verdict is Verdict.UNSURE and each not in taught]
    waiting = reviews.waiting_among(connection, user, unsure)
    excerpts = {identity: each.excerpt for some in (undone, records) for identity, each in some.items()}
    older = [lesson for identity, lesson in taught.items() if identity not in excerpts]
    excerpts |= {lesson.identity: packed for lesson, packed in lessons.with_excerpts(connection, older)}
    for each, packed in excerpts.items():
        known = records.get(each), taught.get(each), undone.get(each), ways.get(each, []), asked.get(each)
        yield ReviewItem(config, user, each, packed, *known, is_waiting=each in waiting)
