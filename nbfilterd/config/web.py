"""The [web] table."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from nbfilterd.config.address import HostPort
from nbfilterd.config.doors import Door, IdleSeconds
from nbfilterd.config.listener import Listen
from nbfilterd.config.mailboxes import ImapServer


class SignInServer(ImapServer, frozen=True, kw_only=True):
    """The site's own IMAP server. Whoever can log in there can sign in to the review page, as that user."""


class Web(Door, frozen=True, kw_only=True):
    """Serve /metrics and /healthz, and if asked the review page and its JSON API."""

    listen: Listen = "127.0.0.1:7627"
    idle_seconds: IdleSeconds = 75.0
    review: Annotated[
        bool, Meta(description="Also serve the review page, and keep the records that it needs. Off erases them.")
    ] = False
    public_url: Annotated[
        str | None, Meta(description='Where browsers reach your TLS proxy, such as "https://mail.example.org/filter".')
    ] = None
    imap: Annotated[
        SignInServer | None,
        Meta(description="Where passwords are checked. Unset: at the server of [imap_master], or of a user's account."),
    ] = None
    keep_days: Annotated[
        int, Meta(ge=1, description="How long a message stays on the review page, unless it still waits in Unsure.")
    ] = 14
    max_records: Annotated[
        int, Meta(ge=1, description="The most messages on the review page, of all users together. The oldest go.")
    ] = 50_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.public_url is not None:
            url = urlsplit(self.public_url)
            is_private = url.scheme == "http" and HostPort(url.hostname or "", 0).is_loopback
            if not (url.hostname and (url.scheme == "https" or is_private)) or url.query or url.fragment:
                raise ValueError('public_url must be an https:// address such as "https://mail.example.org/filter"')
        elif self.review and not self.is_on_loopback:
            raise ValueError(f"review on {self.listen} needs public_url, the https:// address of your TLS proxy")

    @property
    def is_on_loopback(self) -> bool:
        return not isinstance(self.address, Path) and self.address.is_loopback

    @property
    def url(self) -> str:
        """Where a browser finds the review page. It ends in a slash."""
        return (self.public_url or f"http://{self.address}").rstrip("/") + "/"
