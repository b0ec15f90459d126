"""Why a message gets its verdict, as plain data. Names in it are text from mail: escape them before showing them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.pipeline import Judged
from nbfilterd.engine.reports.clue_groups import ClueGroup, group_of, in_plain_words, is_recognisable
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.tally import Keys
from nbfilterd.scoring import combined, robinson, svm
from nbfilterd.scoring.case import Case
from nbfilterd.scoring.clues import Floats
from nbfilterd.scoring.textbook import naive_bayes
from nbfilterd.senders.sender import Proof
from nbfilterd.tokens.readings import Extent
from nbfilterd.tokens.tokens import Spellings

SHOWN_CLUES = 15


class Kind(StrEnum):
    CLUE = "clue"  # one token; every other kind is a sum
    WEAKER = "weaker"
    FEATURES = "features"
    PRIOR = "prior"
    ABSENT = "absent"
    UNSEEN = "unseen"
    SHARED = "shared"


class Contribution(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    name: str
    weight: float  # log odds: positive is toward spam
    spam: int | None = None  # how many lessons hold a clue
    ham: int | None = None
    group: ClueGroup | None = None  # of a clue
    text: str | None = None  # what a clue says, in plain words


class Explanation(Struct, frozen=True):
    verdict: Verdict
    reason: Reason
    scorer: str
    score: float
    log_odds: float  # of the score, and the sum of the parts' weights
    ham_cutoff: float
    spam_cutoff: float
    robinson: float  # I = (1 + H - S) / 2
    h: float
    s: float
    margin: float  # the SVM's
    spam_lessons: int
    ham_lessons: int
    parts: list[Contribution]  # the strongest clues that a person would recognise, then other clues, then the sums
    groups: dict[ClueGroup, float] = {}  # the weight of all of each group's tokens, listed or not; strongest first
    reading: Extent = Extent.PLAIN  # how much of the message the score is of
    sender: str = ""
    proof: Proof = Proof.UNKNOWN


def explain(
    engine: Engine,
    message: bytes | Excerpt,
    user: str,
    scorer: str | None = None,
    most: int | None = SHOWN_CLUES,
) -> Explanation:
    """Shows the shared model's words. `most` limits the clues that are listed one by one."""
    return explain_judged(engine, engine.judge(message, user, scorer), most)


def explain_judged(engine: Engine, judged: Judged, most: int | None = SHOWN_CLUES) -> Explanation:
    """By the models that it was judged with."""
    spellings = _spell(engine, judged)
    weighed = _weigh(judged.facts.case, spellings)
    parts = _parts(judged.facts.case, weighed, spellings, most)
    return replace(_figures(judged), parts=parts, groups=_groups(weighed, spellings))


def _spell(engine: Engine, judged: Judged) -> Spellings:
    return engine.models.current(judged.facts.profile.user).tokenizer.spell(judged.facts.message.excerpt)


def _figures(judged: Judged) -> Explanation:
    judgement, facts = judged
    case, settings = facts.case, facts.case.settings
    return Explanation(
        verdict=judgement.verdict,
        reason=judgement.reason,
        scorer=settings.scorer,
        score=judgement.score,
        log_odds=judgement.rank,
        ham_cutoff=facts.cutoffs.ham,
        spam_cutoff=settings.cutoffs.spam,
        robinson=judgement.robinson,
        h=case.robinson.h,
        s=case.robinson.s,
        margin=svm.margin(case.tokens, case.layers),
        spam_lessons=case.layers.spam,
        ham_lessons=case.layers.ham,
        parts=[],
        reading=facts.extent,
        sender=facts.sender.address,
        proof=facts.sender.proof,
    )


class _Weighed(NamedTuple):
    """A score's log odds, shared out. The arrays run in step."""

    keys: Keys
    weights: Floats
    spam: Floats
    ham: Floats
    sums: list[Contribution]
    features: Mapping[str, float] = {}  # those that are no clue


def _weigh(case: Case, spellings: Spellings) -> _Weighed:
    if case.settings.scorer in naive_bayes.MODELS:
        return _weigh_words(case)
    return _weigh_robinson(case) if case.settings.scorer == "robinson" else _weigh_with_svm(case, spellings)


