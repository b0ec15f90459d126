"""The tables of the doors in a mail server's delivery path."""

from functools import cached_property
from typing import Annotated, NamedTuple

from msgspec import Meta

from nbfilterd.config.address import Address, parse_address
from nbfilterd.config.listener import Listen, Listener
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.config.site import state_folder

IdleSeconds = Annotated[float, Meta(gt=0, description="A client that is silent for this long is disconnected.")]
MessageMegabytes = Annotated[
    int, Meta(ge=1, description="A larger message is answered with a temporary failure, and stays with the client.")
]


class Door(Listener, frozen=True, kw_only=True):
    max_connections: Annotated[int, Meta(ge=1, description="Further clients are turned away for the moment.")] = 1000
    idle_seconds: IdleSeconds = 600.0


class Milter(Door, frozen=True, kw_only=True):
    """Stamp mail inside Postfix or Sendmail."""

    listen: Listen = "127.0.0.1:7623"
    idle_seconds: IdleSeconds = 7200.0  # the mail server says nothing while a slow sender uploads
    reject_above: Annotated[
        float | None, Meta(description="Refuse spam whose score is above this, from 0 to 1. Unset: refuse nothing.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reject_above is not None and not 0 <= self.reject_above < 1:
            raise ValueError("reject_above must be at least 0 and below 1, such as 0.99")


class NextHop(NamedTuple):
    is_lmtp: bool
    address: Address


class Waits(NamedTuple):
    """Seconds that the next hop may take."""

    step: float
    outcome: float  # after a message's final dot


DEFAULT_WAITS = Waits(step=120.0, outcome=600.0)  # the second is from RFC 5321, 4.5.3.2.6


class Relay(Door, frozen=True, kw_only=True):
    """Receive mail, stamp it, and deliver it."""

    deliver: Annotated[
        str,
        Meta(
            description='"lmtp:HOST:PORT", "lmtp:unix:PATH", "smtp:HOST:PORT" or "maildir:PATH". A Maildir\'s path can '
            "hold {local} and {domain}; without them, one Maildir takes the mail of every recipient."
        ),
    ]
    max_message_mb: MessageMegabytes = 150
    next_hop_seconds: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Meta(
            description="Mail is deferred when the next hop takes longer than this over one step. Unset: 120, but 600 "
            "for its answer to a whole message, as giving up then may deliver the message twice."
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(network.prefixlen == 0 for network in self.networks):
            raise ValueError("allow: admitting every address would make an open relay; list your mail servers")
        if isinstance(self.destination, NextHop) and self.destination.address == self.address:
            raise ValueError("deliver names this door's own address, so mail would go round in a loop")

    @property
    def waits(self) -> Waits:
        return Waits(self.next_hop_seconds, self.next_hop_seconds) if self.next_hop_seconds else DEFAULT_WAITS

    @cached_property
    def destination(self) -> NextHop | MaildirPath:
        kind, _, place = self.deliver.partition(":")
        if kind == "maildir":
            return MaildirPath("deliver", place)
        if kind in ("lmtp", "smtp"):
            return NextHop(kind == "lmtp", parse_address("deliver", place))
        raise ValueError(f'deliver: {self.deliver!r} does not start with "lmtp:", "smtp:" or "maildir:"')


class Lmtp(Relay, frozen=True, kw_only=True):
    """Receive mail by LMTP, stamp each recipient's copy with their own verdict, and deliver it."""

    listen: Listen = "127.0.0.1:7624"


class Smtp(Relay, frozen=True, kw_only=True):
    """Receive mail by SMTP from your own mail server, stamp it, and deliver it."""

    listen: Listen = "127.0.0.1:7625"


class Spamd(Door, frozen=True, kw_only=True):
    """Answer spamc, Exim and other SpamAssassin clients."""

    listen: Listen = "127.0.0.1:7626"
    max_message_mb: MessageMegabytes = 150
    allow_tell: Annotated[
        bool | None,
        Meta(description="Whether clients may teach any user's model (`spamc -L`). Unset: only on a Unix socket."),
    ] = None


def default_lmtp() -> Lmtp:
    """What the daemon serves when the config names no part: every recipient's mail goes into one Maildir."""
    return Lmtp(deliver=f"maildir:{state_folder().absolute() / 'Maildir'}")
