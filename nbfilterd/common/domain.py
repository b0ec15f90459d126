"""The values that every layer shares. Imports nothing heavy, so `--help` stays quick."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

SHARED = ""
"""The user name of the shared model."""

DAY = 24 * 3600

SCORER_NAMES = ("combined", "robinson", "svm", "multinomial", "bernoulli", "bucketed", "graham")


def model_name(user: str) -> str:
    return "the shared model" if user == SHARED else f"the model of {user}"


class Label(StrEnum):
    """What a lesson says that a message is."""

    SPAM = "spam"
    HAM = "ham"

    @property
    def sign(self) -> int:
        """Of the log odds that agree with it."""
        return 1 if self is Label.SPAM else -1

    @property
    def other(self) -> "Label":
        return Label.HAM if self is Label.SPAM else Label.SPAM


class Verdict(StrEnum):
    """What the filter says that a message is."""

    SPAM = "spam"
    HAM = "ham"
    UNSURE = "unsure"


class Reason(StrEnum):
    """Why a verdict is what it is."""

    SCORE = "score"  # the score, against the two cutoffs
    PERSONAL = "personal"  # it is a near copy of one of the user's own lessons
    DISAGREE = "disagree"  # Robinson's I and the SVM contradict each other
    YOUNG = "young"  # it looks like spam, but the model has seen too little to say so
    REPLY = "reply"  # it answers a message that the user sent
    OBSERVE = "observe"  # only in a stamp: the verdict is for information, and no rule may file by it
    UNTRAINED = "untrained"
    ERROR = "error"


class Origin(StrEnum):
    """Where a lesson came from, weakest first. A lesson never replaces one of stronger origin."""

    INFERRED = "inferred"  # found in a folder, where another filter may have put it
    TRAINED = "trained"  # train-from-folder
    CORRECTION = "correction"  # a person said so, of this very message

    @property
    def strength(self) -> int:
        return list(Origin).index(self)


class Outcome(StrEnum):
    """What came of learning or forgetting one message."""

    LEARNED = "learned"
    RELABELLED = "relabelled"
    KNOWN = "already known"
    OUTRANKED = "kept as corrected"
    WITHDRAWN = "undone or expired before"
    FORGOTTEN = "forgotten"
    UNKNOWN = "not known"


class Role(StrEnum):
    """What a folder is for."""

    INBOX = "inbox"
    ARCHIVE = "archive"
    ORDINARY = "ordinary"
    SPAM = "spam"
    UNSURE = "unsure"
    TRASH = "trash"
    SENT = "sent"
    IGNORED = "ignored"

    @property
    def broad(self) -> "Role":
        """As a placement records it: to a move, the inbox and archives are ordinary folders, and Sent is ignored."""
        if self in (Role.INBOX, Role.ARCHIVE):
            return Role.ORDINARY
        return Role.IGNORED if self is Role.SENT else self


class Envelope(NamedTuple):
    """What a door knows of a message besides its bytes."""

    recipients: tuple[str, ...] = ()  # addresses or logins, as given. None at all: the shared model judges.
    sender: str | None = None  # MAIL FROM: empty for a bounce, None where the door is not told
    client: str = ""  # the IP address that the mail server had it from
    helo: str = ""
    queue_id: str = ""
    is_one_copy: bool = False  # all recipients get the same bytes, and so the same verdict


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    reason: Reason
    score: float = 0.5  # 0 is ham, 1 is spam; what the cutoffs cut
    robinson: float = 0.5  # Robinson's I
    rank: float = 0.0  # orders messages as the score does, but never saturates
    folder: str = ""  # where to file it, if not in the usual place for its verdict; "INBOX" leaves it there

    @property
    def destination(self) -> Verdict:
        """Where to file the message: mail that we could not judge belongs in the inbox."""
        return self.verdict if self.is_judged else Verdict.HAM

    @property
    def is_judged(self) -> bool:
        return self.reason not in (Reason.UNTRAINED, Reason.ERROR)


FAILED = Judgement(Verdict.UNSURE, Reason.ERROR)


class NbfilterdError(Exception):
    """A fault that the user can mend. Its text is one line that names the cause."""


class Overloaded(NbfilterdError):
    """The daemon has no time or room for this message now. Its sender is to try again."""


class StoreUnavailable(NbfilterdError):
    """The store cannot be read or written now. Nothing was changed, so the same call can be made again."""
