"""The [senders] table."""

import ipaddress
import re
from typing import Annotated

from msgspec import Meta

from nbfilterd.config.address import HostPort, parse_address
from nbfilterd.config.section import Section

_DOMAIN = re.compile(r"@?(?:[\w-]{1,63}\.)+[\w-]{1,63}\.?")


class Senders(Section, frozen=True):
    """Who sent a message, and who only pretends to have. See [Senders](senders.md)."""

    own_domains: Annotated[
        tuple[str, ...] | None,
        Meta(description="The site's domains, each with its subdomains. Unset: `[users] default_domain`."),
    ] = None
    protected_names: Annotated[
        tuple[str, ...],
        Meta(description="People whom fraudsters pose as. Mail in their names from strangers stays out of the inbox."),
    ] = ()
    verify: Annotated[bool, Meta(description="Check DKIM, SPF and DMARC ourselves. This asks the DNS.")] = False
    blocklists: Annotated[
        tuple[str, ...],
        Meta(description='With `verify`: DNS blocklists to ask about the client, such as ["zen.spamhaus.org"].'),
    ] = ()
    resolvers: Annotated[
        tuple[str, ...], Meta(description='DNS servers, as "ADDRESS" or "ADDRESS:PORT". None: /etc/resolv.conf\'s.')
    ] = ()
    verify_seconds: Annotated[
        float, Meta(gt=0, le=60, description="What the DNS has not said of a message within this time is unknown.")
    ] = 3.0

    def __post_init__(self) -> None:
        for key, names in (("own_domains", self.own_domains or ()), ("blocklists", self.blocklists)):
            if wrong := [name for name in names if not _DOMAIN.fullmatch(name.strip())]:
                raise ValueError(f'{key}: {wrong[0]!r} is not a domain; write each by itself, as in ["example.org"]')
        if not all(any(map(str.isalpha, name)) and "@" not in name for name in self.protected_names):
            raise ValueError('protected_names: write names without addresses, as in ["Dana Whitfield"]')
        self.resolver_addresses()

    def resolver_addresses(self) -> list[HostPort]:
        return list(map(_resolver, self.resolvers))


def _resolver(text: str) -> HostPort:
    has_port = text.count(":") == 1 or "]:" in text
    address = parse_address("resolvers", text) if has_port and not text.startswith("unix:") else HostPort(text, 53)
    try:
        assert isinstance(address, HostPort)
        return address._replace(host=str(ipaddress.ip_address(address.host)))
    except ValueError:
        raise ValueError(f'resolvers: {text!r} is not an IP address, such as "127.0.0.1" or "[::1]:5353"') from None
