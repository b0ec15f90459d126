"""The values of a mail transaction, and what a place that takes mail must offer."""

import re
import socket
from typing import NamedTuple, Protocol, Self
from urllib.parse import unquote

from nbfilterd.common.domain import Verdict

HOSTNAME = re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname())
MAX_REPLY_LENGTH = 400

_PATH_AND_OPTIONS = re.compile(r'\s*(?:<((?:"(?:\\.|[^"\\])*+"|[^">])*+)>|([^\s<>]+))((?: +\S+)*+)')
_has_control_code = re.compile(r"[\x00-\x1f\x7f]").search
_NOT_PRINTABLE = re.compile(r"[^ -~]")


class Reply(NamedTuple):
    code: int
    text: str
    folder: str = ""  # that the message was written to, where we know

    @property
    def is_success(self) -> bool:
        return self.code // 100 == 2

    def __str__(self) -> str:
        """One line of plain ASCII, whatever a client or the next hop put into the text."""
        return f"{self.code} {_NOT_PRINTABLE.sub('?', self.text[:MAX_REPLY_LENGTH])}"


OK = Reply(250, "2.0.0 OK")


class Party(NamedTuple):
    """A sender or a recipient. The null sender's address is empty."""

    address: str
    options: tuple[str, ...] = ()  # such as BODY=8BITMIME or NOTIFY=NEVER

    @classmethod
    def parse(cls, keyword: str, argument: str | None) -> Self | None:
        """Read what follows MAIL or RCPT. The address is kept as it is spelled: judging it is the next hop's job."""
        if not argument or not argument.upper().startswith(keyword) or _has_control_code(argument):
            return None
        found = _PATH_AND_OPTIONS.fullmatch(argument, len(keyword))
        return cls(found[1] or found[2] or "", tuple(found[3].split())) if found else None


def forwarded_client(argument: str) -> dict[str, str]:
    """The ADDR and HELO of Postfix's XFORWARD command, where it has them."""
    values = {name.upper(): value for name, _, value in (word.partition("=") for word in argument.split())}
    decoded = {name: unquote(values[name].replace("+", "%")) for name in ("ADDR", "HELO") if name in values}
    return {name: "" if value.upper() == "[UNAVAILABLE]" else value for name, value in decoded.items()}


class Delivery(Protocol):
    """One sender's message on its way. Trouble is a 4xx reply, never an exception."""

    async def add(self, recipients: list[Party]) -> list[Reply]:
        """Whether each can be served."""

    async def send(self, raw: bytes, filed_as: Verdict | None, recipients: list[Party]) -> list[Reply]:
        """Deliver one copy to some of the added recipients, and answer for each. Unfiled mail is for the inbox."""

    def end(self) -> None:
        """No more copies follow."""


class Destination(Protocol):
    def begin(self, sender: Party) -> Delivery: ...

    def close(self) -> None: ...
