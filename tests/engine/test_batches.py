"""Messages are read, tokenized and judged several at a time. None may be changed by its neighbours."""

import numpy as np
import pytest
from msgspec.structs import astuple

from nbfilterd.common.domain import Label
from nbfilterd.config.scoring import Robinson, Scoring
from nbfilterd.engine.judging.facts import Profile, ReadMessage
from nbfilterd.engine.judging.pipeline import judge, judge_tokens
from nbfilterd.mail.reader import read_excerpt, read_excerpts
from nbfilterd.sources import Item, Skip, reading
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from nbfilterd.tokens.tokens import Tokens
from tests.support import mail
from tests.support.composing import HEAD, clues, html, part
from tests.support.pupil import Pupil, samples, tokens

ODD = [
    b"",
    b"\nx",
    b"Subject: only this",
    HEAD + html('<a href="http://example.com/">ends in a word'),
    HEAD + part("長い本文です" * 2000),
    HEAD + part("\ufdfa" * 10_000),  # each grows to 18 letters, past what the tokenizer reads
]
MESSAGES = [raw for number in range(60) for raw in (mail.spam(number), mail.ham(number), ODD[number % len(ODD)])]
NO_CLUES = Tokens(*[np.zeros(0, np.uint32)] * 3, np.zeros(0, np.float32))


def test_excerpts_and_tokens_are_those_of_each_message_alone():
    excerpts = read_excerpts(MESSAGES)
    assert excerpts == list(map(read_excerpt, MESSAGES))
    for together, raw in zip(Tokenizer(TokenizerSpec()).tokenize_all(excerpts), MESSAGES, strict=True):
        assert all(map(np.array_equal, astuple(together), astuple(tokens(raw)), strict=True))


def test_a_text_that_grows_past_the_limit_crowds_out_no_header():
    assert clues(ODD[-1]) >= {clue for clue in clues(HEAD + part("x")) if ":" in clue} > set()


@pytest.mark.parametrize(
    "settings",
    [
        Scoring(),
        Scoring(min_token_lessons=3, max_token_share=0.4),
        Scoring(scorer="robinson", robinson=Robinson(max_clues=5, assumed=0.95)),
    ],
)
def test_judgements_are_those_of_each_message_alone(settings):
    shared = Pupil().taught(samples(20, 20))
    messages = [NO_CLUES, *map(tokens, MESSAGES[:20]), NO_CLUES, NO_CLUES, tokens(mail.unfamiliar()), NO_CLUES]
    for pupil in (Pupil(), shared, shared.new_user().corrected(mail.spam(1), Label.HAM)):
        batch = judge([ReadMessage.of_tokens(each) for each in messages], {"": Profile(pupil.layers)}, settings)
        for judged, message in zip(batch, messages, strict=True):
            together, alone = judged[""].judgement, judge_tokens(message, pupil.layers, settings)
            assert (together[:2], together[2:5]) == (alone[:2], pytest.approx(alone[2:5], rel=1e-9))


def test_large_messages_are_not_held_together_and_results_keep_their_places(monkeypatch):
    monkeypatch.setattr(reading, "_BYTES_AT_ONCE", 10)
    raws, sizes = [b"", b"a" * 11, b"b", b"", b"c" * 11, b"d", b""], []
    found = reading.read_all([Item("-", raw) for raw in raws], lambda some: sizes.append(len(some)) or some)
    assert [getattr(each, "skip", each) for each in found] == [raw or Skip.EMPTY for raw in raws]
    assert sizes == [1, 2, 1]
