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
from nbfilterd.senders.listing import is_listable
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
        return is_listable(self.sender.address) and not self.is_forged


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
    records, taught = reviews.of_keys(connection, keys), lessons.of_keys(connection, keys)
    undone, asked = answers.find_undone(connection, keys), move_requests.of_keys(connection, keys)
    unsure = [key for key, record in records.items() if record.verdict is Verdict.UNSURE and key not in taught]
    ways, waiting = journeys(connection, keys), reviews.waiting_among(connection, unsure)
    excerpts = {key: each.excerpt for some in (undone, records) for key, each in some.items()}
    older = [lesson for key, lesson in taught.items() if key not in excerpts]
    excerpts |= {lesson.key: packed for lesson, packed in lessons.with_excerpts(connection, older)}

    def item(key: ItemKey) -> ReviewItem:
        known = records.get(key), taught.get(key), undone.get(key), ways.get(key, []), asked.get(key)
        return ReviewItem(config, key[0], key[1], excerpts[key], *known, is_waiting=key in waiting)

    return [item(key) for key in dict.fromkeys(keys) if key in excerpts]


def by_user(keys: Iterable[ItemKey]) -> dict[str, list[bytes]]:
    identities = defaultdict(list)
    for user, identity in dict.fromkeys(keys):
        identities[user].append(identity)
    return identities
