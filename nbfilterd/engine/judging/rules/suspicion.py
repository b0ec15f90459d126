"""Whether a message may have the good name of the address in its From."""

from nbfilterd.engine.judging.facts import Facts
from nbfilterd.senders.sender import Proof


def may_be_forged(facts: Facts) -> bool:
    return facts.sender.proof is Proof.FAILED
