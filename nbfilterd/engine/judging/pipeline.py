"""The one way from mail to verdicts: read each message once, see who sent it, score it for each user, decide.

Every door and command comes through here. Each step takes a list, as an array call costs more than its work on one
message. No message's result depends on its neighbours.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nbfilterd.common.domain import SHARED, Envelope, Judgement
from nbfilterd.config.scoring import Scoring
from nbfilterd.config.senders import Senders
from nbfilterd.engine.judging.facts import Facts, Profile, ReadMessage
from nbfilterd.engine.judging.filing import as_chosen
from nbfilterd.engine.judging.rules import decide
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.reader import read_excerpts
from nbfilterd.model.model import Layers
from nbfilterd.scoring.personal import counted_layers
from nbfilterd.scoring.readings import Scored, score_each
from nbfilterd.senders.reputation import History, wanted_keys
from nbfilterd.senders.sender import identify
from nbfilterd.store.reputation import REPUTATION
from nbfilterd.tokens.readings import Extent
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import Tokens
lazy from nbfilterd.senders.verification import verify_all


class Mail(Struct, frozen=True):
    content: bytes | Excerpt  # an excerpt, where only that was kept
    users: tuple[str, ...] = (SHARED,)
    envelope: Envelope = Envelope()


class Judged(NamedTuple):
    judgement: Judgement
    facts: Facts


def verified(mails: Sequence[Mail], settings: Senders) -> Sequence[Mail]:
    """For callers that may block: with `verify`, this waits for the DNS. The daemon awaits `verify` instead."""
    if not settings.verify:
        return mails
    found = iter(verify_all([mail.content for mail in mails if not isinstance(mail.content, Excerpt)], settings))
    return [
        mail
        if isinstance(mail.content, Excerpt)
        else replace(mail, envelope=mail.envelope._replace(verified=next(found)))
        for mail in mails
    ]


def read(mails: Sequence[Mail], tokenizer: Tokenizer) -> list[ReadMessage]:
    fresh = iter(read_excerpts([mail.content for mail in mails if not isinstance(mail.content, Excerpt)]))
    excerpts = [mail.content if isinstance(mail.content, Excerpt) else next(fresh) for mail in mails]
    excerpts = [excerpt.verified_as(mail.envelope.verified) for mail, excerpt in zip(mails, excerpts, strict=True)]
    found = zip(mails, excerpts, tokenizer.tokenize_readings(excerpts), strict=True)
    return [ReadMessage(excerpt, readings, mail.users, mail.envelope) for mail, excerpt, readings in found]


def judge(
    messages: Sequence[ReadMessage], profiles: Mapping[str, Profile], settings: Scoring
) -> list[dict[str, Judged]]:
    """For each message, by user. Users who have no model of their own share one score."""
    counted = {user: counted_layers(profile.layers, settings.min_lessons) for user, profile in profiles.items()}
    scored = _scored(messages, counted, settings)
    results = []
    for place, message in enumerate(messages):
        site = profiles[message.users[0]]  # who sent it is the same for all users
        sender = identify(message.excerpt, site.config)
        history = History(sender, site.lookups.find(REPUTATION, wanted_keys(sender)))
        by_user = {}
        for user in message.users:
            reading = scored[counted[user]][place]
            facts = Facts(message, sender, history, profiles[user], reading.case, reading.score, reading.extent)
            by_user[user] = Judged(as_chosen(decide(facts), facts), facts)
        results.append(by_user)
    return results


def _scored(
    messages: Sequence[ReadMessage], counted: Mapping[str, Layers], settings: Scoring
) -> dict[Layers, dict[int, Scored]]:
    """By each message's place."""
    wanted: dict[Layers, dict[int, Sequence[tuple[Extent, Tokens]]]] = {}
    for place, message in enumerate(messages):
        for user in message.users:
            wanted.setdefault(counted[user], {})[place] = message.readings
    return {
        layers: dict(zip(some, score_each(list(some.values()), layers, settings), strict=True))
        for layers, some in wanted.items()
    }


def judge_tokens(tokens: Tokens, layers: Layers, settings: Scoring) -> Judgement:
    """What these models say of a message's content, whoever sent it."""
    return judge([ReadMessage.of_tokens(tokens)], {SHARED: Profile(layers)}, settings)[0][SHARED].judgement
