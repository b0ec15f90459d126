"""The [scoring] table."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from nbfilterd.common.domain import SCORER_NAMES, Verdict
from nbfilterd.config.section import Section

Probability = Annotated[float, Meta(ge=0, le=1)]
Share = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class Cutoffs(NamedTuple):
    ham: float
    spam: float

    def verdict(self, score: float) -> Verdict:
        if score >= self.spam:
            return Verdict.SPAM
        return Verdict.HAM if score <= self.ham else Verdict.UNSURE


DEFAULT_CUTOFFS = {
    "combined": Cutoffs(0.3, 0.9),
    "robinson": Cutoffs(0.3, 0.99),
    "svm": Cutoffs(0.3, 0.8),
    "multinomial": Cutoffs(0.01, 0.9999),
    "bernoulli": Cutoffs(0.01, 0.9999),
    "bucketed": Cutoffs(0.01, 0.9999),
    "graham": Cutoffs(0.0001, 0.9999),
}


class Robinson(Section, frozen=True):
    """How Robinson's I is worked out."""

    strength: Annotated[
        float, Meta(ge=0, le=1000, description="Robinson's s: how many messages' worth of weight `assumed` has.")
    ] = 0.1
    assumed: Annotated[
        float, Meta(gt=0, lt=1, description="Robinson's x: the spam probability of a token that was never seen.")
    ] = 0.5
    min_deviation: Annotated[
        float, Meta(ge=0, lt=0.5, description="A token is left out if its probability is closer than this to 0.5.")
    ] = 0.4
    max_clues: Annotated[
        Count | None, Meta(description="Use only this many tokens, the most extreme. Unset: all of them.")
    ] = None
    smooth_below_share: Annotated[
        Share | None,
        Meta(
            description="Apply f(w) only to tokens in under this share of the lessons, such as 0.1. "
            "Commoner ones keep their plain probability. Unset: apply it to all.",
        ),
    ] = None


class Scoring(Section, frozen=True):
    """How a message's score is worked out, and where it is cut into verdicts."""

    scorer: Annotated[str, Meta(description=f"One of {', '.join(SCORER_NAMES)}.")] = "combined"
    observe: Annotated[
        bool, Meta(description="Only add X-Nbfilterd: remove no other filter's flag, and move nothing.")
    ] = False
    ham_cutoff: Annotated[
        Probability | None,
        Meta(description="A score at or below this is ham. Unset: the scorer's own, which may follow your results."),
    ] = None
    spam_cutoff: Annotated[
        Probability | None, Meta(description="A score at or above this is spam. Unset: the scorer's own default.")
    ] = None
    min_lessons: Annotated[
        Count, Meta(description="With fewer lessons than this of either kind, a model is untrained.")
    ] = 10
    min_token_lessons: Annotated[
        Count, Meta(description="Ignore tokens that are in fewer lessons than this. The SVM still reads them.")
    ] = 1
    max_token_share: Annotated[
        Share,
        Meta(description="Ignore tokens in more than this share of the lessons. The SVM still reads them."),
    ] = 1.0
    robinson: Robinson = Robinson()

    def __post_init__(self) -> None:
        if self.scorer not in SCORER_NAMES:
            raise ValueError(f"scorer {self.scorer!r} is not one of {', '.join(SCORER_NAMES)}")
        if self.cutoffs.ham > self.cutoffs.spam:
            raise ValueError("ham_cutoff is above spam_cutoff")

    @property
    def cutoffs(self) -> Cutoffs:
        """The ones in force. A default gives way to a configured cutoff that crosses it."""
        default = DEFAULT_CUTOFFS[self.scorer]
        spam = max(default.spam, self.ham_cutoff or 0) if self.spam_cutoff is None else self.spam_cutoff
        return Cutoffs(min(default.ham, spam) if self.ham_cutoff is None else self.ham_cutoff, spam)
