import sys

from hypothesis import given
from hypothesis import strategies as st

from nbfilterd.mail.visible import visible

SPACES = "".join(filter(str.isspace, map(chr, range(sys.maxunicode))))
INVISIBLE = "\u200b\xad\0"


@given(st.text(f"aé長{SPACES}{INVISIBLE}"), st.integers(1, 20))
def test_words_are_parted_by_single_spaces_whatever_stood_between_them(text, limit):
    words = text.translate(dict.fromkeys(map(ord, INVISIBLE))).split()
    assert visible(text, limit=limit) == " ".join(words)[:limit]
