"""What filters, providers and lists add to a message teaches nothing, and faking it gains nothing."""

import pytest
from msgspec.structs import replace

from nbfilterd.common.domain import Label, Outcome, Verdict
from nbfilterd.mail import limits, wrappers
from nbfilterd.mail.excerpt import Excerpt, MimePart
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer
from tests.support import mail
from tests.support.composing import REPORT, clues, wrapped

TOKENIZER = Tokenizer(TokenizerSpec())
LIST = (
    "Received: from relay.example.net by mx.example.test\nReceived: from localhost by lists.garden.example\n"
    "Received: from out.example by lists.garden.example\n"
    "Sender: growers-bounces@lists.garden.example\nPrecedence: list\nList-Id: <growers.lists.garden.example>\n"
    "List-Post: <mailto:growers@lists.garden.example>\nList-Unsubscribe: <https://lists.garden.example/u>\n"
    "DKIM-Signature: v=1; d=garden.example\nX-Mailman-Version: 2.1\nX-Unheard-Of: growers\n"
)
FOOTER = b"\n__________\nGrowers mailing list\nhttps://lists.garden.example/listinfo\n"


def learned(message):
    excerpt = message if isinstance(message, Excerpt) else read_excerpt(message)
    spellings = TOKENIZER.spell(excerpt).clues
    return {spellings[key] for key in TOKENIZER.tokenize(excerpt).clues.tolist()}


def posted(raw):
    raw = raw.replace(b"To: user@example.test", b"To: growers@lists.garden.example")
    return LIST.encode() + raw.replace(b"Subject: ", b"Subject: [Growers] ") + FOOTER


@pytest.fixture
def engine(site):
    return mail.train(site.engine())


def test_a_wrapper_is_the_same_lesson_as_the_message_inside(engine):
    raw = mail.spam()
    assert learned(wrapped(raw)) == learned(raw)
    engine.learn(wrapped(raw).replace(b"\n", b"\r\n"), Label.SPAM)
    assert engine.forget(raw) is Outcome.FORGOTTEN


def test_a_faked_wrapper_is_judged_by_its_pitch(engine):
    head, _, pitch = mail.spam().partition(b"\n\n")
    decoy = head + b"\n\n" + mail.ham().partition(b"\n\n")[2] * 5
    assert lesson_identity(wrapped(decoy, pitch)) == lesson_identity(decoy)
    assert engine.classify(wrapped(decoy, pitch)).verdict is Verdict.SPAM


def test_only_the_start_of_a_long_encoded_wrapper_is_decoded(monkeypatch):
    raw, sizes = mail.spam() + b"winner prize\n" * 500_000, []
    wrapper = wrapped(raw).replace(b"=original", b"=original\nContent-Transfer-Encoding: quoted-printable")
    monkeypatch.setattr(wrappers, "decode_transfer", lambda data, _: sizes.append(len(data)) or data)
    assert lesson_identity(wrapper) == lesson_identity(raw)
    assert read_excerpt(wrapper).original
    assert sizes[0] <= wrappers.MAX_IDENTIFIED_BYTES < sizes[1] <= limits.MAX_BODY_BYTES


def test_a_wrapper_around_another_senders_mail_is_its_own_lesson():
    fake = wrapped(mail.ham()).replace(b"colleagues.example", b"offers.example", 1)
    assert lesson_identity(fake) != lesson_identity(mail.ham())
    assert "from:@offers.example" in learned(fake)


@pytest.mark.parametrize("rest", ["", " Cheap pills for you and your friends, today"], ids=["attached", "inline"])
def test_a_wrapper_that_was_stored_whole_teaches_what_it_holds_of_the_message(rest):
    types = "multipart/mixed", "text/plain", "message/rfc822", "text/html"
    stored = Excerpt(
        text=REPORT.format("Cheap pills for you and your friends") + rest, parts=tuple(map(MimePart, types))
    )
    found = learned(stored)
    assert {"cheap pills", "part:text/html"} <= found
    assert ("today" in found) == bool(rest)
    assert found.isdisjoint({"detection", "points", "part:message/rfc822"})


def test_headers_that_nobody_has_listed_are_no_evidence():
    marks = (("x-acme-movetofolder", "Junk"), ("filed-under", "bulk"))
    excerpt = read_excerpt(mail.spam())
    assert read_excerpt(mail.spam(headers="".join(f"{name}: {value}\n" for name, value in marks))) == excerpt
    assert learned(replace(excerpt, headers=marks + excerpt.headers)) == learned(excerpt)  # as it was once stored


def test_all_that_a_list_adds_is_one_clue():
    raw = b"Received: from home.example ([192.0.2.1]) by out.example\n" + mail.spam()
    assert learned(posted(raw)) - learned(raw) == {"list:growers.lists.garden.example"}
    assert {"received:home", "from:@offers.example"} <= learned(posted(raw))


def test_a_pitch_in_a_faked_footer_is_read():
    assert "jackpot" in clues(LIST.encode() + mail.message(body="Hi\n-----\nJackpot for you. Unsubscribe here."))


def test_a_list_does_not_launder_spam(engine):
    for number in range(60):
        engine.learn(posted(mail.ham(number)), Label.HAM)
    assert {engine.classify(posted(mail.spam(number))).verdict for number in range(10)} == {Verdict.SPAM}


def test_a_saved_message_is_judged_whatever_stands_before_its_real_headers(site, engine, tmp_path):
    (tmp_path / "padded.eml").write_bytes(b"X-Note: agenda minutes\n" * 15_000 + mail.spam())
    assert site.run("classify", tmp_path / "padded.eml").stdout.startswith("spam")
