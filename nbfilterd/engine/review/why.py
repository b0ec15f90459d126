"""Why a message got its verdict, as far as the one who asks may know."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from nbfilterd.common.domain import SCORER_NAMES, Judgement
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.reports.clue_groups import ClueGroup, is_recognisable
from nbfilterd.engine.reports.explain import Contribution, Explanation, Kind, explain_judged
from nbfilterd.engine.review import items
from nbfilterd.engine.review.disclosure import Disclosure, OwnLookups
from nbfilterd.engine.review.items import ReviewItem
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.senders.sender import Sender

MAX_MARKED_WORDS = 24

_WORDING = re.compile(r"(?:subject:)?([^\W\d_][\w'-]{2,}|[^\x00-\u2e7f]+)")
_LINK = re.compile(r"link:(\w[\w-]*(?:\.[\w-]+)+)")
_CLUES_READ = 100
_FAINT = 0.1  # of the strongest clue's weight


class Access(Enum):
    ALL = "the administrator's"
    DELIVERED = "the user was sent this: its real score, and the clues that are open to them"
    OPEN_CLUES = "the user could have made this up: it is judged by the clues that are open to them alone"


class Why(NamedTuple):
    excerpt: Excerpt
    sender: Sender
    access: Access
    now: Explanation
    others: dict[str, Judgement]  # by the other scorers
    links: dict[str, float]  # the domains that weighed, the strongest first; positive is toward spam
    words: dict[str, float]
    tricks: list[str]  # the disguises that weighed toward spam, in plain words
    nearest: ReviewItem | None  # one of the user's own lessons that it is much like


class Question(NamedTuple):
    content: bytes | Excerpt
    user: str
    access: Access
    identity: bytes = b""
    scorer: str | None = None
    with_others: bool = False


def ask(engine: Engine, disclosure: Disclosure, question: Question) -> Why:
    """Scores of texts that a user can vary would give away other people's words one by one, hence `Access`."""
    user, access, models = question.user, question.access, engine.models.current(question.user)
    mails: Sequence[Mail] = [Mail(question.content, (user,))]
    if access is Access.ALL:  # users cannot have the DNS asked for names of their choice
        mails = pipeline.verified(mails, engine.config.senders)
    (message,) = pipeline.read(mails, models.tokenizer)
    real = engine.profile(user, models)

    def judged(profile: Profile, scorer: str | None) -> Judged:
        return pipeline.judge([message], {user: profile}, engine.scoring(scorer))[0][user]

    nearest, shown, scorer = None, real, question.scorer
    if access is not Access.ALL:
        view = disclosure.view(user, models, message, question.identity, access is Access.DELIVERED)
        shown = replace(real, layers=view.layers, lookups=OwnLookups(engine.store, user))
        nearest = next(iter(items.find(engine, [view.nearest.key] if view.nearest else [])), None)
        if access is Access.OPEN_CLUES and engine.config.scoring.scorer == "combined" and not view.layers.own:
            scorer = scorer or "robinson"  # the shared SVM stays closed, and the default score is lame without it
    openly = judged(shown, scorer)
    now, clues = explain_judged(engine, openly), explain_judged(engine, openly, _CLUES_READ).parts
    if access is Access.DELIVERED:
        now = _with_real_score(now, explain_judged(engine, judged(real, scorer), 0))
    names = SCORER_NAMES if question.with_others and access is Access.ALL else ()
    others = {name: judged(real, name).judgement for name in names if name != now.scorer}
    links, words = _named(clues, _LINK), _named(clues, _WORDING)
    tricks = [it.text for it in clues if it.group is ClueGroup.DISGUISES and it.weight > 0 and it.text]
    return Why(message.excerpt, openly.facts.sender, access, now, others, links, words, tricks, nearest)


def _with_real_score(shown: Explanation, real: Explanation) -> Explanation:
    """All that is closed is one rounded sum, which tells about as much as the message's verdict header."""
    log_odds, parts = round(real.log_odds, 2), [part for part in shown.parts if part.kind in (Kind.CLUE, Kind.WEAKER)]
    rest = Contribution(Kind.SHARED, "all else that the filter weighs", log_odds - sum(part.weight for part in parts))
    return replace(
        real,
        **{name: round(getattr(real, name), 4) for name in ("score", "robinson")},
        **{name: round(getattr(real, name), 2) for name in ("h", "s", "margin")},
        log_odds=log_odds,
        parts=[*parts, rest],
        groups=shown.groups,
    )


def _named(parts: list[Contribution], kind: re.Pattern[str]) -> dict[str, float]:
    """The strongest clues of one kind, by the text that stands for each in the message."""
    clues = [part for part in parts if part.kind is Kind.CLUE]
    least, found = _FAINT * max((abs(clue.weight) for clue in clues), default=0), dict[str, float]()
    for clue in clues:
        if (
            abs(clue.weight) >= least
            and (match := kind.fullmatch(clue.name))
            and is_recognisable(clue.name)
            and len(found) < MAX_MARKED_WORDS
        ):
            found.setdefault(match[1], clue.weight)
    return found
