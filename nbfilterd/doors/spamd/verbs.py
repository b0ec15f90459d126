"""What each spamd request does, and how a verdict looks in SpamAssassin's points."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from nbfilterd.common.domain import Envelope, Judgement, Label, NbfilterdError, Outcome, StoreUnavailable, Verdict
from nbfilterd.config.doors import Spamd
from nbfilterd.config.scoring import Scoring
from nbfilterd.doors.spamd.codec import PONG, ExitCode, Refusal, Request, response
from nbfilterd.doors.spool import joined, take_turn
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.reported import Told, is_correction
from nbfilterd.engine.service import Service
from nbfilterd.mail import stamp

THRESHOLD = 5.0

_BLANK_LINE = re.compile(rb"(?m)^\r?\n")
_SEARCHED_BYTES = 256 * 1024
_PREFIXES = {b"X-Nbfilterd-Lesson: moved\r\n": Told.MOVED, b"X-Nbfilterd-Lesson: maybe\r\n": Told.MAYBE_MOVED}
"""Put in front of a message by the IMAPSieve recipe, as spamc adds no fields."""


async def answer(request: Request, raw: bytes, settings: Spamd, service: Service) -> list[bytes]:
    """The response, in pieces. Raises Refusal."""
    if request.verb in ("PING", "SKIP"):
        return [PONG] if request.verb == "PING" else []
    config, login = service.config, request.fields.get("user", "")
    if request.verb == "TELL":
        return response(request, await _tell(request, raw, config.users.name(login), settings, service))
    # Exim lists the recipients of its one copy. While that is also for somebody who opted out, the verdict is advice.
    judgements = await service.judge(raw, Envelope(tuple(login.split(", ")), is_one_copy=True), "spamd")
    scoring = replace(config.scoring, observe=True) if None in judgements else config.scoring
    return await _report(request, raw, next(filter(None, judgements), None), scoring)


def points(judgement: Judgement | None, scoring: Scoring) -> float:
    """Ham has -5 to 0, unsure mail 0.1 to 4.9, spam 5 to 10: clients compare with the threshold for themselves."""
    if judgement is None or not judgement.is_judged or scoring.observe:
        return 0.0
    lowest_score, highest_score, fewest, most = {
        Verdict.HAM: (0.0, scoring.cutoffs.ham, -THRESHOLD, 0.0),
        Verdict.UNSURE: (scoring.cutoffs.ham, scoring.cutoffs.spam, 0.1, THRESHOLD - 0.1),
        Verdict.SPAM: (scoring.cutoffs.spam, 1.0, THRESHOLD, 2 * THRESHOLD),
    }[judgement.verdict]
    share = (judgement.score - lowest_score) / ((highest_score - lowest_score) or 1.0)
    return fewest + (most - fewest) * min(max(share, 0.0), 1.0)


async def _report(request: Request, raw: bytes, judgement: Judgement | None, scoring: Scoring) -> list[bytes]:
    earned = points(judgement, scoring)
    is_spam, body = earned >= THRESHOLD, None
    match request.verb:
        case "PROCESS" | "HEADERS":
            body = await joined(stamp.stamped_pieces(raw, judgement, scoring.observe)) if judgement else raw
            if request.verb == "HEADERS":
                body = await _header_of(body)
        case "SYMBOLS" if judgement:
            body = f"NBFILTERD_{judgement.verdict},NBFILTERD_REASON_{judgement.reason}".upper().encode()
        case "REPORT" | "REPORT_IFSPAM" if judgement and (is_spam or request.verb == "REPORT"):
            body = dict(stamp.headers(judgement, scoring.observe))[stamp.VERDICT_HEADER].encode() + b"\n"
        case "SYMBOLS" | "REPORT" | "REPORT_IFSPAM":
            body = b""
    return response(request, [f"Spam: {is_spam} ; {earned:z.1f} / {THRESHOLD}"], body)


async def _header_of(raw: bytes) -> bytes:
    """With its blank line."""
    for start in range(0, len(raw), _SEARCHED_BYTES):
        if blank := _BLANK_LINE.search(raw, start, start + _SEARCHED_BYTES + 1):
            return raw[: blank.end()]
        await take_turn()
    return raw


async def _tell(request: Request, raw: bytes, user: str, settings: Spamd, service: Service) -> list[str]:
    """The fields of the response. As with spamd, there are none when nothing changed."""
    if not (isinstance(settings.address, Path) if settings.allow_tell is None else settings.allow_tell):
        raise Refusal(ExitCode.EX_NOPERM, "TELL is not allowed here: see allow_tell")
    if service.config.users.is_opted_out(user):
        raise Refusal(ExitCode.EX_NOPERM, "the user has opted out")
    is_lesson, is_undo = ("local" in request.fields.get(name, "").lower() for name in ("set", "remove"))
    label = request.fields.get("message-class", "").lower()
    if is_lesson == is_undo or (is_lesson and label not in list(Label)):
        raise Refusal(ExitCode.EX_PROTOCOL, "TELL needs either Set: local with a Message-class, or Remove: local")
    try:
        return await service.call(partial(_forget, user) if is_undo else partial(_learn, user, Label(label)), raw)
    except NbfilterdError as fault:
        status = ExitCode.EX_TEMPFAIL if isinstance(fault, StoreUnavailable) else ExitCode.EX_DATAERR
        raise Refusal(status, str(fault)) from None


def _forget(user: str, engine: Engine, raw: bytes) -> list[str]:
    return ["DidRemove: local"] if engine.forget(raw, user) is Outcome.FORGOTTEN else []


def _learn(user: str, label: Label, engine: Engine, sent: bytes) -> list[str]:
    prefix = next(filter(sent.startswith, _PREFIXES), b"")
    raw = sent.removeprefix(prefix)
    if not is_correction(engine, user, raw, label, _PREFIXES.get(prefix, Told.LESSON)):
        return []
    return ["DidSet: local"] if engine.learn(raw, label, user) in (Outcome.LEARNED, Outcome.RELABELLED) else []
