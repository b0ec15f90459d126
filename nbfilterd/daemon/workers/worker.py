"""A worker process: it answers one request at a time, a message to score or a job on the store."""

import os
import socket
from collections.abc import Callable
from typing import NamedTuple

from nbfilterd.common import log
from nbfilterd.common.domain import SHARED, Envelope, Judgement, NbfilterdError
from nbfilterd.config import Config
from nbfilterd.daemon import logs
from nbfilterd.daemon.workers import wire
from nbfilterd.daemon.workers.freshness import Freshness
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Summary, summarise
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.pipeline import Mail


class ScoreRequest(NamedTuple):
    users: tuple[str, ...] = (SHARED,)
    envelope: Envelope = Envelope()
    lessons_taught: int = 0  # by the daemon so far: a change means that the models have moved


class Scored(NamedTuple):
    judgement: Judgement
    message: Summary


class Configure(NamedTuple):
    """The settings to score by from now on. Gets no answer."""

    config: Config


class Job(NamedTuple):
    config: Config
    work: Callable[[Engine], object]


class Failure(NamedTuple):
    fault: NbfilterdError


def serve(link: socket.socket) -> None:
    link.setblocking(True)
    link.sendall(wire.frame(os.getpid())[0])
    stream = os.fdopen(link.fileno(), "rb", buffering=1 << 18, closefd=False)
    scorer: _Scorer | None = None
    while frame := wire.read(stream):
        request, raw = frame
        if isinstance(request, Configure):
            scorer = scorer or _Scorer(request.config)
            scorer.configure(request.config)
            continue
        try:
            answer = wire.frame(scorer.score(request, raw) if scorer else request.work(Engine(request.config)))
        except NbfilterdError as fault:
            answer = wire.frame(Failure(fault))
        except Exception as fault:
            answer = wire.frame(Failure(WorkerError(log.cause(fault))))
        link.sendall(answer[0])
        del frame, raw  # which may be large, and the next may be long in coming


class WorkerError(NbfilterdError):
    """A worker failed, died or ran out of time."""


class _Scorer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._freshness = Freshness(Engine(config))
        self._lessons_taught = 0

    def configure(self, config: Config) -> None:
        self._config = self._freshness.engine.config = config
        logs.set_up(config.daemon.log_level)

    def score(self, request: ScoreRequest, raw: bytes) -> dict[str, Scored | Failure]:
        if request.lessons_taught != self._lessons_taught:
            self._lessons_taught = request.lessons_taught
            self._freshness.expect_news()
        answers: dict[str, Scored | Failure] = {}
        profiles = {}
        for user in request.users:
            try:
                models = self._freshness.view(user)
                profiles[user] = self._freshness.engine.profile(user, models, self._freshness.lookups)
            except (TimeoutError, NbfilterdError) as fault:  # the others' models may be loaded
                answers[user] = Failure(WorkerError(str(fault) or "the store does not answer"))
        if profiles:
            (message,) = pipeline.read([Mail(raw, tuple(profiles), request.envelope)], models.tokenizer)
            summary = summarise(raw, message.excerpt, self._config)
            for user, (judgement, _) in pipeline.judge([message], profiles, self._config.scoring)[0].items():
                answers[user] = Scored(judgement, summary)
        return answers
