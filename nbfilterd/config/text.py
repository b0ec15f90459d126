"""The [text] table."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from nbfilterd.config.section import Section


class Text(Section, frozen=True):
    """How mail becomes tokens. After a change, `serve` or `db rebuild` rebuilds the model from its lessons."""

    authentication_host: Annotated[
        str | tuple[str, ...],
        Meta(description="The name that your own server puts first in Authentication-Results, or a list of names."),
    ] = ""
    upstream_filter: Annotated[
        Literal["rspamd", "spamassassin"] | None,
        Meta(description='"rspamd" or "spamassassin": a filter that sees mail first, and whose verdict is to count.'),
    ] = None
    fold_case: Annotated[bool, Meta(description="Read FREE, Free and free as one word.")] = True
    stop_words: Annotated[
        tuple[str, ...], Meta(description='Leave out the commonest words of these languages, such as ["en", "de"].')
    ] = ()
    stop_words_file: Annotated[Path | None, Meta(description="Leave out the words in this file.")] = None
    drop_numbers: Annotated[bool, Meta(description="Leave out words that are only digits.")] = False
    placeholders: Annotated[
        bool, Meta(description="Read addresses, links, $ and numbers as EMAILADDR, HTTPADDR, DOLLAR and NUMBER.")
    ] = False
    stemmer: Annotated[
        str, Meta(description='Cut words to their stems: "porter", or a language such as "english" or "german".')
    ] = ""
    synonyms_file: Annotated[
        Path | None, Meta(description="A file with a line of words for each meaning; all are read as the first.")
    ] = None
    korean_nouns: Annotated[
        bool, Meta(description="Read Korean as its nouns, not as pairs of syllables. Needs the `korean` extra.")
    ] = False
