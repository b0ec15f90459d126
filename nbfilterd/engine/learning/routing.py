"""What a user's lesson is to the shared model, and whether their own model needs it too. Pure."""

from nbfilterd.common.domain import Judgement, Label
from nbfilterd.config import Config
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.engine.learning.standing import is_contrary
from nbfilterd.model.model import Layers, Model
from nbfilterd.store.lessons import Lesson
from nbfilterd.tokens.tokens import Tokens

_SETTLED = {Label.SPAM: 2.8, Label.HAM: 1.4}
"""Log odds so far past the usual cutoffs that a message's near copies are past them too."""

_SCARCE_SPAM = 150
"""Until it has so many spam lessons, the shared model takes any report at its word that is not contrary."""


def opinion(tokens: Tokens, layers: Layers, config: Config) -> Judgement:
    """By the default scorer, whose scale is known, whichever one sorts the mail."""
    return judge_tokens(tokens, layers, Scoring(min_lessons=config.scoring.min_lessons))


def weighed(lesson: Lesson, before: Judgement, shared: Model, is_user_trusted: bool) -> Lesson:
    """With what the shared model said of it just before, and whether that model may doubt it."""
    lesson = lesson._replace(first_rank=before.rank if before.is_judged else None)
    if is_user_trusted:
        return lesson._replace(is_trusted=True)
    if is_contrary(before, lesson.label):
        return lesson._replace(is_contrary=True)
    return lesson._replace(is_trusted=lesson.label is Label.SPAM and shared.spam < _SCARCE_SPAM)


def differs_from_site(label: Label, before: Judgement, after: Judgement) -> bool:
    """From what the shared model said of a correction before it had learned it, and after."""
    is_settled = after.rank * label.sign >= _SETTLED[label]
    is_misjudged = after.is_judged and after.verdict.value != label.value
    return before.verdict.value == label.other.value or is_misjudged or not is_settled
