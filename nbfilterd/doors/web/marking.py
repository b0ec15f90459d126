"""Answering messages: a click or a key, on one message or many, and the sentence that says what came of it."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlencode

from aiohttp import web

from nbfilterd.common.domain import SHARED, Label, Verdict
from nbfilterd.doors.web import words
from nbfilterd.doors.web.api import answer
from nbfilterd.doors.web.context import RequestContext, RequestError, item_key, one_of, visitors_fault
from nbfilterd.doors.web.render import rows, waiting_words
from nbfilterd.engine.review import answering, items, listing
from nbfilterd.engine.review.items import ItemKey, ReviewItem
from nbfilterd.engine.senders.rules import Action, add_rules, find_rules, restore_rules

MAX_MARKED = 500
MOVE_WAIT_SECONDS = 3.0
"""An answer waits so long for its move, holding no thread. After that the move goes on without it."""

_MAX_KEYS_IN_ADDRESS = 20
_own_page = re.compile(r"(review|lessons|why)\?[!-~]{0,2000}").fullmatch


class Choice(StrEnum):
    SPAM = "spam"
    HAM = "ham"
    ALLOW = "allow"  # the sender, and answer their waiting mail
    BLOCK = "block"
    UNDO = "undo"
    UNLIST = "unlist"  # undo, and give the sender the rule that they had before, if any
    REDO = "redo"


class Moved(StrEnum):
    NOT_ASKED = "no"
    DONE = "yes"
    NOT_FOUND = "missing"
    OUT_OF_REACH = "unreachable"
    UNDER_WAY = "soon"
    FAILED = "failed"


class Notice(NamedTuple):
    text: str
    is_warning: bool = False
    keys: Sequence[str] = ()  # of the messages that `reverse` would take back
    reverse: Choice | None = None
    former: Sequence[str] = ()  # the `was` fields that go with them


FormerRules = dict[ItemKey, Action]
"""What a message's sender had before they were allowed or blocked. The page holds it, and sends it with an undo."""


_DONE = {
    Choice.SPAM: "Marked as spam",
    Choice.HAM: "Marked as not spam",
    Choice.ALLOW: "The sender is now always allowed. Marked as not spam",
    Choice.BLOCK: "The sender is now blocked. Marked as spam",
    Choice.UNDO: "Undone",
    Choice.UNLIST: "The sender is treated as before. Undone",
    Choice.REDO: "Redone",
}
_MOVED = {
    Moved.NOT_FOUND: "Not moved: {it} could not be found in the mailbox.",
    Moved.OUT_OF_REACH: "The filter does not move mail in this mailbox, so move {it} in your mail program.",
    Moved.UNDER_WAY: "Not moved yet: the mailbox is slow to answer. The filter keeps trying.",
    Moved.FAILED: "Not moved yet: the mailbox could not be reached or changed. The filter keeps trying.",
}
_REVERSES = {
    Choice.ALLOW: Choice.UNLIST,
    Choice.BLOCK: Choice.UNLIST,
    Choice.UNDO: Choice.REDO,
    Choice.UNLIST: Choice.REDO,
}
_LABELS = {Choice.SPAM: Label.SPAM, Choice.BLOCK: Label.SPAM, Choice.HAM: Label.HAM, Choice.ALLOW: Label.HAM}


async def mark(context: RequestContext) -> web.Response:
    """The page's script gets the rows anew. A plain form is sent back to where it was."""
    form = await context.request.post()
    choice = one_of(Choice, "mark", form.get("mark"))
    back = back if _own_page(back := str(form.get("back"))) else "review?"
    keys = [context.item_key(str(each)) for each in form.getall("m", [])]
    if len(keys) > MAX_MARKED:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"At most {MAX_MARKED} messages can be answered at once.")
    former = _former_rules(context, form.getall("was", [])) if choice is Choice.UNLIST else {}
    count, moved, found = await _mark(context, keys, choice, former) if keys else (0, Moved.NOT_ASKED, [])
    was = _as_fields(found, former) if _REVERSES.get(choice) is Choice.UNLIST else []
    if "X-Row" in context.request.headers:
        notice = _notice(choice, count, moved, found)
        waiting = await context.run(listing.count_waiting, context.engine, context.user, context.text("q"))
        shown = {"rows": await rows(context, found, back), "waiting": waiting_words(waiting)}
        return answer({"notice": notice.text, "is_warning": notice.is_warning, "was": was, **shown})
    named = [("m", list(map(item_key, found))), ("was", was)] if len(found) <= _MAX_KEYS_IN_ADDRESS else []
    location = f"{back}&{urlencode([('marked', choice), ('count', count), ('moved', moved), *named], doseq=True)}"
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


async def notice_in_address(context: RequestContext) -> Notice | None:
    """The address holds only names of our own sentences, so no link can put words on the page."""
    try:
        choice, count, moved = (
            Choice(context.text("marked")),
            int(context.text("count")[:4]),
            Moved(context.text("moved")),
        )
    except ValueError:
        return None
    named = context.request.query.getall("m", [])[:_MAX_KEYS_IN_ADDRESS]
    found = await context.run(items.find, context.engine, [context.item_key(each) for each in named])
    keys = list(map(item_key, found)) if count and choice is not Choice.UNLIST else []
    former = _as_fields(found, _former_rules(context, context.request.query.getall("was", [])))
    reverse = _REVERSES.get(choice, Choice.UNDO)
    return _notice(choice, count, moved, found)._replace(keys=keys, reverse=reverse, former=former)


