"""Replay a stream on an empty model: score each message, then learn it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from nbfilterd.common.domain import SHARED, Judgement, Origin
from nbfilterd.common.parallel import on_every_core
from nbfilterd.config import Config
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile, ReadMessage
from nbfilterd.engine.senders.reputation import ReplayedReputation
from nbfilterd.evaluation.stream import LabelledMessage, read_message
from nbfilterd.model.learner import Learner
from nbfilterd.model.trainer import Example
from nbfilterd.scoring.textbook import naive_bayes
from nbfilterd.senders.sender import Sender
from nbfilterd.sources import Item
from nbfilterd.tokens.tokenizer import Tokenizer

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
    return replace(message, readings=[(extent, replace(it, words=it.words[:0])) for extent, it in message.readings])


def replay(
    stream: Sequence[LabelledMessage],
    messages: Iterable[ReadMessage],
    scorers: Sequence[Scoring],
    only_corrections: bool,
    config: Config,
) -> Iterator[list[Judgement]]:
    """Each message's judgements, one by each of `scorers`, which differ in their scorer and cutoffs only.

    With `only_corrections`, just the mistakes and the Unsure are learned after the first fifth of the stream.
    """
    repeated = {found for found, times in Counter(entry.identity for entry in stream).items() if times > 1}
    # Scorers that are given the same lessons can share a model.
    groups = [[each] for each in scorers] if only_corrections else [scorers]
    pupils = [_Pupil(group, repeated, config) for group in groups]
    for place, (entry, message) in enumerate(zip(stream, messages, strict=True)):
        origin = Origin.CORRECTION if only_corrections and place >= len(stream) // 5 else Origin.TRAINED
        yield [judgement for pupil in pupils for judgement in pupil.meet(entry, message, origin)]


class _Pupil:
    def __init__(self, scorers: Sequence[Scoring], repeated: set[bytes], config: Config) -> None:
        self._scorers, self._repeated, self._config = scorers, repeated, config
        self._learner, self._reputation = Learner(), ReplayedReputation()
        self._lessons: dict[bytes, tuple[Example, Sender]] = {}  # only of the messages that come more than once

    def meet(self, entry: LabelledMessage, message: ReadMessage, origin: Origin) -> list[Judgement]:
        profiles = {SHARED: Profile(self._learner.preview(), SHARED, self._config, self._reputation.lookups)}
        judged = [pipeline.judge([message], profiles, each)[0][SHARED] for each in self._scorers]
        if origin is Origin.TRAINED or judged[0].judgement.verdict.value != entry.label.value:
            self._learn(entry.identity, Example(message.tokens, entry.label, origin), judged[0].facts.sender)
        return [each.judgement for each in judged]

    def _learn(self, identity: bytes, example: Example, sender: Sender) -> None:
        if identity in self._lessons:
            known, known_sender = self._lessons[identity]
            if (known.label, known.origin) == (example.label, example.origin):
                return
            self._learner.remove(known)
            self._reputation.add(known_sender, known.label, known.origin, -1)
        self._learner.learn(example)
        self._reputation.add(sender, example.label, example.origin)
        if identity in self._repeated:
            self._lessons[identity] = example, sender
