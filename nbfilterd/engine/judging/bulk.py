"""Judge many messages against the model as it is when the run begins, on every core."""

from collections.abc import Iterator, Sequence

from nbfilterd.common.domain import Judgement
from nbfilterd.common.parallel import WORTH_FORKING
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.lookups import LoadedLookups
from nbfilterd.engine.judging.pipeline import Mail
from nbfilterd.sources import Item, Unreadable
from nbfilterd.sources.reading import read_all


def classify_all(
    engine: Engine, user: str, items: Sequence[Item], scorer: str | None = None
) -> Iterator[Judgement | Unreadable]:
    models, scoring = engine.models.current(user), engine.scoring(scorer)
    may_fork = len(items) >= WORTH_FORKING  # and forked processes may not use the store
    profiles = {user: engine.profile(user, models, LoadedLookups().catch_up(engine.store) if may_fork else None)}

    def judge(raws: list[bytes]) -> list[Judgement]:
        messages = pipeline.read(
            pipeline.verified([Mail(raw, (user,)) for raw in raws], engine.config.senders), models.tokenizer
        )
        return [judged[user].judgement for judged in pipeline.judge(messages, profiles, scoring)]

    return read_all(items, judge)
