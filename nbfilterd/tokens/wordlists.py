"""Stop words and synonyms, from a library or from the user's files. Words come back folded and in lower case."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

lazy import stopwordsiso

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.mail.visible import visible
from nbfilterd.tokens.disguises import unmask
from nbfilterd.tokens.splitting import WORD, spaced

_COMMENT = re.compile(r"#.*|(?:^|\s)\|\s.*")  # the second as in Snowball's lists
_ARROW = re.compile("=>|->|→")
_SEPARATOR = re.compile(r"[,;:=|\t]")


def library_stop_words(languages: Sequence[str]) -> set[str]:
    if not languages:
        return set()
    for language in languages:
        if not stopwordsiso.has_lang(language):
            known = ", ".join(sorted(stopwordsiso.langs()))
            raise NbfilterdError(f"text.stop_words: no list for {language!r}; choose from {known}")
    return {word for word in map(_folded, stopwordsiso.stopwords(languages)) if WORD.fullmatch(word)}


def read_stop_words(path: Path) -> set[str]:
    """Every word in the file, both whole and, in a script without spaces, as its pairs of characters."""
    return {word.strip("'") for _, line in _lines(path) for word in WORD.findall(f"{line} {spaced(line)}")} - {""}


def read_synonyms(path: Path) -> dict[str, str]:
    """Each word, and what it is read as: the first word of its line, or the one after an arrow."""
    meanings: dict[str, str] = {}
    for place, line in _lines(path):
        words = [word for side in reversed(_ARROW.split(line)) for word in _entries(side)]
        if len(words) == 1:
            raise NbfilterdError(f"{place}: {words[0]!r} stands alone; put its synonyms on the same line")
        for word in words:
            if not WORD.fullmatch(word):
                raise NbfilterdError(f"{place}: {word!r} is not a single word")
            if meanings.setdefault(word, words[0]) != words[0]:
                raise NbfilterdError(f"{place}: {word!r} is already read as {meanings[word]!r}")
    return {word: meaning for word, meaning in meanings.items() if word != meaning}


def _entries(text: str) -> list[str]:
    entries = [bare for entry in _SEPARATOR.split(text) if (bare := entry.strip(" \"'“”‘"))]
    return entries[0].split() if len(entries) == 1 else entries


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Where each line is, and its text without comments."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if "\0" in line:
            raise NbfilterdError(f"{path}: not UTF-8 text; save it as UTF-8")
        yield f"{path}, line {number}", "\t".join(map(_folded, _COMMENT.sub("", line).split("\t")))


def _folded(text: str) -> str:
    return unmask(visible(text)).lower()
