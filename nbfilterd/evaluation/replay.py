"""Replay a stream on an empty model: score each message, then learn it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from nbfilterd.common.domain import SHARED, Judgement, Label, Origin
from nbfilterd.common.parallel import on_every_core
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile, ReadMessage
from nbfilterd.evaluation.stream import LabelledMessage, read_message
from nbfilterd.model.learner import Learner
from nbfilterd.model.trainer import Example
from nbfilterd.scoring.textbook import naive_bayes
from nbfilterd.sources import Item
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import Tokens

_AHEAD = 300  # messages


def read_ahead(
    stream: Sequence[LabelledMessage], tokenizer: Tokenizer, scorers: Sequence[Scoring]
) -> Iterator[ReadMessage]:
    """Made ahead on the other cores. Words are left out, and so go uncounted, unless one of `scorers` reads them."""
    with_words = any(settings.scorer in naive_bayes.MODELS for settings in scorers)

    def read(items: list[Item]) -> list[ReadMessage]:
        found = pipeline.read([pipeline.Mail(read_message(item)) for item in items], tokenizer)
        return found if with_words else list(map(_without_words, found))

    return on_every_core(read, [entry.item for entry in stream], ahead=_AHEAD)


def _without_words(message: ReadMessage) -> ReadMessage:
    return message._replace(readings=[(extent, it._replace(words=it.words[:0])) for extent, it in message.readings])


def replay(
    stream: Sequence[LabelledMessage],
    messages: Iterable[ReadMessage],
    scorers: Sequence[Scoring],
    only_corrections: bool,
) -> Iterator[list[Judgement]]:
    """Each message's judgements, one by each of `scorers`, which differ in their scorer and cutoffs only.

    With `only_corrections`, just the mistakes and the Unsure are learned after the first fifth of the stream.
    """
    repeated = {found for found, times in Counter(entry.identity for entry in stream).items() if times > 1}
    # Scorers that are given the same lessons can share a model.
    pupils = [_Pupil(group, repeated) for group in ([[each] for each in scorers] if only_corrections else [scorers])]
    for place, (entry, message) in enumerate(zip(stream, messages, strict=True)):
        origin = Origin.CORRECTION if only_corrections and place >= len(stream) // 5 else Origin.TRAINED
        yield [judgement for pupil in pupils for judgement in pupil.meet(entry, message, origin)]


class _Pupil:
    def __init__(self, scorers: Sequence[Scoring], repeated: set[bytes]) -> None:
        self._scorers, self._repeated = scorers, repeated
        self._learner = Learner()
        self._lessons: dict[bytes, Example] = {}  # only of the messages that come more than once

    def meet(self, entry: LabelledMessage, message: ReadMessage, origin: Origin) -> list[Judgement]:
        profiles = {SHARED: Profile(self._learner.preview())}
        judgements = [pipeline.judge([message], profiles, each)[0][SHARED].judgement for each in self._scorers]
        if origin is Origin.TRAINED or judgements[0].verdict.value != entry.label.value:
            self._learn(entry.identity, message.tokens, entry.label, origin)
        return judgements

    def _learn(self, identity: bytes, tokens: Tokens, label: Label, origin: Origin) -> None:
        known = self._lessons.get(identity)
        if known is None or known.label is not label or known.origin is not origin:
            example = Example(tokens, label, origin)
            if known is not None:
                self._learner.remove(known)
            self._learner.learn(example)
            if identity in self._repeated:
                self._lessons[identity] = example
