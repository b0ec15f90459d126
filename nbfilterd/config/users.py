"""The [users] table, and the one function that turns an address or a login into a user's name."""

from functools import cached_property
from typing import Annotated

from msgspec import Meta

from nbfilterd.common.domain import SHARED, Origin
from nbfilterd.config.section import Section


class Users(Section, frozen=True, dict=True):
    """Who is who. Letter case and a +suffix never make another user."""

    default_domain: Annotated[
        str | None, Meta(description='With "example.org", "ada" and "Ada+news@example.org" are one user.')
    ] = None
    aliases: Annotated[
        dict[str, str], Meta(description='Addresses that belong to another user: { "sales@example.org" = "ada" }.')
    ] = {}  # noqa: RUF012 - msgspec copies an empty default
    share: Annotated[
        bool, Meta(description="Everybody's mail teaches the shared model. Turn it off where the users are strangers.")
    ] = True
    trusted: Annotated[
        tuple[str, ...],
        Meta(description="Users whose corrections teach the shared model in full, whatever `share` is."),
    ] = ()
    opted_out: Annotated[
        tuple[str, ...], Meta(description="Users whose mail is neither judged, sorted nor learned from.")
    ] = ()

    def __post_init__(self) -> None:
        aliases = {self._plain(address): self._plain(user) for address, user in self.aliases.items()}
        self.aliases.clear()
        self.aliases.update(aliases)

    def name(self, address: str) -> str:
        """The user whose model serves this address or login. An empty one names the shared model."""
        plain = self._plain(address)
        return self.aliases.get(plain, plain)

    def is_trusted(self, user: str) -> bool:
        return user in self._trusted

    def may_share(self, user: str, origin: Origin) -> bool:
        """Whether such a lesson of this user may teach the shared model."""
        return not self.is_opted_out(user) and (self.share or (origin is Origin.CORRECTION and self.is_trusted(user)))

    def is_opted_out(self, user: str) -> bool:
        return user in self._opted_out

    @cached_property
    def _trusted(self) -> set[str]:
        return set(map(self.name, self.trusted)) - {SHARED}

    @cached_property
    def _opted_out(self) -> set[str]:
        return set(map(self.name, self.opted_out)) - {SHARED}

    def _plain(self, address: str) -> str:
        # The store takes neither NUL nor the stand-ins for bytes that were not UTF-8.
        address = address.strip().strip("<>").lower().replace("\0", "?").encode(errors="replace").decode()
        local, _, domain = address.rpartition("@") if "@" in address else (address, "", "")
        local, domain = local.partition("+")[0] or local, domain.removesuffix(".")
        return local if domain in ("", (self.default_domain or "").lower()) else f"{local}@{domain}"
