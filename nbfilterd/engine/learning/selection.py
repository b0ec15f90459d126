"""Which of the mail that merely lies in folders is worth a lesson. Corrections always are."""

from nbfilterd.common.domain import Label, Origin
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.learning.routing import opinion
from nbfilterd.engine.learning.session import Session

DOUBT = 0.3
"""In log odds. Somebody who never files spam keeps some of it, so their mail is taken for ham only below this."""

KNOWN_WELL = 2.5
"""Mail that already scores this far on its own side teaches little."""

MOST_SURPLUS, ENOUGH = 200, 5000
"""So it is learned only while its kind has at most so many more lessons than the other, and so many in all."""


def is_worth_learning(session: Session, message: Prepared, label: Label, is_vouched_for: bool) -> bool:
    """`is_vouched_for`: the user flagged or answered it, or is known to file their spam."""
    config, layers = session.config, session.models.layers
    is_shared = config.users.may_share(session.user, Origin.INFERRED)
    if is_shared and not session.standing.has_room(label):
        return False
    if is_shared and label is Label.HAM and session.is_taught_by_another(message.identity, label):
        return False
    judgement = opinion(message.fitted(session.models.tokenizer).tokens, layers, config)
    if judgement.is_judged and label is Label.HAM and judgement.rank > DOUBT and not is_vouched_for:
        return False
    if judgement.is_judged and judgement.rank * label.sign < KNOWN_WELL:
        return True
    this, other = (layers.spam, layers.ham) if label is Label.SPAM else (layers.ham, layers.spam)
    return this < max(config.folders.first_lessons, min(other + MOST_SURPLUS, ENOUGH))
