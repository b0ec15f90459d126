"""The sentences that the pages make of facts. Users read "good mail" and "not spam", and no word of the trade."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import asdict

from nbfilterd.common.domain import SHARED, Label, Origin, Reason, Verdict
from nbfilterd.engine.deliveries import Fate, Mover
from nbfilterd.engine.reports.trace import Journey
from nbfilterd.engine.review.items import Lesson, ReviewItem
from nbfilterd.engine.review.why import Why
from nbfilterd.senders.sender import Proof
from nbfilterd.tokens.readings import Extent

NAMED_CLUES = 4

_PROOFS = {
    Proof.PROVEN: "It is from {address}, and it is proven that {domain} sent it.",
    Proof.FAILED: "It claims to be from {address}, but it failed the check that {domain} sent it, so it may be forged.",
    Proof.UNKNOWN: "It says that it is from {address}. That is not proven.",
}
_PLAINER = {Reason.DISAGREE: "the filter's two ways of reading it contradict each other"}
_PARTS = {Extent.OPENING: "Its opening", Extent.ENDING: "Its ending", Extent.HIDDEN: "Text that it hides from sight"}
_UNDELIVERED = {Fate.REJECTED: "rejected as spam, and never delivered", Fate.REFUSED: "refused by the mail server"}


def label_words(label: Label | Verdict) -> str:
    return "good mail" if label.value == "ham" else label.value


def lesson_words(lesson: Lesson) -> str:
    if lesson.origin is Origin.CORRECTION:
        return "Marked as spam" if lesson.label is Label.SPAM else "Marked as not spam"
    how = "from the folder that it was in" if lesson.origin is Origin.INFERRED else "in training"
    return f"Learned as {label_words(lesson.label)} {how}"


def reach(lesson: Lesson) -> str:
    models = ["the shared model" if model == SHARED else "their own model" for model in lesson.models]
    return f"In {' and '.join(models)}." if models else "The shared model has it from somebody else."


def place(item: ReviewItem) -> str:
    """Of every copy. Where no watcher sees the mailbox, only where it was sent is known."""
    places = Counter(filter(None, map(_place, item.journeys)))
    if places.total() > 1:
        return f"{places.total()} copies: " + ", ".join(f"{count} {words}" for words, count in places.items()) + "."
    return "".join(f"{words[0].upper()}{words[1:]}." for words in places)


def move_trouble(item: ReviewItem) -> str:
    if item.request is None:
        return ""
    return "It could not be moved yet. The filter keeps trying." if item.request.cause else "It is being moved."


def folder_words(name: str) -> str:
    return "the inbox" if name == "INBOX" else name


def _place(journey: Journey) -> str:
    delivery, trail = journey
    if not trail:
        is_sent = delivery is not None and delivery.fate is Fate.DELIVERED
        return f"was sent to {folder_words(delivery.folder)}" if delivery and is_sent else _undelivered(journey)
    if trail[-1].left_at:
        return f"no longer in {folder_words(trail[-1].folder)} (deleted or put away)"
    by = " by the filter" if trail[-1].mover is Mover.FILTER else ""
    origin = f" (moved from {folder_words(trail[-2].folder)}{by})" if len(trail) > 1 else ""
    return f"in {folder_words(trail[-1].folder)}{origin}"


def _undelivered(journey: Journey) -> str:
    return _UNDELIVERED.get(journey.delivery.fate, "") if journey.delivery else ""


def sentences(why: Why, item: ReviewItem | None, is_own_mail: bool) -> list[str]:
    """Who sent it, what decided or what it resembles, and what weighed."""
    sender, reason = why.sender, item.record.reason if item and item.record else why.now.reason
    found = []
    if why.excerpt.headers:
        found.append(_PROOFS[sender.proof].format_map(asdict(sender)) if sender.address else "It names no sender.")
    resemblance = "" if why.now.reason is Reason.UNTRAINED else _resemblance(why)
    cause = _PLAINER.get(reason, reason.sentence).replace("the model", "the filter")
    cause = cause.replace("the user has", "you have").replace("the user", "you") if is_own_mail else cause
    found.append(resemblance if reason is Reason.SCORE else f"{cause[0].upper()}{cause[1:]}. {resemblance}")
    if why.now.reason is not Reason.UNTRAINED:
        found.append(_weighed(why))
    return [each.strip() for each in found if each]


def marked(text: str, weights: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    """The text in pieces, each with the side that it weighed toward, if any."""
    words = sorted(weights, key=len, reverse=True)
    patterns = [rf"(?<!\w){re.escape(word)}(?!\w)" if word < "\u2e80" else re.escape(word) for word in words]
    for number, piece in enumerate(re.split(f"({'|'.join(patterns)})", text, flags=re.I) if words else [text]):
        yield piece, side(weights.get(piece.lower(), weights.get(piece, 0))) if number % 2 else ""


def side(weight: float) -> str:
    return "spam" if weight > 0 else "ham" if weight < 0 else ""


def _resemblance(why: Why) -> str:
    if why.nearest and why.nearest.lesson:
        subject, lesson = why.nearest.excerpt.header("subject")[:80] or "(no subject)", why.nearest.lesson
        return f"It is much like “{subject}”, which was {lesson_words(lesson).lower()}."
    if why.now.score >= why.now.spam_cutoff:
        return f"{_PARTS.get(why.now.reading, 'It')} resembles the spam that the filter has learned."
    if why.now.score <= why.now.ham_cutoff:
        return "It resembles the good mail that the filter has learned."
    return "It resembles neither spam nor good mail closely enough to be sure."


def _weighed(why: Why) -> str:
    clauses = []
    for name, sign in sorted((("spam", 1), ("good mail", -1)), key=lambda each: -each[1] * why.now.log_odds):
        links = [domain for domain, weight in why.links.items() if weight * sign > 0][: NAMED_CLUES // 2]
        words = [f"“{word}”" for word, weight in why.words.items() if weight * sign > 0][:NAMED_CLUES]
        parts = [f"its link{'s' * (len(links) > 1)} to {_listed(links)}"] * bool(links)
        parts += [f"the word{'s' * (len(words) > 1)} {_listed(words)}"] * bool(words)
        parts += [f"a disguise ({', '.join(why.tricks[:2])})"] * bool(why.tricks and sign > 0)
        if parts:
            clauses.append(f"{', and '.join(parts)} weighed toward {name}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}." if text else "No link or word that can be named here weighed much."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
