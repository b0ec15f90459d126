"""Everything that decides which tokens an Excerpt gives. The store records it, so it names no files."""

from importlib.util import find_spec
from typing import Self
from unicodedata import unidata_version

from msgspec import Struct
lazy import Stemmer

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.text import Text
from nbfilterd.mail.authentication import server_names
from nbfilterd.tokens.wordlists import library_stop_words, read_stop_words, read_synonyms

VERSION = 2
"""Raise it whenever the same Excerpt and options give other tokens: stores are then rebuilt from their lessons."""


class TokenizerSpec(Struct, frozen=True):
    version: int = VERSION
    unicode_version: str = unidata_version  # Python's: it says what a letter is, and each release knows more
    authentication_hosts: tuple[str, ...] = ()
    upstream_filter: str | None = None
    fold_case: bool = True
    stop_words: tuple[str, ...] = ()
    drop_numbers: bool = False
    placeholders: bool = False
    stemmer: str = ""
    synonyms: tuple[tuple[str, str], ...] = ()  # a word, and the word that it is read as
    korean_nouns: bool = False

    @classmethod
    def from_settings(cls, text: Text) -> Self:
        """Reads the word lists. Raises NbfilterdError if an option cannot work."""
        stop_words = library_stop_words(text.stop_words)
        if text.stop_words_file:
            stop_words |= read_stop_words(text.stop_words_file)
        if text.korean_nouns and not find_spec("kiwipiepy"):
            raise NbfilterdError("text.korean_nouns needs the `korean` extra: in the checkout, pip install '.[korean]'")
        return cls(
            authentication_hosts=server_names(text.authentication_host),
            upstream_filter=text.upstream_filter,
            fold_case=text.fold_case,
            stop_words=tuple(sorted(stop_words)),
            drop_numbers=text.drop_numbers,
            placeholders=text.placeholders,
            stemmer=_known_stemmer(text.stemmer.lower()),
            synonyms=tuple(sorted(read_synonyms(text.synonyms_file).items())) if text.synonyms_file else (),
            korean_nouns=text.korean_nouns,
        )


def _known_stemmer(name: str) -> str:
    if name and name not in Stemmer.algorithms():
        raise NbfilterdError(f"text.stemmer: no stemmer {name!r}; choose from {', '.join(Stemmer.algorithms())}")
    return name
