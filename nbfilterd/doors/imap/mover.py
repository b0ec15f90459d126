"""Move mail so that, whatever fails and whenever, finishing the job leaves exactly one live copy.

An original is removed only once its copy is known to exist, and only by its own UID. Nothing is ever appended.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from nbfilterd.doors.imap.client import ImapClient, ImapMessage, refusals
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
    originals = {message.uid: message for message in client.summaries(move.uid for move in moves)}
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
    for message in client.starts(client.since(first_uid)):
        (deleted if message.is_deleted else live)[key_of(message.raw), message.size] += 1
    return live, deleted


def _open_source(client: ImapClient, move: Move) -> bool:
    return client.open(move.source, writable=True).validity == move.validity


def _transfer(client: ImapClient, uids: list[int], target: str) -> None:
    if not uids:
        return
    with client.being_patient(), refusals():
        if client.has_capability("MOVE"):
            client.move(uids, target)
            return
        client.copy(uids, target)
    _remove(client, uids)


def _remove(client: ImapClient, uids: list[int]) -> None:
    if not uids:
        return
    with refusals():
        client.delete_messages(uids, silent=True)
        if client.has_capability("UIDPLUS"):  # a plain EXPUNGE would take the user's own deleted mail too
            client.uid_expunge(uids)