def _as_fields(found: Iterable[ReviewItem], former: Mapping[ItemKey, Action]) -> list[str]:
    return [f"{former[item.key]}:{item_key(item)}" for item in found if item.key in former]


def _former_rules(context: RequestContext, fields: Iterable[object]) -> FormerRules:
    parts = (str(field).partition(":") for field in fields)
    return {context.item_key(key): one_of(Action, "was", action) for action, _, key in parts}


async def _mark(
    context: RequestContext, keys: list[ItemKey], choice: Choice, former: FormerRules
) -> tuple[int, Moved, list[ReviewItem]]:
    """How many lessons it touched, what became of the mail, and the messages as they now are.

    Allowing and blocking fill `former`, and their undo reads it.
    """
    if not (found := await context.run(items.find, context.engine, keys)):
        raise RequestError(HTTPStatus.NOT_FOUND, "This message is no longer kept.")
    users, count, unreached, keys = dict.fromkeys(item.user for item in found), 0, set(), []
    for user in users if choice not in (Choice.UNDO, Choice.UNLIST) else ():
        context.check_not_opted_out(user)
    for user in users:
        theirs = [item for item in found if item.user == user]
        # If a mailbox is watched, then some daemon on this store can reach it.
        is_watched = any(item.folders for item in theirs) and not context.engine.config.scoring.observe
        may_move = is_watched or await context.run(context.door.service.refiler.can_reach, user)
        done, theirs = await context.write(_apply, context, user, theirs, choice, may_move, former)
        count, keys = count + done, keys + [item.key for item in theirs]
        if not may_move:
            unreached.add(user)
    context.door.service.refiler.wake()
    moved, after = await _wait_for_moves(context, keys)
    if moved is Moved.DONE and choice in _LABELS:
        if any(item.user in unreached and not _was_sent_right(item, _LABELS[choice]) for item in after):
            moved = Moved.OUT_OF_REACH
        elif not all(item.folders for item in after if item.user not in unreached):
            moved = Moved.NOT_FOUND
    return count, moved, after


def _apply(
    context: RequestContext, user: str, theirs: list[ReviewItem], choice: Choice, may_move: bool, former: FormerRules
) -> tuple[int, list[ReviewItem]]:
    engine, senders = context.engine, {item.sender.address for item in theirs if item.can_list_sender}
    if choice in (Choice.ALLOW, Choice.BLOCK):
        if not senders or user == SHARED:
            raise RequestError(HTTPStatus.BAD_REQUEST, "This message has no sender that a rule could rely on.")
        rules = find_rules(engine, user, senders)
        with visitors_fault():
            add_rules(engine, user, Action(choice), senders)
        more = items.find(engine, [key for sender in senders for key in listing.waiting_keys(engine, user, sender)])
        also = (item for item in more if item.can_list_sender and item.sender.address in senders)
        theirs = list({item.key: item for item in (*theirs, *also)}.values())
        former |= {item.key: rules[item.sender.address] for item in theirs if item.sender.address in rules}
    if choice is Choice.UNLIST:
        restore_rules(engine, user, senders, {it.sender.address: former[it.key] for it in theirs if it.key in former})
    if choice in _LABELS:
        answering.teach(engine, user, theirs, _LABELS[choice], may_move)
        return len(theirs), theirs
    return (answering.redo if choice is Choice.REDO else answering.undo)(engine, user, theirs, may_move), theirs


async def _wait_for_moves(context: RequestContext, keys: list[ItemKey]) -> tuple[Moved, list[ReviewItem]]:
    began, pause = time.monotonic(), 0.02
    while causes := await context.run(listing.open_moves, context.engine, keys):
        if any(causes) or time.monotonic() > began + MOVE_WAIT_SECONDS:
            break
        await asyncio.sleep(pause := min(1.3 * pause, 0.2))
    moved = Moved.FAILED if any(causes) else Moved.UNDER_WAY if causes else Moved.DONE
    return moved, await context.run(items.find, context.engine, keys)


def _was_sent_right(item: ReviewItem, label: Label) -> bool:
    """For all that is known of a mailbox that is out of reach."""
    sent_to = [journey.delivery for journey in item.journeys if journey.delivery]
    if label is Label.HAM:
        return bool(sent_to) and all(each.folder == "INBOX" or each.verdict is Verdict.HAM for each in sent_to)
    return bool(sent_to) and all(each.folder != "INBOX" and each.verdict is Verdict.SPAM for each in sent_to)


def _notice(choice: Choice, count: int, moved: Moved, found: Sequence[ReviewItem]) -> Notice:
    if not count:
        return Notice(
            "There was nothing to undo." if choice is Choice.UNDO and found else "No message was selected.", True
        )
    done = f"{_DONE[choice]}: {count} messages." if count > 1 else f"{_DONE[choice]}."
    if moved in _MOVED:
        several = "some" if moved is Moved.NOT_FOUND else "them"
        return Notice(f"{done} {_MOVED[moved].format(it=several if count > 1 else 'it')}", True)
    folders = {folder for item in found for folder in item.folders or [""]}
    if len(folders) == 1 and "" not in folders:
        done += f" {'They are' if count > 1 else 'It is'} in {words.folder_words(folders.pop())}."
    return Notice(done)
