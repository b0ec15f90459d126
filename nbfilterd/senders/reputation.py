"""What was done with a sender's earlier mail, as the lessons tell it. Pure.

A lesson counts under a few keys: its address, its domain and its list. An address or a domain has a key for each proof,
so that a forgery neither borrows nor spoils the real sender's name; and one for its newsletters, so that junking those
hides no receipt.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple

from nbfilterd.common.domain import SHARED, Label
from nbfilterd.senders.freemail import is_free_mail
from nbfilterd.senders.records import LEAST_REPORTERS, SenderRecord, SenderRecords
from nbfilterd.senders.sender import Proof, Sender

_LEARNED_LIST = 10  # ham lessons; from then on the score holds its good name, and a step more would let its spam in
_LEAST_SPAM = 2  # one message in a spam folder may be another filter's mistake
_PROOFS = {proof: 2 * place for place, proof in enumerate(Proof)}  # the last three bits of a key, with the next
_KINDS = (False, True)  # is a newsletter


_NO_RECORD = SenderRecord()


class Leaning(NamedTuple):
    label: Label
    is_firm: bool = False  # whatever the content says; else it moves mail by a step at most


def lesson_keys(sender: Sender) -> tuple[int, ...]:
    variant = _PROOFS[sender.proof] + sender.is_newsletter
    keys = [_key("address", sender.address) + variant, _key("domain", sender.domain) + variant] * bool(sender.address)
    return (*keys, _list_key(sender)) if sender.list_id else tuple(keys)


def wanted_keys(sender: Sender) -> list[int]:
    """All that `History` may look at."""
    keys: list[int] = []
    for base in (_key("address", sender.address), _key("domain", sender.domain)) if sender.address else ():
        keys += range(base, base + len(_PROOFS) * len(_KINDS))
    return [*keys, _list_key(sender)] if sender.list_id else keys


@lru_cache(maxsize=1024)  # a message asks for each more than once
def _key(kind: str, name: str) -> int:
    return int.from_bytes(blake2b(f"{kind} {name}".encode(), digest_size=8).digest(), signed=True) & ~7


def _list_key(sender: Sender) -> int:
    """With a newsletter's domain: should it be a discussion after all, one poster cannot speak for the others."""
    return _key("list", f"{sender.list_id} {sender.list_owner} {sender.domain if sender.is_newsletter else ''}")


class _Name(NamedTuple):
    """An address, a list or a domain, with the records that speak for this message and those against it."""

    kind: Literal["address", "newsletter", "discussion", "domain"]
    good: list[SenderRecords]
    bad: list[SenderRecords]

    def record_of(self, user: str) -> SenderRecord:
        good, bad = ([each[user] for each in group if user in each] for group in (self.good, self.bad))
        if not (good or bad):
            return _NO_RECORD
        return SenderRecord(
            spam=sum(record.spam for record in bad),
            ham=sum(record.ham for record in good),
            junked_at=max((record.junked_at for record in bad), default=0.0),
            rescued_at=max((record.rescued_at for record in good), default=0.0),
        )

    def is_liked(self, user: str) -> bool:
        return _has_ham(self.good, user)

    def reporters(self) -> set[str]:
        """Enough of them to tell whether there are LEAST_REPORTERS."""
        return {user for each in self.bad for user in each.site.reporters}


