"""Links and addresses, and the registered domains that they belong to. Nothing is looked up on the network."""

import re
from functools import cache, lru_cache
from unicodedata import normalize
from urllib.parse import unquote

lazy from publicsuffixlist import PublicSuffixList

from nbfilterd.mail.excerpt import Link
from nbfilterd.mail.limits import MAX_REDIRECTS, MAX_URL, MAX_WRAPPED_URL
from nbfilterd.mail.redirects import WRAPPERS, next_target

_REST = r"""[^\s<>"'()\[\]]*[\w/]"""
# One pattern for each start, as a search for fixed text is many times faster than one for a choice.
_IN_TEXT = [re.compile(start + _REST) for start in ("https?://", "HTTPS?://", r"www\.(?<![\w/.]....)")]
_HOST = re.compile(
    r"(?:(?:https?|ftp|mailto):[/\\]*+|//|(?=www\.))(?:[^/\\?#@]*+@)*+(\[[0-9a-f:.]+\]|[^/\\?#:\s]*+)",
    re.IGNORECASE,
)
_SHOWN_HOST = re.compile(r"(?:https?://)?((?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24})(?:[/:?]\S*)?", re.IGNORECASE)
_ADDRESS_HOST = re.compile(r"@([\w.-]+)")
_IP_ADDRESS = re.compile(r"\[.*\]|(?:0x[0-9a-f]+|\d+)(?:\.(?:0x[0-9a-f]+|\d+)){0,3}")
_WRAPPER_HOST = re.compile(rf"(?:^|\.)(?:{WRAPPERS})$")
_MAX_HOST = 253


def urls_in(text: str) -> list[str]:
    return [url for pattern in _IN_TEXT for url in pattern.findall(text)]


def links_to(url: str, shown: str = "", is_image: bool = False) -> list[Link]:
    """A link, and then each that it redirects to. What its text names is held against the first past any wrapper."""
    named = _SHOWN_HOST.fullmatch(shown) if "." in shown else None
    shown_domain = registered_domain(named[1]) if named else ""
    links: list[Link] = []
    while url and len(links) <= MAX_REDIRECTS:
        found = _HOST.match(url)  # the one that a browser would go to
        host = found[1][-_MAX_HOST:] if found else ""
        target = next_target(url[:MAX_WRAPPED_URL]) if host and not is_image else ""
        is_wrapper = target and _WRAPPER_HOST.search(host)
        links.append(Link(url[:MAX_URL], registered_domain(host), "" if is_wrapper else shown_domain, is_image))
        url, shown_domain = target, shown_domain if is_wrapper else ""
    return links


def address_domain(value: str) -> str:
    """The registered domain of the last address in a header: one that stands before it may be a display name."""
    found = _ADDRESS_HOST.match(value, max(value.rfind("@"), 0))
    return registered_domain(found[1][-_MAX_HOST:]) if found else ""


def is_ip_address(host: str) -> bool:
    """In any spelling that browsers take: dotted, as one number, in hexadecimal, or IPv6."""
    return _IP_ADDRESS.fullmatch(host) is not None


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    host = normalize("NFKC", unquote(host)).lower().strip(".")[-_MAX_HOST:]
    return host if not host or is_ip_address(host) else _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_encoded_idn=False)  # encoding every rule would triple the time to load
