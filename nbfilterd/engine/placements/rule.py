"""The one rule for what a move means. Pure: a sighting and the last placement in, a placement and a lesson out.

Watchers only say where they see a message. Seeing it twice in one place teaches nothing, so they may repeat themselves.
"""

from collections.abc import Hashable, Iterable
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from nbfilterd.common.domain import Label, Origin, Role, Verdict
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.stamp import VERDICT_HEADER
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.store.placements import Key, Keywords, Placement, Placer

NEW_MAIL_SLACK_SECONDS = 6 * 3600
"""Mail that the server received this long before our last look is old. The slack is for wrong clocks."""

_KEYWORDS = {
    "$junk": Keywords.JUNK,
    "$notjunk": Keywords.NOT_JUNK,
    "junk": Keywords.BARE_JUNK,
    **dict.fromkeys(("notjunk", "nonjunk"), Keywords.BARE_NOT_JUNK),
}


class Event(StrEnum):
    """How a watcher came to see a message."""

    ARRIVED = "arrived"  # it was not in this folder at the last look
    FLAGGED = "flagged"  # it was, and has gained a junk keyword
    READ = "read"  # it was, and the user has since read, flagged or answered it
    FOUND = "found"  # the folder is new to us or renamed, so its contents are nobody's move
    SAMPLED = "sampled"  # found on day one, and picked to learn from
    RELISTED = "relisted"  # the server renumbered the folder, so it may have arrived or not


class Sighting[Handle: Hashable](NamedTuple):
    handle: Handle  # by which the watcher can fetch it
    key: Key
    role: Role
    event: Event
    received: float = 0.0
    keywords: Keywords = Keywords.NONE
    stamped: Verdict | None = None  # what its header claims; a sender may have forged it
    is_read: bool = False
    is_flagged: bool = False  # or answered
    is_old: bool = False

    @property
    def is_marked_junk(self) -> bool:
        return Keywords.JUNK in self.keywords.as_standard


class Teaching(NamedTuple):
    label: Label
    origin: Origin


KEPT = Teaching(Label.HAM, Origin.INFERRED)


class Decision(NamedTuple):
    placement: Placement
    lesson: Teaching | None = None
    overruled: Verdict | None = None
    is_discarded: bool = False  # it was learned as mail that the user kept, and now they have deleted it


def key_of(start: bytes) -> Key:
    """The receiving server's own Received line makes each delivery unique, whatever the sender copies."""
    trace = b"".join(b"".join(header_values(start, "Received", VERDICT_HEADER)).split())
    return Key(lesson_identity(start), blake2b(trace, digest_size=8).digest())


def keywords_among(flags: Iterable[str]) -> Keywords:
    return Keywords(sum({_KEYWORDS.get(flag.lower(), Keywords.NONE) for flag in flags}))


def is_new_mail[Handle: Hashable](last: Placement | None, seen: Sighting[Handle]) -> bool:
    """Whether to sort it. Anything that the user may have had a hand in stays."""
    is_untouched = not (seen.is_read or seen.is_flagged or seen.is_old or seen.is_marked_junk)
    was_never_moved = last is None or (seen.event is Event.RELISTED and last.bound_for is not None)
    return (
        seen.role is Role.INBOX and seen.event in (Event.ARRIVED, Event.RELISTED) and is_untouched and was_never_moved
    )


def may_sort_existing[Handle: Hashable](last: Placement | None, seen: Sighting[Handle]) -> bool:
    """Whether to sort it when asked for all that the inbox holds, old and read mail too."""
    was_placed = last is not None and (last.placer is Placer.USER or last.bound_for or last.role is not Role.ORDINARY)
    return not was_placed and not seen.is_flagged and not seen.is_marked_junk


def suggested_label[Handle: Hashable](seen: Sighting[Handle]) -> Label | None:
    """What a message's place suggests, with nothing known of how it got there. Our own verdict suggests nothing."""
    if seen.stamped is Verdict.SPAM or seen.role is Role.TRASH:
        return None
    if seen.role is Role.SPAM:
        return None if Keywords.NOT_JUNK in seen.keywords.as_standard else Label.SPAM
    if seen.is_marked_junk and Keywords.NOT_JUNK not in seen.keywords:
        return Label.SPAM if Keywords.JUNK in seen.keywords else None
    is_read = seen.is_read or seen.event is Event.READ  # a flag that was there from the start may be a rule's
    return Label.HAM if is_read and seen.role.broad is Role.ORDINARY else None


def decide[Handle: Hashable](
    last: Placement | None, known: Teaching | None, seen: Sighting[Handle], unsure_role: Role
) -> Decision:
    """`known` is the message's present lesson; `unsure_role` is that of the folder where we file unsure mail."""
    if seen.event is Event.READ:
        last = last or Placement(seen.role.broad)
        return Decision(last, _kept(last, known, seen))
    if last is None and seen.event is not Event.FLAGGED:
        return _first_sight(known, seen, unsure_role)
    last = last or Placement(seen.role.broad)
    placement, label = _after_move(last, seen)
    if label is None and seen.event in (Event.ARRIVED, Event.FLAGGED):
        label = _keyword_label(last, placement, known, seen)
    placement = placement._replace(keywords=seen.keywords)
    if label is None and seen.event is Event.FLAGGED:  # it may have been read at the same time
        return Decision(placement, _kept(placement, known, seen))
    if label is None and (seen.event is not Event.ARRIVED or last.placer is Placer.HELD):
        return Decision(placement)
    if label is None:
        is_filed = last.placer is not Placer.USER  # else it has had its chance, or was put there from the page
        kept = _kept(placement, known, seen) if is_filed else None
        return Decision(placement, kept, is_discarded=seen.role is Role.TRASH and known == KEPT)
    answered = placement._replace(placer=Placer.USER, verdict=None, bound_for=None)
    return Decision(answered, Teaching(label, Origin.CORRECTION), _overruled(last.verdict, label))


