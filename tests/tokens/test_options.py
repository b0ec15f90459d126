import msgspec
import pytest

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.text import Text
from nbfilterd.tokens.spec import TokenizerSpec
from tests.support.composing import words


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({}, "FREE Größe", "free größe"),
        ({"fold_case": False}, "FREE free", "FREE free"),
        ({"stop_words": ("en", "de")}, "The pills und the Uhren", "pills uhren"),
        ({"stop_words": ("en",), "fold_case": False}, "The Pills", "Pills"),
        ({"drop_numbers": True}, "win 1,000 mp3", "win mp3"),
        (
            {"placeholders": True},
            "mail a.b@example.org $1,000.50 at https://example.com/7 mp3",
            "mail EMAILADDR DOLLAR NUMBER at HTTPADDR mp3",
        ),
        ({"stemmer": "porter"}, "unsubscribed ponies", "unsubscrib poni"),
        ({"stemmer": "German"}, "Angebote", "angebot"),
        ({"korean_nouns": True}, "free 대출을 은행에서 받으세요!", "free 대출 은행"),
    ],
)
def test_option(options, text, expected):
    assert words(text, **options) == expected.split()


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "list.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    ["the\ncafé\n", "\ufeffThe\r\n\r\n CAFÉ ", '"the", "cafe\u0301"', "# tea\nthe # tea\ncafé | tea", "'the';café"],
)
def test_stop_word_files(file, content):
    assert words("the café tea", stop_words_file=file(content)) == ["tea"]


@pytest.mark.parametrize(
    "content",
    [
        "pill tablet capsule",
        "# drugs\r\nPill, Tablet,capsule,\r\n",
        "tablet, capsule => pill",
        "pill\ttablet\npill=capsule",
    ],
)
def test_synonym_files(file, content):
    assert words("Tablet or capsule", synonyms_file=file(content)) == ["pill", "or", "pill"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("pill tablet\nslate tablet", "line 2: 'tablet' is already read as 'pill'"),
        ("free, at no cost", "line 1: 'at no cost' is not a single word"),
        ("email e-mail", "line 1: 'e-mail' is not a single word"),
        ("pill\ntablet", "line 1: 'pill' stands alone"),
        ("pill tablet".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_wrong_synonym_file_names_the_cause(file, content, cause):
    with pytest.raises(NbfilterdError, match=cause):
        TokenizerSpec.from_settings(Text(synonyms_file=file(content)))


@pytest.mark.parametrize("text", [Text(stemmer="klingon"), Text(stop_words=("klingon",))])
def test_an_unknown_language_lists_the_known(text):
    with pytest.raises(NbfilterdError, match=r"'klingon'; choose from a"):
        TokenizerSpec.from_settings(text)


def test_a_stored_spec_holds_the_lists_themselves(file):
    path = file("pill tablet")
    spec = TokenizerSpec.from_settings(Text(synonyms_file=path, stop_words_file=path))
    assert (spec.synonyms, spec.stop_words) == ((("tablet", "pill"),), ("pill", "tablet"))
    assert msgspec.json.decode(msgspec.json.encode(spec), type=TokenizerSpec) == spec


def test_the_defaults_agree():
    assert TokenizerSpec.from_settings(Text()) == TokenizerSpec()
