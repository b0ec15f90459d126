"""Record what became of each copy. Making a `Copy` is cheap and needs no store; `save_copies` writes many at once."""

import socket
import time
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from nbfilterd.common.domain import SHARED, Envelope, Judgement, Verdict
from nbfilterd.common.searching import address_in, folded
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.provenance import read_provenance
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_values, split
from nbfilterd.mail.upstream import other_verdict
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.mailbox.folders import destination
from nbfilterd.store import activity, clock, deliveries, reviews
from nbfilterd.store.deliveries import IMAP_DOOR, Delivery, Fate

MAX_FIELD_LENGTH = 200
"""Of a sender, a Message-ID or a subject, so many characters are kept for searches."""


class Summary(Struct, frozen=True):
    """What is kept of a message, however many users get it."""

    identity: bytes
    message_id: str
    sender: str  # the address that the rules go by
    sender_field: str  # From, decoded
    other_verdict: Verdict | None = None  # only in observe mode
    subject: str = ""  # this and the excerpt only for the review page
    packed_excerpt: bytes = b""


class Copy(Struct, frozen=True):
    """One recipient's."""

    message: Summary
    user: str
    judgement: Judgement
    seen_at: float
    door: str
    queue_id: str
    envelope_sender: str
    is_filed: bool  # by its verdict; else the verdict was only advice
    fate: Fate = Fate.DELIVERED
    folder: str = ""  # if the door itself wrote it there


def summarise(raw: bytes, excerpt: Excerpt | None, config: Config) -> Summary:
    """Without an excerpt if the message could not be read."""
    other = other_verdict(raw) if config.scoring.observe else None
    if excerpt is None:
        found = (b"".join(header_values(raw, name)[:1])[: 4 * MAX_FIELD_LENGTH] for name in ("Message-ID", "From"))
        message_id, field = map(decode_value, found)
        authors = read_provenance(split(raw[:MAX_HEADER_BYTES])[0]).authors
    else:
        message_id, field, authors = excerpt.header("message-id"), excerpt.header("from"), excerpt.origin.authors
    sender = authors[0] if authors else address_in(field)
    summary = Summary(lesson_identity(raw), bare_id(message_id), sender, field, other)
    if excerpt is not None and config.web and config.web.review:
        return replace(summary, subject=excerpt.header("subject")[:MAX_FIELD_LENGTH], packed_excerpt=excerpt.pack())
    return summary


def bare_id(message_id: str) -> str:
    return message_id.rpartition("<")[2].partition(">")[0].strip()[:MAX_FIELD_LENGTH]


def copies_of(
    message: Summary, envelope: Envelope, door: str, judgements: Sequence[Judgement | None], config: Config
) -> list[Copy | None]:
    """One for each recipient, whichever model judged. Nothing is kept of a user who opted out."""
    now, users = time.time(), map(config.users.name, envelope.recipients or (SHARED,))
    common = door, envelope.queue_id, envelope.sender or "", not config.scoring.observe
    return [
        Copy(message, user, judgement, now + place * 1e-6, *common) if judgement else None  # aliases stay apart
        for place, (user, judgement) in enumerate(zip(users, judgements, strict=True))
    ]


def save_copies(engine: Engine, copies: Sequence[Copy]) -> None:
    """Oldest first. Only mail that will not come again is counted, and shown on the review page."""
    config = engine.config
    with engine.store.writing() as connection:
        if (behind := clock.now(connection) - time.time()) > clock.GRAIN_SECONDS:
            copies = [replace(copy, seen_at=copy.seen_at + behind) for copy in copies]
        earlier = list(deliveries.unsettled(connection, (copy.message.identity for copy in copies)))
        new, outdated = _without_repeats({_delivery(copy, config): copy for copy in copies}, earlier)
        if config.store.trace_days:
            deliveries.save(connection, new, outdated)
        final = [copy for copy in new.values() if copy.fate in (Fate.DELIVERED, Fate.REJECTED)]
        if config.web and config.web.review:
            reviews.save(connection, socket.gethostname(), [_record(c) for c in final if c.message.packed_excerpt])
        activity.add(connection, Counter((c.user, c.judgement.verdict.value) for c in final if c.judgement.is_judged))


def _without_repeats(
    attempts: dict[Delivery, Copy], earlier: list[Delivery]
) -> tuple[dict[Delivery, Copy], list[Delivery]]:
    """A retry takes the place of the attempt that was deferred. Mail judged again where it lies is no new copy."""
    deferred = {each[:2]: each for each in earlier if each.fate is Fate.DEFERRED}
    judged = {(*each[:2], each.queue_id) for each in earlier if each.door == IMAP_DOOR}
    new: dict[Delivery, Copy] = {}
    outdated = []
    for attempt, copy in attempts.items():
        if attempt.door == IMAP_DOOR:
            if (*attempt[:2], attempt.queue_id) in judged:
                continue
            judged.add((*attempt[:2], attempt.queue_id))
        if (last := deferred.pop(attempt[:2], None)) and not new.pop(last, None):
            outdated.append(last)
        if attempt.fate is Fate.DEFERRED:
            deferred[attempt[:2]] = attempt
        new[attempt] = copy
    return new, outdated


def _delivery(copy: Copy, config: Config) -> Delivery:
    message, judgement, folder = copy.message, copy.judgement, storable(copy.folder)
    if copy.fate is Fate.DELIVERED and not folder:
        is_filed = copy.is_filed and judgement.is_judged
        folder = (judgement.folder or destination(judgement.verdict, config.folders)) if is_filed else "INBOX"
    return Delivery(
        message.identity,
        copy.user,
        copy.seen_at,
        copy.fate,
        judgement.verdict,
        judgement.reason,
        judgement.score,
        folder,
        copy.door,
        storable(copy.queue_id),
        storable(message.message_id),
        sender=storable(message.sender),
        sender_name=storable(folded(message.sender_field.rpartition("<")[0].strip() or message.sender_field)),
        envelope_sender=storable(copy.envelope_sender.lower()),
        is_observed=config.scoring.observe and not copy.is_filed,
        other_verdict=message.other_verdict,
    )


def _record(copy: Copy) -> reviews.Record:
    message, judgement = copy.message, copy.judgement
    searched = " ".join(storable(folded(field)) for field in (message.sender_field, message.subject))
    judged = judgement.verdict, judgement.reason, judgement.score
    return reviews.Record(copy.user, message.identity, copy.seen_at, *judged, searched, message.packed_excerpt)


def storable(text: str) -> str:
    """Bounded, and without NUL or the stand-ins for bytes that were not UTF-8, which would fail the whole batch."""
    return text[:MAX_FIELD_LENGTH].replace("\0", "?").encode(errors="replace").decode()
