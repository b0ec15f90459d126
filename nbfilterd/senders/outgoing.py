"""What a user's own message tells: its Message-ID, and whom they chose to write to."""

import re
from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Envelope
from nbfilterd.config.users import Users
from nbfilterd.mail.addresses import addresses, plain_address
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_values, split, unwrap
from nbfilterd.mail.replies import message_ids

MAX_RECIPIENTS = 100
"""A message to more is a circular, perhaps from a stolen account, and makes no correspondents."""

_AUTOMATIC = {
    "Auto-Submitted": rb"(?!no\b)",
    "Precedence": rb"bulk|junk|list|auto.reply",
    "X-Autoreply": rb"",
    "X-Autorespond": rb"",
    "Content-Type": rb"multipart/report",  # a bounce, or a read receipt
    "Return-Path": rb"<\s*>",
    "From": rb"(?s:.*)\bmailer-daemon@",
}

FIELDS = ("Message-ID", "To", "Cc", "Bcc", *_AUTOMATIC)
"""All that is read of a message."""


class Outgoing(NamedTuple):
    message_ids: tuple[str, ...] = ()
    recipients: tuple[str, ...] = ()


def outgoing(raw: bytes, envelope: Envelope | None = None) -> Outgoing:
    """Empty for an automatic reply or a bounce: those go to spammers too."""
    header = split(unwrap(raw[:MAX_HEADER_BYTES]))[0]

    def texts(*names: str) -> list[str]:
        return [value.decode(errors="replace") for value in header_values(header, *names)]

    marks = (re.match(mark, value, re.I) for name, mark in _AUTOMATIC.items() for value in header_values(header, name))
    if any(marks) or (envelope and envelope.sender == ""):
        return Outgoing()
    named = [address for value in texts("To", "Cc", "Bcc") for address in addresses(value)]
    recipients = {plain_address(each.strip("<>")) for each in envelope.recipients} if envelope else set(named)
    # Much spam poses as its own recipient, so a note to oneself must not vouch for that address.
    recipients -= {"", *(address for value in texts("From") for address in addresses(value))}
    ids = [found for value in texts("Message-ID")[:1] for found in message_ids(value)]
    return Outgoing(tuple(ids[:1]), tuple(sorted(recipients)) if len(recipients) <= MAX_RECIPIENTS else ())


def writers(login: str, envelope: Envelope, users: Users) -> set[str]:
    """The users whose mail this is. MAIL FROM is a claim, and counts only as the login's full form."""
    sender = envelope.sender or ""
    is_full_form = sender.lower().rpartition("@")[0] == login.lower()
    return {users.name(name) for name in (login, sender if is_full_form else "")} - {SHARED}
