"""What the rules decide by: the message, who sent it, what is known of its recipient, and its score."""

from collections.abc import Callable, Sequence
from typing import Self

from msgspec import Struct

from nbfilterd.common.domain import SHARED, Envelope, Reason, Verdict
from nbfilterd.config import Config
from nbfilterd.config.scoring import Cutoffs
from nbfilterd.engine.judging.cutoffs import cutoffs_in_force
from nbfilterd.engine.judging.lookups import LoadedLookups, Lookups
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.model import Layers
from nbfilterd.scoring.case import Case, Score
from nbfilterd.senders.reputation import History
from nbfilterd.senders.sender import Sender
from nbfilterd.tokens.readings import Extent
from nbfilterd.tokens.tokens import Tokens


class ReadMessage(Struct, frozen=True):
    """A message, read once for all the users who get it."""

    excerpt: Excerpt
    readings: Sequence[tuple[Extent, Tokens]]
    users: tuple[str, ...] = (SHARED,)
    envelope: Envelope = Envelope()

    @classmethod
    def of_tokens(cls, tokens: Tokens) -> Self:
        return cls(Excerpt(), [(Extent.PLAIN, tokens)])

    @property
    def tokens(self) -> Tokens:
        """Those that it is learned by."""
        return self.readings[0][1]


class Profile(Struct, frozen=True):
    """What is known of one user and their site. `Engine.profile` makes it; the defaults know nothing."""

    layers: Layers
    user: str = SHARED
    config: Config = Config()
    lookups: Lookups = LoadedLookups()


class Facts(Struct, frozen=True):
    message: ReadMessage
    sender: Sender
    history: History
    profile: Profile
    case: Case  # of the reading that counts
    score: Score
    extent: Extent  # of that reading

    @property
    def cutoffs(self) -> Cutoffs:
        return cutoffs_in_force(self.case.settings, self.profile.lookups)

    @property
    def is_trained(self) -> bool:
        return min(self.case.layers.spam, self.case.layers.ham) >= self.case.settings.min_lessons

    def readers(self) -> set[str]:
        """Whom the verdict is for: the user or, where the shared model judges one copy for several, each of them."""
        envelope, users = self.message.envelope, self.profile.config.users
        if self.profile.user != SHARED or not envelope.is_one_copy:
            return {self.profile.user}
        return {name for name in map(users.name, envelope.recipients) if not users.is_opted_out(name)} or {SHARED}

    def may_be_forged(self) -> bool:
        return any(map(self.history.may_be_forged, self.readers()))


Ruling = tuple[Verdict, Reason] | None
Rule = Callable[[Facts, Verdict], Ruling]
