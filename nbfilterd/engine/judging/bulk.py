"""Judge many messages against the model as it is when the run begins, on every core."""

from collections.abc import Iterator, Sequence

from nbfilterd.common.domain import Judgement
from nbfilterd.engine.core import Engine, answered_if_spam
from nbfilterd.mail.reader import read_excerpts
from nbfilterd.scoring.verdict import judge_all
from nbfilterd.sources import Item, Unreadable
from nbfilterd.sources.reading import read_all


def classify_all(
    engine: Engine, user: str, items: Sequence[Item], scorer: str | None = None
) -> Iterator[Judgement | Unreadable]:
    view, scoring = engine.models.current(user), engine.scoring(scorer)

    def decide(raws: list[bytes]) -> list[tuple[Judgement, list[str]]]:
        excerpts = read_excerpts(raws)
        judgements = judge_all(view.tokenizer.tokenize_all(excerpts), view.layers, scoring)
        return list(zip(judgements, map(answered_if_spam, excerpts, judgements), strict=True))

    for result in read_all(items, decide):
        yield result if isinstance(result, Unreadable) else engine.spare_reply(*result, user)