def _kept[Handle: Hashable](placement: Placement, known: Teaching | None, seen: Sighting[Handle]) -> Teaching | None:
    is_kept = placement.role is Role.ORDINARY and placement.bound_for is None and suggested_label(seen) is Label.HAM
    return KEPT if is_kept and known is None else None


def _first_sight[Handle: Hashable](known: Teaching | None, seen: Sighting[Handle], unsure_role: Role) -> Decision:
    role = seen.role.broad
    # A stamp is believed only where the message's place bears it out, so a forged one can never lead to a lesson.
    is_ours = (
        (seen.stamped is Verdict.SPAM and (role is Role.SPAM or seen.is_marked_junk))
        or (seen.stamped is Verdict.UNSURE and role is unsure_role and role is not Role.ORDINARY)
        or (seen.stamped is Verdict.HAM and role is Role.ORDINARY and not seen.is_marked_junk)
    )
    placement = Placement(role, Placer.FILTER, seen.stamped) if is_ours else Placement(role)
    placement = placement._replace(keywords=seen.keywords)
    label = suggested_label(seen)
    if label is None or (is_ours and label is Label.SPAM):
        return Decision(placement)
    has_come_to_spam = seen.event is Event.ARRIVED and label is Label.SPAM
    was_read_at_once = seen.event is Event.ARRIVED and not seen.is_old
    if known is None and (has_come_to_spam or was_read_at_once or seen.event is Event.SAMPLED):
        return Decision(placement, Teaching(label, Origin.INFERRED))
    if known and has_come_to_spam and seen.is_old and known.label is Label.HAM and known.origin != Origin.CORRECTION:
        # No delivery is old: this is mail that was trained as ham where it lay, and has now been moved.
        return Decision(placement._replace(placer=Placer.USER), Teaching(Label.SPAM, Origin.CORRECTION))
    return Decision(placement)


def _after_move[Handle: Hashable](last: Placement, seen: Sighting[Handle]) -> tuple[Placement, Label | None]:
    role = seen.role.broad
    if last.bound_for is not None and seen.event is not Event.FLAGGED:
        is_let_in = last.bound_for is Role.ORDINARY and last.role is not Role.ORDINARY
        if seen.role is Role.INBOX and not is_let_in:
            came_back = seen.event is Event.ARRIVED and last.placer is Placer.FILTER
            is_rescue = came_back and last.bound_for is not Role.ORDINARY
            return last._replace(placer=Placer.USER, bound_for=None), Label.HAM if is_rescue else None
        if role is last.bound_for:
            return last._replace(role=role, placer=Placer.FILTER, bound_for=None), None
        if role is Role.ORDINARY:  # a client's rule was quicker than we were, or made a copy
            return last._replace(placer=Placer.USER), None
        last = last._replace(bound_for=None)
    if seen.event is Event.FLAGGED or (seen.event is Event.RELISTED and role in (last.role, last.former_role)):
        return last, None
    if role in (last.role, Role.TRASH):  # the trash is a waiting room: what counts is the folder before and after it
        is_by_user = seen.event is Event.ARRIVED and last.role is Role.ORDINARY
        return (last._replace(placer=Placer.USER) if is_by_user else last), None
    moved = last._replace(role=role, former_role=last.role)
    if seen.event in (Event.FOUND, Event.SAMPLED):
        return moved, None
    if last.placer is Placer.HELD:
        return moved._replace(placer=Placer.UNKNOWN), None
    is_rescue = role is Role.ORDINARY and last.role in (Role.SPAM, Role.UNSURE)
    return moved._replace(placer=Placer.USER), Label.SPAM if role is Role.SPAM else Label.HAM if is_rescue else None


def _keyword_label[Handle: Hashable](
    last: Placement, now: Placement, known: Teaching | None, seen: Sighting[Handle]
) -> Label | None:
    new = seen.keywords.gained_since(last.keywords)
    # Clients' own filters set the bare keywords, on mail that nobody has read yet.
    gained = new & (Keywords.JUNK | Keywords.NOT_JUNK) or (new.as_standard if seen.is_read else Keywords.NONE)
    known_as = known.label if known else None
    if gained is Keywords.JUNK:
        is_in_spam = Role.SPAM in (now.role, seen.role.broad)
        return Label.SPAM if not is_in_spam or (last.placer is Placer.USER and known_as is Label.HAM) else None
    if gained is Keywords.NOT_JUNK and (last.verdict in (Verdict.SPAM, Verdict.UNSURE) or known_as is Label.SPAM):
        return Label.HAM
    return None


def _overruled(verdict: Verdict | None, label: Label) -> Verdict | None:
    return None if verdict is Verdict(label) else verdict
