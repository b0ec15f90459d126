"""The values that every layer shares. Imports nothing heavy, so `--help` stays quick."""

from enum import StrEnum
from typing import NamedTuple, Self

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
    def other(self) -> Label:
        return Label.HAM if self is Label.SPAM else Label.SPAM


class Verdict(StrEnum):
    """What the filter says that a message is."""

    SPAM = "spam"
    HAM = "ham"
    UNSURE = "unsure"


class Reason(StrEnum):
    """Why a verdict is what it is. Each has a sentence, which `explain` and the page show."""

    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.sentence = code, sentence
        return reason

    SCORE = "score", "the score decides"
    PERSONAL = "personal", "it is a near copy of mail that the user has sorted before"
    DISAGREE = "disagree", "the score and Robinson's I contradict each other"
    YOUNG = "young", "it looks like spam, but the model has seen too little to say so"
    GTUBE = "gtube", "it holds the GTUBE string, by which spam filters are tested"
    ALLOWED = "allowed", "the sender is allowed"
    BLOCKED = "blocked", "the sender is blocked"
    FORGED = "forged", "it claims to be from this site's own domain, and failed the check of that (DMARC)"
    IMPOSTOR = "impostor", "it shows the name of somebody at this site, but comes from an unknown address outside"
    LOOKALIKE = "lookalike", "the sender's domain is made to look like this site's"
    WAVE = "wave", "it is a near copy of mail that has just been reported as spam at this site"
    REPUTATION = "reputation", "it follows what was done with this sender's earlier mail"
    UPSTREAM = "upstream", "the filter that saw it first called it spam"
    REPLY = "reply", "it answers a message that the user sent"
    CORRESPONDENT = "correspondent", "the user has written to this sender"
    INTERNAL = "internal", "it is proven to come from this site's own domain"
    BLOCKLIST = "blocklist", "the server that sent it is on a blocklist"
    OBSERVE = "observe", "the verdict is only for information, and no rule may file by it"  # only in a stamp
    UNTRAINED = "untrained", "the model has too few lessons to judge"
    ERROR = "error", "it could not be judged"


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
    def broad(self) -> Role:
        """As a placement records it: to a move, the inbox and archives are ordinary folders, and Sent is ignored."""
        if self in (Role.INBOX, Role.ARCHIVE):
            return Role.ORDINARY
        return Role.IGNORED if self is Role.SENT else self


class Check(NamedTuple):
    """One result of checking who sent a message, in the words of Authentication-Results. Lessons store it."""

    method: str  # such as dkim, spf or dmarc
    result: str  # such as pass, fail or none
    domain: str = ""  # that it is about
    is_rewritten: bool = False  # by a forwarder: an SRS address


class Envelope(NamedTuple):
    """What a door knows of a message besides its bytes."""

    recipients: tuple[str, ...] = ()  # addresses or logins, as given. None at all: the shared model judges.
    sender: str | None = None  # MAIL FROM: empty for a bounce, None where the door is not told
    client: str = ""  # the IP address that the mail server had it from
    helo: str = ""
    queue_id: str = ""
    is_one_copy: bool = False  # all recipients get the same bytes, and so the same verdict
    verified: tuple[Check, ...] = ()  # what `[senders] verify` has found


class Judgement(NamedTuple):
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
