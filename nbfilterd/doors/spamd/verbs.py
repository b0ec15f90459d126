"""What each spamd request does, and how a verdict looks in SpamAssassin's points."""

import asyncio
from pathlib import Path

from nbfilterd.common.domain import Envelope, Judgement, Label, NbfilterdError, Outcome, StoreUnavailable, Verdict
from nbfilterd.config.doors import Spamd
from nbfilterd.config.scoring import Scoring
from nbfilterd.doors.spamd.codec import PONG, ExitCode, Refusal, Request, response
from nbfilterd.engine.placements.reported import is_correction
from nbfilterd.engine.service import Service
from nbfilterd.mail import stamp
from nbfilterd.mail.raw import header_length

THRESHOLD = 5.0

_MAYBE = b"X-Nbfilterd-Lesson: maybe\r\n"  # put in front of a message by the IMAPSieve recipe, as spamc adds no fields


async def answer(request: Request, settings: Spamd, service: Service) -> list[bytes]:
    """The response, in pieces. Raises Refusal."""
    if request.verb in ("PING", "SKIP"):
        return [PONG] if request.verb == "PING" else []
    config, login = service.config, request.fields.get("user", "")
    if request.verb == "TELL":
        return response(request, await _tell(request, config.users.name(login), settings, service))
    (judgement,) = await service.judge(request.message, Envelope((login,)), "spamd")
    return _report(request, judgement, config.scoring)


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


def _report(request: Request, judgement: Judgement | None, scoring: Scoring) -> list[bytes]:
    earned = points(judgement, scoring)
    is_spam, body = earned >= THRESHOLD, None
    match request.verb:
        case "PROCESS" | "HEADERS":
            body = stamp.stamp(request.message, judgement, scoring.observe) if judgement else request.message
            if request.verb == "HEADERS":
                body = body[: body.find(b"\n", header_length(body)) + 1 or None]
        case "SYMBOLS" if judgement:
            body = f"NBFILTERD_{judgement.verdict},NBFILTERD_REASON_{judgement.reason}".upper().encode()
        case "REPORT" | "REPORT_IFSPAM" if judgement and (is_spam or request.verb == "REPORT"):
            body = dict(stamp.headers(judgement, scoring.observe))[stamp.VERDICT_HEADER].encode() + b"\n"
        case "SYMBOLS" | "REPORT" | "REPORT_IFSPAM":
            body = b""
    return response(request, [f"Spam: {is_spam} ; {earned:z.1f} / {THRESHOLD}"], body)


async def _tell(request: Request, user: str, settings: Spamd, service: Service) -> list[str]:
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
        if is_undo:
            outcome = await asyncio.to_thread(service.engine.forget, request.message, user)
            return ["DidRemove: local"] if outcome is Outcome.FORGOTTEN else []
        raw, is_certain = request.message.removeprefix(_MAYBE), not request.message.startswith(_MAYBE)
        if not await asyncio.to_thread(is_correction, service.engine, user, raw, Label(label), is_certain):
            return []
        outcome = await asyncio.to_thread(service.engine.learn, raw, Label(label), user)
    except NbfilterdError as fault:
        status = ExitCode.EX_TEMPFAIL if isinstance(fault, StoreUnavailable) else ExitCode.EX_DATAERR
        raise Refusal(status, str(fault)) from None
    return ["DidSet: local"] if outcome in (Outcome.LEARNED, Outcome.RELABELLED) else []