class History:
    """Of one message's sender."""

    def __init__(self, sender: Sender, records: Mapping[int, Mapping[str, SenderRecord]]) -> None:
        """`records` are by key, and by user."""
        self._sender, self._records = sender, {key: SenderRecords.of(by_user) for key, by_user in records.items()}
        self._leanings_by_voice: dict[str | None, Leaning | None] = {}
        self._address, self._domain = (
            (_key("address", sender.address), _key("domain", sender.domain)) if records else (0, 0)
        )
        self.is_known = bool(records)
        self.has_corrections = any(each.site.has_corrections for each in self._records.values())

    def may_be_forged(self, user: str) -> bool:
        """Whether the proof failed, or is missing where this sender's good mail has always had one."""
        if self._sender.proof is not Proof.UNKNOWN or not self._records:
            return self._sender.proof is Proof.FAILED
        for base in (self._address, self._domain):
            proven, unproven = (_has_ham(self._under(base, [proof]), user) for proof in (Proof.PROVEN, Proof.UNKNOWN))
            if proven or unproven:
                return not unproven
        return False

    def is_rescued(self, user: str) -> bool:
        """Whether the latest correction of this very address's mail, with such proof as this has, was to ham."""
        if not self._records:
            return False
        address = next(self._names(user))
        records = (address.record_of(voice) for voice in (user, SHARED))
        return next((it.rescued_at > it.junked_at for it in records if it.rescued_at or it.junked_at), False)

    def is_welcome(self, user: str) -> bool:
        """Whether the user has rescued this sender's mail, or kept more than one of their messages and junked none."""
        if not self._records or user == SHARED:
            return False
        records = [name.record_of(user) for name in self._names(user) if name.kind != "discussion"]
        return any(it.rescued_at > it.junked_at or (it.ham > 1 and not it.spam) for it in records)

    def leaning(self, user: str) -> Leaning | None:
        """By the most exact name of which anything is known."""
        if not self._records:
            return None
        # It is the same for all users who have no record.
        voice = user if user == SHARED or any(user in each for each in self._records.values()) else None
        if voice not in self._leanings_by_voice:
            self._leanings_by_voice[voice] = self._leaning(user)
        return self._leanings_by_voice[voice]

    def _leaning(self, user: str) -> Leaning | None:
        name, found = next(self._leanings(user), (None, None))
        if name is None or found is None:
            return None
        if name.kind == "discussion":  # anybody can post to it, and a spam there says nothing of the next post
            is_new = sum(each.site.ham for each in name.good) < _LEARNED_LIST
            return Leaning(Label.HAM) if found.label is Label.HAM and is_new and not name.reporters() else None
        return Leaning(Label.HAM) if found.label is Label.HAM and self._sender.proof is Proof.FAILED else found

    def _leanings(self, user: str) -> Iterator[tuple[_Name, Leaning | None]]:
        """The user's own word comes first, then the administrator's corrections, then all the others together."""
        names = [name for name in self._names(user) if name.good or name.bad]
        for voice in dict.fromkeys((user, SHARED)):
            for name in names:
                record = name.record_of(voice)
                if record.junked_at or record.rescued_at:
                    yield name, self._by_corrections(name, record, user)
                elif voice != SHARED and (record.spam or record.ham):
                    yield name, self._by_counts(name, record, user)
        yield from ((name, self._by_site(name)) for name in names if name.is_liked(SHARED) or name.reporters())

    def _by_corrections(self, name: _Name, record: SenderRecord, user: str) -> Leaning | None:
        is_newsletter, is_one_voice = self._sender.is_newsletter, name.kind in ("address", "newsletter")
        label = Label.HAM if record.rescued_at > record.junked_at else Label.SPAM
        if is_one_voice and is_newsletter:  # the latest correction holds
            return Leaning(label, is_firm=True)
        if record.junked_at and record.rescued_at:
            return Leaning(label) if is_one_voice and min(record.spam, record.ham) == 1 else None
        if label is Label.HAM:
            return Leaning(label, is_one_voice or not record.spam)
        if is_one_voice:
            return Leaning(label, not name.is_liked(user))
        return None if name.is_liked(user) else Leaning(label, is_newsletter)

    def _by_counts(self, name: _Name, record: SenderRecord, user: str) -> Leaning | None:
        if not record.spam:
            return Leaning(Label.HAM)
        return Leaning(Label.SPAM) if record.spam >= _LEAST_SPAM and not name.is_liked(user) else None

    def _by_site(self, name: _Name) -> Leaning | None:
        reporters = name.reporters()
        if not reporters:
            return Leaning(Label.HAM)
        if name.is_liked(SHARED):
            return None
        if len({user for each in name.bad for user in each.site.junkers}) >= LEAST_REPORTERS:
            return Leaning(Label.SPAM, name.kind == "address" or self._sender.is_newsletter)
        administrators = max(each.get(SHARED, _NO_RECORD).heard_spam for each in name.bad)
        return Leaning(Label.SPAM) if len(reporters) >= LEAST_REPORTERS or administrators >= _LEAST_SPAM else None

    def _names(self, user: str) -> Iterator[_Name]:
        """The most exact first."""
        sender, kind = self._sender, [self._sender.is_newsletter]
        good = [sender.proof] if self.may_be_forged(user) else [Proof.PROVEN, Proof.UNKNOWN]
        bad = [Proof.PROVEN] if sender.proof is Proof.PROVEN else {Proof.PROVEN, Proof.UNKNOWN, sender.proof}
        yield _Name("address", self._under(self._address, good), self._under(self._address, list(bad), kind))
        if sender.list_id and (found := self._records.get(_list_key(sender))):
            is_real = sender.list_owner or not self.may_be_forged(user)
            yield _Name("newsletter" if sender.is_newsletter else "discussion", [found] if is_real else [], [found])
        if sender.proof is Proof.PROVEN and not is_free_mail(sender.domain):
            proven = [Proof.PROVEN]
            yield _Name("domain", self._under(self._domain, proven), self._under(self._domain, proven, kind))

    def _under(self, base: int, proofs: list[Proof], kinds: Sequence[bool] = _KINDS) -> list[SenderRecords]:
        keys = (base + _PROOFS[proof] + kind for proof in proofs for kind in kinds)
        return [self._records[key] for key in keys if key in self._records]


def _has_ham(records: list[SenderRecords], user: str) -> bool:
    """Whether the user, or anybody whom the site hears, has taught ham."""
    return any(each.site.has_heard_ham or each.get(user, _NO_RECORD).ham for each in records)
