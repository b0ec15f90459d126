"""What a message tells besides its words: its headers, senders, links and structure."""

import re
from collections.abc import Sequence

from nbfilterd.mail.authentication import trusted_checks
from nbfilterd.mail.excerpt import Excerpt, Link
from nbfilterd.mail.headers import EVIDENCE_HEADERS, MAIN_HEADERS
from nbfilterd.mail.limits import PREVIEW_TEXT
from nbfilterd.mail.links import is_ip_address
from nbfilterd.mail.upstream import opinion
from nbfilterd.tokens.disguises import unmask
from nbfilterd.tokens.lists import LIST_NAME
from nbfilterd.tokens.readings import Reading
from nbfilterd.tokens.spec import TokenizerSpec

_MAX_HEADER = 200  # characters of each value
_MAX_URL = 100

_MAY_REPEAT = ("received", "dkim-signature")

_DATE = re.compile(
    r"(?:[A-Z][a-z]{2},? )?(?:\d\d? [A-Z][a-z]{2} \d{2,4}|[A-Z][a-z]{2} \d\d?|\d{4}[-/]\d\d[-/]\d\d)[ T]"
    r"\d\d?:\d\d[\d:.]*Z?(?: \d{4})?(?: ?[+-]\d\d:?\d\d)?(?: \(?[A-Z]{3,5}\)?)?"
)
_CLOCK = re.compile(r":\d\d")
_LONGEST_DAY = len("Tue, 27 Aug 2002 10")  # so far before a clock a date may start
_HOST_IN_NAME = re.compile(
    r"(?<=@)[\w.-]*\w|(?<![\w.-])(?:[\w-]{2,63}\.){1,8}(?:com|net|org|gov|edu|[a-z]{2})(?![\w.@-])"
)


def header_lines(excerpt: Excerpt) -> list[tuple[str, str]]:
    """The names and values that become tokens, without dates. The main ones come first, so no budget cuts them."""
    main: list[tuple[str, str]] = []
    others: list[tuple[str, str]] = []
    seen = set()
    for name, value in excerpt.headers:
        if name not in EVIDENCE_HEADERS or (name in seen and name not in _MAY_REPEAT):
            continue
        seen.add(name)
        if name == "received" and ";" in value:
            value = value[: value.rindex(";")]
        elif ":" in value and (clock := _CLOCK.search(value)):
            start = max(clock.start() - _LONGEST_DAY, 0)
            value = value[:start] + _DATE.sub("", value[start:])
        if not value.isascii():
            value = unmask(value)
        (main if name in MAIN_HEADERS else others).append((name, value[:_MAX_HEADER]))
    return main + others


def link_text(links: Sequence[Link]) -> str:
    return " ".join([link.url[:_MAX_URL] for link in links]).lower()


def facts(excerpt: Excerpt, spec: TokenizerSpec) -> list[str]:
    """Readable tokens, each of which says one thing."""
    found = _sender_facts(excerpt, dict(reversed(excerpt.domains))) + _structure_facts(excerpt)
    return found + _checked_facts(excerpt, spec) if spec.authentication_hosts or spec.upstream_filter else found


def reading_facts(reading: Reading) -> list[str]:
    """As `facts`, for what differs from one reading to the next."""
    return _link_facts(reading.links, dict(reversed(reading.excerpt.domains)).get("from"))


def _sender_facts(excerpt: Excerpt, domains: dict[str, str]) -> list[str]:
    found = [f"{name}:@{domain}" for name, domain in domains.items()]
    if excerpt.headers and excerpt.headers[0][0] == LIST_NAME:
        found.append(f"list:{excerpt.headers[0][1]}")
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


def _checked_facts(excerpt: Excerpt, spec: TokenizerSpec) -> list[str]:
    """What the site's own server and its upstream filter found."""
    checks = trusted_checks(excerpt.origin.results, spec.authentication_hosts)
    found = [f"auth:{check.method}={check.result}" for check in checks]
    if (said := opinion(excerpt.origin, spec.upstream_filter)) and said.is_lasting:
        found += [f"upstream:{word}" for word in ("spam" if said.is_spam else "not spam", *said.symbols)]
    return found


def _link_facts(links: Sequence[Link], sender: str | None) -> list[str]:
    found = []
    for domain, shown, is_image in dict.fromkeys([(it.domain, it.shown_domain, it.is_image) for it in links]):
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
    if len(excerpt.hidden) > PREVIEW_TEXT:
        found.append("flaw:hidden text")
    if excerpt.parts and not (excerpt.text or excerpt.whole_text):
        found.append("flaw:no text")
    return found
