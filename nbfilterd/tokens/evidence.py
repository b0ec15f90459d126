"""What a message tells besides its words: its headers, senders, links and structure."""

import re
from functools import lru_cache

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.headers import MAIN_HEADERS
from nbfilterd.mail.links import is_ip_address
from nbfilterd.tokens.disguises import unmask

_MAX_HEADER = 200  # characters of each value
_MAX_URL = 100
_PREVIEW_LENGTH = 300  # a newsletter hides one line, for the inbox to show beside the subject

_DATE = re.compile(
    r"(?:[A-Z][a-z]{2},? )?(?:\d\d? [A-Z][a-z]{2} \d{2,4}|[A-Z][a-z]{2} \d\d?|\d{4}[-/]\d\d[-/]\d\d)[ T]"
    r"\d\d?:\d\d[\d:.]*Z?(?: \d{4})?(?: ?[+-]\d\d:?\d\d)?(?: \(?[A-Z]{3,5}\)?)?"
)
_CLOCK = re.compile(r":\d\d")
_READ_ELSEWHERE_OR_NEVER = re.compile(r"^subject$|date|time|expir|authentication-results|received-spf")
_COMMENT_OR_QUOTE = re.compile(r'\([^()]*\)|"[^"]*"')
_RESULT = re.compile(r"; ?([a-z-]{2,20}) ?= ?([a-z]{2,20})")
_HOST_IN_NAME = re.compile(
    r"(?<=@)[\w.-]*\w|(?<![\w.-])(?:[\w-]{2,63}\.){1,8}(?:com|net|org|gov|edu|[a-z]{2})(?![\w.@-])"
)


def header_lines(excerpt: Excerpt) -> list[tuple[str, str]]:
    """The names and values that become tokens, without dates. The main ones come first, so no budget cuts them."""
    main: list[tuple[str, str]] = []
    others: list[tuple[str, str]] = []
    for name, value in excerpt.headers:
        if not _is_evidence(name):
            continue
        if name == "received" and ";" in value:
            value = value[: value.rindex(";")]
        elif ":" in value and _CLOCK.search(value):
            value = _DATE.sub("", value)
        if not value.isascii():
            value = unmask(value)
        (main if name in MAIN_HEADERS else others).append((name, value[:_MAX_HEADER]))
    return main + others


@lru_cache(maxsize=4096)
def _is_evidence(name: str) -> bool:
    return not _READ_ELSEWHERE_OR_NEVER.search(name)


def link_text(excerpt: Excerpt) -> str:
    return " ".join([link.url[:_MAX_URL] for link in excerpt.links]).lower()


def facts(excerpt: Excerpt, authentication_host: str) -> list[str]:
    """Readable tokens, each of which says one thing."""
    domains = dict(reversed(excerpt.domains))
    found = _sender_facts(excerpt, domains) + _link_facts(excerpt, domains.get("from")) + _structure_facts(excerpt)
    return found + _authentication_facts(excerpt, authentication_host) if authentication_host else found


def _sender_facts(excerpt: Excerpt, domains: dict[str, str]) -> list[str]:
    found = [f"{name}:@{domain}" for name, domain in domains.items()]
    if sender := domains.get("from"):
        found += [
            f"{name}:in {'the' if domain == sender else 'another than the'} sender's domain"
            for name, domain in domains.items()
            if name != "from"
        ]
        name = unmask(excerpt.header("from").rpartition("<")[0]).lower()
        if "." in name and any(not f".{host}".endswith(f".{sender}") for host in _HOST_IN_NAME.findall(name)):
            found.append("from:name shows another domain")
    return found


def _authentication_facts(excerpt: Excerpt, host: str) -> list[str]:
    """Anybody can write this header; the user's own server removes forged ones only of its own name."""
    found = []
    for name, value in excerpt.headers:
        if name == "authentication-results":
            bare = _COMMENT_OR_QUOTE.sub("", value.lower())  # these may repeat what the sender wrote
            if bare.partition(";")[0].split()[:1] == [host]:
                found += [f"auth:{method}={result}" for method, result in _RESULT.findall(bare)]
    return found


def _link_facts(excerpt: Excerpt, sender: str | None) -> list[str]:
    found = []
    for domain, shown, is_image in dict.fromkeys([(it.domain, it.shown_domain, it.is_image) for it in excerpt.links]):
        if not domain:
            continue
        kind = "image" if is_image else "link"
        found.append(f"{kind}:{domain}")
        found.append(f"{kind}:to an IP address" if is_ip_address(domain) else f"{kind}:.{domain.rpartition('.')[2]}")
        if sender:
            found.append(f"{kind}:to {'the sender' if domain == sender else 'a third party'}")
        if shown:
            found.append(f"link:shows {'its own' if shown == domain else 'another'} domain")
    return found


def _structure_facts(excerpt: Excerpt) -> list[str]:
    found = [f"flaw:{flaw}" for flaw in excerpt.flaws]
    for part in excerpt.parts:
        found.append("part:" + " ".join(filter(None, (part.type, part.charset, part.encoding))))
        if part.fingerprint:
            found.append(f"attachment:#{part.fingerprint:08x}")
        if part.filename:
            name = unmask(part.filename).lower()
            found += [f"attachment:{name}", f"attachment:.{name.rpartition('.')[2]}"]
    if len(excerpt.hidden) > _PREVIEW_LENGTH:
        found.append("flaw:hidden text")
    if excerpt.parts and not excerpt.text:
        found.append("flaw:no text")
    return found
