"""How far the site listens to one user. Each one's part is bounded, and who mostly contradicts the rest has none."""

from collections import Counter, deque

from sqlalchemy import Connection

from nbfilterd.common.domain import Judgement, Label, Origin
from nbfilterd.model.model import Model
from nbfilterd.store import lessons
from nbfilterd.store.lessons import Lesson

SURE = 2.0
"""In log odds. Honest corrections are seldom of mail about which the shared model was this sure."""

RECENT_CLAIMS, LEAST_CONTRARY = 20, 5
"""A user is at odds with the site while most of their recent claims, and at least so many, are contrary."""

MAX_CONTRARY = 20
"""The most contrary lessons that one user can have in the shared model."""

ALLOWANCE = 1000
"""Of each label. Beyond this, one user's folders may add only as many lessons as all the others have."""


def is_contrary(site: Judgement, label: Label) -> bool:
    return site.is_judged and site.rank * label.sign <= -SURE


class Standing:
    def __init__(self, connection: Connection, user: str, shared: Model) -> None:
        self.claims = deque(lessons.recent_claims(connection, user, RECENT_CLAIMS), RECENT_CLAIMS)
        self._shared = lessons.shared_by(connection, user)
        self._others = Counter({Label.SPAM: shared.spam, Label.HAM: shared.ham})
        self._others.subtract({label: self._taught(label) for label in Label})
        self._is_alone = not lessons.has_other_sharers(connection, user)

    @property
    def is_at_odds(self) -> bool:
        contrary = sum(claim.is_contrary for claim in self.claims)
        return contrary >= LEAST_CONTRARY and 2 * contrary > len(self.claims) and self._others.total() > 0

    def note(self, lesson: Lesson) -> None:
        """A new lesson, before it is admitted."""
        kept = [claim for claim in self.claims if claim.identity != lesson.identity]
        is_claim = lesson.label is Label.SPAM or lesson.origin is not Origin.INFERRED
        self.claims = deque([*kept, lesson] if is_claim else kept, RECENT_CLAIMS)

    def has_room(self, label: Label) -> bool:
        return self._is_alone or self._taught(label) < max(ALLOWANCE, self._others[label])

    def admit(self, lesson: Lesson) -> bool:
        """Whether it may go into the shared model, in which case it is counted."""
        if self.is_at_odds or not (lesson.origin is Origin.CORRECTION or self.has_room(lesson.label)):
            return False
        contrary = sum(self._shared[label, True] for label in Label)
        if lesson.is_contrary and contrary >= MAX_CONTRARY and not self._is_alone:
            return False
        self._shared[lesson.label, lesson.is_contrary] += 1
        return True

    def _taught(self, label: Label) -> int:
        return self._shared[label, False] + self._shared[label, True]