def _groups(weighed: _Weighed, spellings: Spellings) -> dict[ClueGroup, float]:
    totals: defaultdict[ClueGroup, float] = defaultdict(float)
    clues = zip(map(spellings.clues.__getitem__, weighed.keys.tolist()), weighed.weights.tolist(), strict=True)
    for name, weight in (*clues, *weighed.features.items()):
        totals[group_of(name)] += weight
    return {group: totals[group] for group in sorted(totals, key=lambda it: -abs(totals[it])) if totals[group]}


def _parts(case: Case, weighed: _Weighed, spellings: Spellings, most: int | None) -> list[Contribution]:
    def is_debris(clue: Contribution) -> bool:
        shares = (clue.spam or 0) / max(case.layers.spam, 1), (clue.ham or 0) / max(case.layers.ham, 1)
        return not is_recognisable(clue.name, *shares)

    clues = [
        Contribution(Kind.CLUE, spellings.clues[key], weight, int(spam), int(ham))
        for key, weight, spam, ham in zip(*(column.tolist() for column in weighed[:4]), strict=True)
        if weight
    ]
    clues.sort(key=lambda clue: (is_debris(clue), -abs(clue.weight)))
    if most is not None and clues and not is_debris(clues[0]):
        most = sum(not is_debris(clue) for clue in clues[:most])
    listed = [replace(clue, group=group_of(clue.name), text=in_plain_words(clue.name)) for clue in clues[:most]]
    weaker = [clue.weight for clue in clues[len(listed) :]]
    to_spam, to_ham = [weight for weight in weaker if weight > 0], [weight for weight in weaker if weight < 0]
    sums = [
        Contribution(Kind.WEAKER, f"weaker clues toward spam: {len(to_spam)}", sum(to_spam)),
        Contribution(Kind.WEAKER, f"weaker clues toward ham: {len(to_ham)}", sum(to_ham)),
        *weighed.sums,
    ]
    return listed + [part for part in sums if part.weight]


def _weigh_words(case: Case) -> _Weighed:
    words = naive_bayes.Words.of_case(case)
    by_word, prior, rest = (logs[..., 0] - logs[..., 1] for logs in naive_bayes.MODELS[case.settings.scorer](words))
    sums = [
        Contribution(Kind.PRIOR, "the share of spam in the lessons", float(prior)),
        Contribution(Kind.ABSENT, "words that the message lacks", float(rest))
        if case.settings.scorer == "bernoulli"
        else _unseen(float(rest)),
    ]
    return _Weighed(words.keys, by_word, words.messages[:, 0], words.messages[:, 1], sums)


def _weigh_robinson(case: Case) -> _Weighed:
    """I is no sum. Its log odds have the sign of the sum of the clues' own, so they are shared out in proportion."""
    clues, options = case.clues(), case.settings.robinson
    used, f, (unseen,) = robinson.choose(clues, options)
    odds, unseen_odds = np.log(f / (1 - f)), unseen * math.log(options.assumed / (1 - options.assumed))
    scale = case.robinson.log_odds / total if (total := float(odds.sum()) + unseen_odds) else 0
    return _Weighed(clues.keys[used], odds * scale, clues.spam[used], clues.ham[used], [_unseen(unseen_odds * scale)])


def _weigh_with_svm(case: Case, spellings: Spellings) -> _Weighed:
    """A token that is both a clue and a feature is shown once, with both weights."""
    clues = case.clues()
    parts = combined.svm_parts(case, clues) if case.settings.scorer == "svm" else combined.parts(case, clues)
    features: defaultdict[str, float] = defaultdict(float)
    for feature, weight in zip(case.tokens.features.tolist(), parts.features.tolist(), strict=True):
        features[spellings.features[feature]] += weight
    weights = parts.clues + [features.pop(spellings.clues[key], 0.0) for key in clues.keys.tolist()]
    rest = Contribution(Kind.FEATURES, "the SVM's character sequences and markup", sum(features.values()))
    return _Weighed(clues.keys, weights, clues.spam, clues.ham, [rest], features)


def _unseen(weight: float) -> Contribution:
    return Contribution(Kind.UNSEEN, "words that no lesson holds", weight)
