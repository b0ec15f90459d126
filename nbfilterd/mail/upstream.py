"""The verdict and the symbols of a filter that saw the message before we did. Never raises.

That filter removes forged copies of its fields. In case one is left, a field that says spam beats any other.
"""

import re
from typing import NamedTuple

from nbfilterd.common.domain import Verdict
from nbfilterd.mail.provenance import Provenance, read_provenance
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_values, split, unwrap

MAX_SYMBOLS = 60

_SAYS_SPAM = {
    "x-spamd-result": re.compile(r"[\w-]+: true\b", re.I),
    "x-rspamd-action": re.compile(r"add.header|rewrite.subject|reject|quarantine|discard", re.I),
    **dict.fromkeys(("x-spam", "x-spam-status", "x-spam-flag"), re.compile(r"yes\b", re.I)),
}
FIELDS = {"rspamd": tuple(_SAYS_SPAM), "spamassassin": ("x-spam-status", "x-spam-flag")}

_BOGOSITY = {
    b"spam": Verdict.SPAM,
    b"yes": Verdict.SPAM,
    b"unsure": Verdict.UNSURE,
    b"ham": Verdict.HAM,
    b"no": Verdict.HAM,
}
_RSPAMD_SYMBOL = re.compile(r"; ?([A-Z][A-Z0-9_]{1,59})\(")
_TESTS = re.compile(r"\btests=\[?((?:[\w=.-]*+, ?)*+[\w=.-]*+)")


class Opinion(NamedTuple):
    is_spam: bool
    symbols: list[str]
    is_lasting: bool  # False if only X-Spam-Flag says so: our stamp replaces that, so no lesson could hold it


def opinion(provenance: Provenance, upstream: str | None) -> Opinion | None:
    """None unless the config names a filter, and it has marked the message."""
    fields = [(name, value) for name, value in provenance.verdicts if name in FIELDS.get(upstream or "", ())]
    if not fields:
        return None
    accusing = [(name, value) for name, value in fields if _SAYS_SPAM[name].match(value)]
    names = [name for name, _ in fields]
    heeded = [field for field in fields if not accusing or field in accusing or names.count(field[0]) == 1]
    symbols = next(filter(None, (_symbols(*field) for field in heeded)), [])
    return Opinion(bool(accusing), symbols[:MAX_SYMBOLS], any(name != "x-spam-flag" for name, _ in accusing or fields))


def other_verdict(raw: bytes) -> Verdict | None:
    """The worst that rspamd, SpamAssassin or bogofilter has written into the message. For comparing only."""
    header = split(unwrap(raw[:MAX_HEADER_BYTES]))[0]
    said = {_BOGOSITY.get(value.partition(b",")[0].lower()) for value in header_values(header, "X-Bogosity")}
    for name, value in read_provenance(header).verdicts:
        said.add(Verdict.SPAM if _SAYS_SPAM[name].match(value) else Verdict.HAM)
    return next((verdict for verdict in (Verdict.SPAM, Verdict.UNSURE, Verdict.HAM) if verdict in said), None)


def filter_seen(provenance: Provenance) -> str | None:
    """Which filter seems to have marked the message."""
    names = {name for name, _ in provenance.verdicts}
    return "rspamd" if names - set(FIELDS["spamassassin"]) else "spamassassin" if "x-spam-status" in names else None


def _symbols(name: str, value: str) -> list[str]:
    if name == "x-spamd-result":
        return _RSPAMD_SYMBOL.findall(value)
    tests = _TESTS.search(value) if name == "x-spam-status" else None
    return [found for test in (tests[1] if tests else "").split(",") if (found := test.partition("=")[0].strip()[:60])]
