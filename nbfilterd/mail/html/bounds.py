"""Which pages lexbor may be given, and a plainer reading of the others.

Building a tree takes time by the square of its depth and of one element's attributes. It also copies every formatting
element that was left open into each later paragraph, so that a small page can fill the memory.
"""

import re
from collections import Counter
from html import unescape
from itertools import islice

from nbfilterd.mail import limits
from nbfilterd.mail.html.elements import BREAKS_WORDS
from nbfilterd.mail.sight import DOUBTFUL, Content

_SMALL_PAGE = 96 * limits.KIB  # whatever its attributes
_NODE_BYTES = 200
_REOPENED = 3  # of equal formatting elements, at most
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]{0,200}+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]{0,200}+))?"""
# These patterns start at every "<", so no comment or quote can put them out of step with the parser.
_CROWDED_TAG = re.compile(rf"<[a-z](?>{_ATTRIBUTE}){{{limits.MAX_ATTRIBUTES}}}", re.IGNORECASE | re.ASCII)
_MERGED_TAG = re.compile(r"<(?:body|html)[\s/]", re.IGNORECASE)
_REGULAR = r"""\s++[\w:-]++(?:\s*+=\s*+(?:"[^"<]{0,1000}+"|'[^'<]{0,1000}+'|[^\s"'<>]{1,1000}+))?"""
# A link of usual size is left out: a new one closes the last, so it adds little.
_FORMATTING_TAG = re.compile(
    rf"<(?=[abcefinsuABCEFINSU]|[tT][tT])(?:([aA])(?!(?:{_REGULAR}){{0,12}}[\s/]*+>)"
    r"|(?i:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u))(?=[\s/])"
    rf"(?:((?:{_REGULAR})*+[\s/]*+>)|(?=((?>{_ATTRIBUTE}){{0,{limits.MAX_ATTRIBUTES}}}[\s/]*+>)?))",
    re.ASCII,
)
_VALUE = re.compile(r"""=\s*+(?:"[^"]*+"|'[^']*+')?""")
_NOT_TEXT = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)[^<>]*+>?", re.IGNORECASE | re.DOTALL)
_BREAKING_TAG = re.compile(rf"</?(?:{'|'.join(sorted(BREAKS_WORDS))})\b[^<>]*+>", re.IGNORECASE)
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
_TARGET = re.compile(r"""(?:href|action|(src))\s*+=\s*+["']?([^\s"'<>]++)""", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"&#[0-9]{10,}")  # Python refuses to convert the longest
_MAX_TARGETS = 5000


def is_safe_to_parse(html: str, tags: int) -> bool:
    if len(html) > _SMALL_PAGE and (
        _CROWDED_TAG.search(html) or len(_MERGED_TAG.findall(html)) > limits.MAX_ATTRIBUTES
    ):
        return False
    most = limits.MAX_COPIED_BYTES // max(tags, 1)
    return len(html) * _NODE_BYTES // 4 <= most or _open_bytes(html) <= most


def _open_bytes(html: str) -> int:
    """The most that can be copied into one paragraph."""
    total = anchor = 0
    for (is_anchor, regular, irregular), times in Counter(_FORMATTING_TAG.findall(html)).items():
        if regular:
            size = len(regular) + _NODE_BYTES * (1 + len(_VALUE.sub("", regular).split()))
        else:
            size = len(irregular) + _NODE_BYTES * limits.MAX_ATTRIBUTES if irregular else len(html) * _NODE_BYTES
        if is_anchor:  # a new one closes the last
            anchor = max(anchor, size)
        else:
            total += size * min(times, _REOPENED)
    return total + anchor


def read_flat(html: str, content: Content) -> None:
    """Without a tree nothing is known of how it looks, so all of it is doubtful."""
    html = _LONG_NUMBER.sub("", _NOT_TEXT.sub("", html))
    for target in islice(_TARGET.finditer(html), _MAX_TARGETS):
        content.add_link(unescape(target[2]), DOUBTFUL, is_image=bool(target[1]))
    content.add_text(unescape(_TAG.sub("", _BREAKING_TAG.sub(" ", html))), DOUBTFUL)
