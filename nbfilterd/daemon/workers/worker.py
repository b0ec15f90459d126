"""A worker process: it answers one request at a time, a message to score or a job on the store."""

import os
import socket
from collections.abc import Callable
from typing import NamedTuple

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import Config
from nbfilterd.daemon import logs
from nbfilterd.daemon.workers import wire
from nbfilterd.daemon.workers.freshness import Freshness
from nbfilterd.daemon.workers.wire import Scored, ScoreRequest
from nbfilterd.engine.core import Engine, answered_if_spam, judge_excerpt
from nbfilterd.engine.reports.review import record_of
from nbfilterd.mail.reader import read_excerpt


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
        self._config = config
        logs.set_up(config.daemon.log_level)

    def score(self, request: ScoreRequest, raw: bytes) -> Scored:
        if request.lessons_taught != self._lessons_taught:
            self._lessons_taught = request.lessons_taught
            self._freshness.expect_news()
        view = self._freshness.view(request.user)
        excerpt = read_excerpt(raw)
        judgement = judge_excerpt(excerpt, view, self._config.scoring)
        judgement = self._freshness.spare_reply(judgement, answered_if_spam(excerpt, judgement), request.user)
        return Scored(judgement, record_of(request.user, raw, excerpt, judgement) if request.wants_record else None)
