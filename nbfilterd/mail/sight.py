"""A message's text and links, gathered by how surely a reader sees them. Each kind has its own room."""

import re

from nbfilterd.mail import limits
from nbfilterd.mail.excerpt import Link
from nbfilterd.mail.links import links_to, urls_in
from nbfilterd.mail.visible import visible

PLAIN, DOUBTFUL, HIDDEN = range(3)
"""Known to be in plain sight; not known either way, far down, or a click away; known to be out of sight."""

_GAP = re.compile(rf"\n(?:[^\w\n]{{0,80}}+\n){{{limits.GAP_LINES}}}")


class Content:
    """What is broken or past a limit is noted in `flaws`."""

    def __init__(self, flaws: set[str]) -> None:
        self.flaws = flaws
        self.markup: dict[str, None] = {}  # in order of first use
        self.links: dict[str, Link] = {}
        self.doubtful_links: dict[str, Link] = {}
        self._plain: list[str] = []
        self._whole: list[str] = []  # with the doubtful text in its places
        self._hidden: list[str] = []

    @property
    def size(self) -> int:
        """Grows with all that a reader may see."""
        return len(self._whole) + len(self.links)

    @property
    def text(self) -> str:
        return " ".join(self._plain)[: limits.MAX_TEXT]

    @property
    def whole_text(self) -> str:
        """Empty if nothing is doubtful."""
        return "" if self._whole == self._plain else _both_ends(" ".join(self._whole), limits.MAX_TEXT)

    @property
    def hidden(self) -> str:
        return _both_ends(" ".join(self._hidden), limits.MAX_HIDDEN)

    def add_text(self, text: str, sight: int) -> None:
        self.add_page("" if sight else text[: gap_in(text) or None], text, "")

    def add_page(self, plain: str, whole: str, hidden: str) -> None:
        is_all_plain = len(plain) == len(whole)
        if plain := visible(plain, self.flaws, limits.MAX_TEXT):
            self._plain.append(plain)
            for url in urls_in(plain):
                self.add_link(url, PLAIN)
        if whole := plain if is_all_plain else _both_ends(visible(whole), limits.MAX_TEXT):
            self._whole.append(whole)
            for url in () if is_all_plain else urls_in(whole):
                self.add_link(url, DOUBTFUL)
        if hidden := hidden and visible(hidden):
            self._hidden.append(_both_ends(hidden, limits.MAX_HIDDEN))

    def add_link(self, url: str, sight: int, shown: str = "", is_image: bool = False) -> None:
        url = url.strip()
        key, links = url[: limits.MAX_URL], self.doubtful_links if sight else self.links
        if url and key not in self.links and key not in links and len(links) < limits.MAX_LINKS:
            links[key], *targets = links_to(url, shown[: limits.MAX_URL], is_image)
            for target in targets[: limits.MAX_LINKS - len(links)]:
                links.setdefault(target.url, target)


def gap_in(text: str) -> int:
    """Where the first screenful of lines without a word starts, after some text; 0 if there is none."""
    found = _GAP.search(text, len(text) - len(text.lstrip()))
    return found.start() if found else 0


def _both_ends(text: str, limit: int) -> str:
    """Padding may stand before a pitch as well as after it."""
    return text if len(text) <= limit else f"{text[: limit // 2]} {text[1 - limit // 2 :]}"
