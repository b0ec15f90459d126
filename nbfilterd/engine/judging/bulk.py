"""Judge many messages against the model as it is when the run begins, on every core."""

from collections.abc import Iterator, Sequence

from nbfilterd.common.domain import Judgement
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile
from nbfilterd.engine.judging.pipeline import Mail
from nbfilterd.sources import Item, Unreadable
from nbfilterd.sources.reading import read_all


def classify_all(
    engine: Engine, user: str, items: Sequence[Item], scorer: str | None = None
) -> Iterator[Judgement | Unreadable]:
    models, scoring = engine.models.current(user), engine.scoring(scorer)
    profiles = {user: Profile(models.layers, engine.sent_by(user))}  # forked processes may not use the store

    def judge(raws: list[bytes]) -> list[Judgement]:
        messages = pipeline.read([Mail(raw, (user,)) for raw in raws], models.tokenizer)
        return [judged[user].judgement for judged in pipeline.judge(messages, profiles, scoring)]

    return read_all(items, judge)
