"""The text options, as one rewriting of a subject or a text."""

import re
import threading
from functools import cache
from typing import Any

lazy import Stemmer
lazy from kiwipiepy import Kiwi

from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.splitting import WORD, spaced

_PLACEHOLDER = re.compile(
    r"(?P<HTTPADDR>\b(?:https?://|www\.)\S+)|(?P<EMAILADDR>(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)*)"
    r"|(?P<DOLLAR>\$+)|(?P<NUMBER>(?<!\w)\d++(?:[.,]\d++)*+(?!\w))",
    re.IGNORECASE,
)
_KOREAN = re.compile("([\uac00-\ud7a3]+(?: [\uac00-\ud7a3]+)*)")
_NOUN_TAGS = ("NNG", "NNP")


class TextOptions:
    """Thread-safe. Stop words and synonyms match in any case."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        self._replacements = dict(spec.synonyms) | dict.fromkeys(spec.stop_words, "")
        self._edits_words = bool(self._replacements or spec.drop_numbers or spec.stemmer)
        self._per_thread = threading.local()  # a stemmer serves one thread

    def apply(self, text: str) -> str:
        """From unmasked text to spaced text."""
        if self._spec.fold_case:
            text = text.lower()
        if self._spec.placeholders:
            text = _PLACEHOLDER.sub(lambda found: f" {found.lastgroup} ", text)
        text = _spaced_with_nouns(text) if self._spec.korean_nouns else spaced(text)
        return WORD.sub(self._edit, text) if self._edits_words else text

    def _edit(self, found: re.Match[str]) -> str:
        word = found[0]
        if self._spec.drop_numbers and word.isdecimal():
            return ""
        word = self._replacements.get(word.lower(), word)
        return (self._stemmer().stemWord(word) or word) if self._spec.stemmer else word

    def _stemmer(self) -> Any:
        if not hasattr(self._per_thread, "stemmer"):
            self._per_thread.stemmer = Stemmer.Stemmer(self._spec.stemmer)
        return self._per_thread.stemmer


def _spaced_with_nouns(text: str) -> str:
    pieces = _KOREAN.split(text)  # every second one is Korean
    return " ".join(_nouns(piece) if number % 2 else spaced(piece) for number, piece in enumerate(pieces))


def _nouns(korean: str) -> str:
    return " ".join(token.form for token in _analyser().tokenize(korean) if token.tag in _NOUN_TAGS)


@cache
def _analyser() -> Any:
    return Kiwi(num_workers=1, load_typo_dict=False, load_multi_dict=False)  # it would take every core
