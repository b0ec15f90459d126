"""Where a link leads on to, if it spells that out: in its query or path, in base64, or as a link wrapper does."""

import re
from urllib.parse import unquote

from nbfilterd.mail.encodings import decode_base64

WRAPPERS = (
    r"safelinks\.protection\.(?:outlook\.com|office365\.us)|urldefense\.(?:proofpoint\.)?(?:com|us)"
    r"|linkprotect\.cudasvc\.com|secure-web\.cisco\.com|protection\.sophos\.com|trendmicro\.com"
)
"""The hosts that providers send every link through. That a link's text names another one is no disguise."""

_EMBEDDED = re.compile(r"[=/?*_](https?(?::|%(?:25)*3A)(?:/|%(?:25)*2F)[^&]*+)", re.IGNORECASE)
_BASE64 = re.compile(r"aHR0c[\w+-]{10,}")  # "http"
_PROOFPOINT = re.compile(r"[?&]u=(https?-3A__[^&]*+)")
_WITHOUT_SCHEME = re.compile(
    r"(?:/amp/(?:s/)?|\.cdn\.ampproject\.org/\w/(?:s/)?|[?&](?:url|q|u)=(?=www\.)|sophos\.com/?\?d=)"
    r"((?:[\w-]{1,63}\.){1,8}[a-z]{2,24}(?![\w.-])[^&]*+)"
)
_TRANSLATED = re.compile(r"https?://([\w-]++)\.translate\.goog(.*)")
_HINT = re.compile(r"http|HTTP|aHR0c|/amp/|www\.|\.(?:cdn\.amp|translate\.|sophos)")


def next_target(url: str) -> str:
    """Empty if there is none."""
    if not _HINT.search(url, 9):
        return ""
    if found := _PROOFPOINT.search(url):
        return unquote(found[1].replace("-", "%").replace("_", "/"))
    if found := _EMBEDDED.search(url, 8):
        target = found[1].partition("__;")[0]
        for _ in range(3):
            target = target if "://" in target[:8] else unquote(target)
        return re.sub(r":/(?!/)", "://", target, count=1) if "://" not in target[:8] else target
    if found := _BASE64.search(url):
        decoded = decode_base64(found[0].replace("-", "+").replace("_", "/").encode()).decode("ascii", "replace")
        return re.split(r"[^!-~]", decoded)[0]
    if found := _TRANSLATED.match(url):
        return f"https://{'-'.join(piece.replace('-', '.') for piece in found[1].split('--'))}{found[2]}"
    found = _WITHOUT_SCHEME.search(url)
    return f"https://{unquote(found[1])}" if found else ""
