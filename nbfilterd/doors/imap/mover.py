"""Move mail so that, whatever fails and whenever, finishing the job leaves exactly one live copy.

An original is removed only once its copy is known to exist, and only by its own UID. Nothing is ever appended.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from nbfilterd.common.batches import batches
from nbfilterd.doors.imap.client import ImapClient, ImapMessage
from nbfilterd.doors.imap.faults import Refused
from nbfilterd.doors.imap.progress import Move
from nbfilterd.engine.placements import Key
from nbfilterd.engine.placements.rule import key_of


def carry_out(client: ImapClient, moves: Sequence[Move]) -> None:
    """The first attempt at moves that share their source and target. Raises Refused if the server says no."""
    if moves and _open_source(client, moves[0]):
        _transfer(client, [move.uid for move in moves], moves[0].target)


def resume(client: ImapClient, moves: Sequence[Move], is_still_wanted: Callable[[Move, ImapMessage], bool]) -> None:
    """Any later attempt: the same, for moves that may have been made in whole or in part."""
    first = moves[0]
    if not _open_source(client, first):
        return
    originals = {message.uid: message for message in _all_of(client, client.summaries(move.uid for move in moves))}
    moves = [move for move in moves if move.uid in originals]
    if not moves:
        return
    live, deleted = _copies(client, moves)
    copied, uncopied = [], []
    for move in moves:
        original = originals[move.uid]
        if live[move.key, original.size]:
            live[move.key, original.size] -= 1
            copied.append(move.uid)
        elif not original.is_deleted and not deleted[move.key, original.size] and is_still_wanted(move, original):
            uncopied.append(move.uid)
    if _open_source(client, first):
        _remove(client, copied)
        _transfer(client, uncopied, first.target)


def _copies(client: ImapClient, moves: Sequence[Move]) -> tuple[Counter[tuple[Key, int]], Counter[tuple[Key, int]]]:
    """What has reached the target since these moves began, by key and size: the live mail, and the deleted."""
    validity = client.open(moves[0].target).validity
    first_uid = min(move.target_next_uid if move.target_validity == validity else 1 for move in moves)
    live: Counter[tuple[Key, int]] = Counter()
    deleted: Counter[tuple[Key, int]] = Counter()
    for message in _all_of(client, client.starts(client.since(first_uid))):
        (deleted if message.is_deleted else live)[key_of(message.raw), message.size] += 1
    return live, deleted


def _open_source(client: ImapClient, move: Move) -> bool:
    return client.open(move.source, writable=True).validity == move.validity


def _transfer(client: ImapClient, uids: list[int], target: str) -> None:
    for batch in batches(uids, client.message_limit):
        with client.being_patient():
            client.change(client.move if client.has_capability("MOVE") else client.copy, batch, target)
        if not client.has_capability("MOVE"):
            _remove(client, batch)


def _remove(client: ImapClient, uids: list[int]) -> None:
    for batch in batches(uids, client.message_limit):
        client.change(partial(client.delete_messages, silent=True), batch)
        if client.has_capability("UIDPLUS"):  # a plain EXPUNGE would take the user's own deleted mail too
            client.change(client.uid_expunge, batch)


def _all_of(client: ImapClient, messages: Iterable[ImapMessage]) -> Iterator[ImapMessage]:
    """A message that the server would not give must not be taken for one that is not there."""
    earlier, client.unfetched = client.unfetched, set()
    try:
        yield from messages
        if client.unfetched:
            raise Refused(f"cannot read all of {client.opened[0]}")
    finally:
        client.unfetched = earlier
