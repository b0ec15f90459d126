"""What the rules decide by: the message, what is known of its recipient, and its score."""

from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Envelope
from nbfilterd.config import Config
from nbfilterd.engine.judging.lookups import LoadedLookups, Lookups
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.model import Layers
from nbfilterd.scoring.case import Case, Score
from nbfilterd.tokens.tokens import Tokens


class ReadMessage(NamedTuple):
    """A message, read once for all the users who get it."""

    excerpt: Excerpt
    tokens: Tokens
    users: tuple[str, ...] = (SHARED,)
    envelope: Envelope = Envelope()


class Profile(NamedTuple):
    """What is known of one user and their site. `Engine.profile` makes it; the defaults know nothing."""

    layers: Layers
    user: str = SHARED
    config: Config = Config()
    lookups: Lookups = LoadedLookups()


class Facts(NamedTuple):
    message: ReadMessage
    profile: Profile
    case: Case
    score: Score
