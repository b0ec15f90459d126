"""Allow and block rules: how people write them, and which one holds for an address."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.mail.addresses import MAX_ADDRESS, addresses, plain_address, plain_domain
from nbfilterd.senders.freemail import is_free_mail

_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_LOCAL_PART = re.compile(r'[^\s<>(),;:@"\\\[\]*?\x00-\x1f\x7f\ud800-\udfff]+')
_WHOLE_DOMAIN = re.compile(r"(?:\*?@)?(?:\*?\.)?")
_SPAMASSASSIN = re.compile(r"(?:def_)?(welcome|white|block|black)list_(from|auth|from_(?:rcvd|dkim|spf))", re.I)
_ACTION = re.compile(r"(allow|block|deny|reject|(?:welcome|white|black)(?=list))(?:ed|list)?:?", re.I)
_WORD = re.compile(r'[^\s,;|"]+')
_SETTING = re.compile(r"[a-z][a-z0-9_]*", re.I)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_ONE_MAILBOX = re.compile(r'(?:"[^"]*"|[^<>@"])*<[^<>]*>[\s,;]*')


class Action(StrEnum):
    ALLOW = "allow"
    BLOCK = "block"


_ACTIONS = dict.fromkeys(("allow", "welcome", "white"), Action.ALLOW) | dict.fromkeys(
    ("block", "black", "deny", "reject"), Action.BLOCK
)


def parse_sender(text: str) -> str:
    """An address or @domain in its plain form. Also takes `Name <address>`, a bare domain and `*@domain`."""
    given = text.strip().strip(",;").removeprefix("mailto:")
    if "<" in given and len(found := addresses(given)) == 1:
        given = found[0]
    given = given.strip("\"'")
    start = _WHOLE_DOMAIN.match(given)
    local, _, domain = given[start.end() if start else 0 :].rpartition("@")
    domain = plain_domain(domain)
    is_named = _LOCAL_PART.fullmatch(local) if local else "." in domain or "@" in given
    if not (is_named and _DOMAIN.fullmatch(domain)) or len(given) > MAX_ADDRESS:
        hint = ": the only wildcard is *@domain" if "*" in given or "?" in given else ""
        raise NbfilterdError(f"{text.strip()[:80]!r} is neither an address nor @domain{hint}")
    return plain_address(f"{local}@{domain}") if local else f"@{domain}"


def is_listable(address: str) -> bool:
    """Whether a rule made from this address would name it alone. Typed, `*@gmail.com` means the whole domain."""
    try:
        return parse_sender(address) == address
    except NbfilterdError:
        return False


def warning(sender: str, action: Action) -> str | None:
    if action is not Action.ALLOW or not sender.startswith("@"):
        return None
    if is_free_mail(sender[1:]):
        return f"{sender[1:]} is a free-mail domain: anybody can get an address there, and their spam is now allowed"
    return None if "." in sender else f"{sender} allows every domain that ends in .{sender[1:]}"


def senders_matching(address: str) -> list[str]:
    """What a rule for this address may name, the most exact first."""
    if not address:
        return []
    local, _, domain = address.rpartition("@")
    senders = [address, f"{name}@{domain}"] if (name := local.partition("+")[0]) and name != local else [address]
    while domain:
        senders.append(f"@{domain}")
        domain = domain.partition(".")[2]
    return senders


def action_for(user: str, rules: Sequence[Mapping[str, Action]]) -> Action | None:
    """`rules` are by user, in the order of `senders_matching`. A user's rule beats the site's."""
    return next((actions[owner] for owner in (user, SHARED) for actions in rules if owner in actions), None)


class Line(NamedTuple):
    number: int
    sender: str = ""
    action: Action | None = None
    fault: str = ""  # why it gives no rule


def read_list(text: str, default: Action) -> Iterator[Line]:
    """Lines of senders, each perhaps with `allow` or `block`, and SpamAssassin's. Its other settings are passed by."""
    lines = [_COMMENT.sub("", line).strip() for line in text.split("\n")]
    is_spamassassins = any(_SPAMASSASSIN.fullmatch(word) for line in lines for word in line.split()[:1])
    for number, line in enumerate(lines, 1):
        words = [line] if _ONE_MAILBOX.fullmatch(line) else _WORD.findall(line)
        action, first = default, "".join(words[:1])
        if found := _SPAMASSASSIN.fullmatch(first):
            action = _ACTIONS[found[1].lower()]
            words = words[1:2] if found[2].lower() in ("from_rcvd", "from_dkim") else words[1:]  # a host follows
        elif named := list(filter(None, map(_ACTION.fullmatch, [*line.split()[:1], *words]))):
            action, words = _ACTIONS[named[0][1].lower()], [word for word in words if not _ACTION.fullmatch(word)]
        elif is_spamassassins and _SETTING.fullmatch(first):
            if "list_" in first.lower():
                yield Line(number, fault=f"{first} has no counterpart here")
            continue
        for word in words:
            try:
                yield Line(number, parse_sender(word), action)
            except NbfilterdError as fault:
                yield Line(number, fault=str(fault))
