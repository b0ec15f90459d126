"""A model trained on plain mail still knows spam in disguise, and still passes good mail that looks like a trick."""

import random

import pytest

from nbfilterd.common.domain import SCORER_NAMES, Label, Verdict
from nbfilterd.config import Config
from nbfilterd.config.site import Storage
from nbfilterd.engine.core import Engine
from tests.support import mail
from tests.support.composing import attachment, html, multipart, part

FILLER = " ".join(random.Random(0).choices(mail.HAM_WORDS, k=3000))


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return mail.train(Engine(Config(store=Storage(str(tmp_path_factory.mktemp("store") / "store.db")))))


def rewritten(raw, compose):
    """From a sender that the model has never met, so that the text decides."""
    head, _, text = raw.partition(b"\n\n")
    head = head.replace(b"offers.example", b"new.invalid").replace(b"colleagues.example", b"new.invalid")
    return head[: head.index(b"Content-Type")] + compose(text.decode())


def inside_words(text, filling):
    return " ".join(filling.join(word) for word in text.split())


def bold(text):
    return text.translate({ord("a") + n: ord("𝐚") + n for n in range(26)})


DISGUISES = {
    "none": part,
    "zero-width": lambda text: part(inside_words(text, "\u200b")),
    "look-alikes": lambda text: part(text.translate(str.maketrans("aeopcyxi", "аеорсухі"))),
    "styled alphabet": lambda text: part(bold(text)),
    "tags in words": lambda text: html(inside_words(text, "<i></i>")),
    "comments in words": lambda text: html(inside_words(text, "<!-- agenda -->")),
    "hidden text": lambda text: html(f'<div style="display:none">{FILLER}</div>{text}'),
    "white text": lambda text: html(f'<font color="#ffffff">{FILLER}</font>{text}'),
    "text that may be hidden": lambda text: html(f'<div style="rotate:y 90deg">{FILLER}</div>{text}'),
    "a pitch that may be hidden too": lambda text: html(
        f'<div style="rotate:y 90deg">{FILLER}</div><p style="rotate:1deg">{text}'
    ),
    "a pitch that seems hidden": lambda text: html(
        f"<style>@layer a{{p{{display:block!important}}}}</style><p hidden>{text}"
    ),
    "text far below": lambda text: part(text + "\n" * 40 + FILLER[:1500]),
    "text right below": lambda text: part(text + FILLER),
    "empty tags": lambda text: html("<b></b>" * 20_000 + text),
    "long comment": lambda text: html(f"<!--{FILLER * 150}-->{text}"),
    "many headers": lambda text: b"X-Note: agenda minutes\n" * 120_000 + part(text),
    "decoy plain part": lambda text: multipart("alternative", part(FILLER), html(text)),
    "decoy attachment": lambda text: multipart("mixed", attachment(FILLER.encode(), "text/plain", "a"), part(text)),
    "huge attachment": lambda text: multipart("mixed", attachment(bytes(5_000_000), "image/png", "a.png"), part(text)),
    "long style sheet": lambda text: html(f"<style>{'td { padding: 0 }' * 10_000}</style>{text}"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_spam_keeps_its_verdict(engine, disguise):
    assert engine.classify(rewritten(mail.spam(), DISGUISES[disguise])).verdict is Verdict.SPAM


@pytest.mark.parametrize("scorer", SCORER_NAMES)
def test_doubtful_text_counts_toward_spam_and_never_toward_ham(engine, scorer):
    def rank(shown, doubtful):
        raw = rewritten(mail.spam(), lambda _: html(f'<p>{shown}<p style="scale:0">{doubtful}'))
        return engine.judge(raw, "", scorer).judgement.rank

    for shown in ("Here it is", "This is for you and it is on today " * 5):
        assert rank(shown, FILLER) >= rank(shown, "")
        assert rank(shown, " ".join(mail.SPAM_WORDS)) > rank(shown, "")


def test_a_hidden_preview_line_does_no_harm(engine):
    preview = '<div style="display:none;max-height:0">Exclusive offer inside' + "&zwnj;&nbsp;" * 200 + "</div>"
    assert engine.classify(rewritten(mail.ham(), lambda text: html(preview + text))).verdict is Verdict.HAM


@pytest.mark.parametrize(
    ("spam_words", "ham_words", "gap"),
    [
        ("скидка кредит выигрыш казино срочно дешево", "встреча отчет завтра проект роса обед", " "),
        ("تخفیف جایزه وام رایگان قرعه\u200cکشی فوری", "جلسه گزارش فردا می\u200cخواهم کتاب\u200cها ناهار", " "),
        ("무료대출 당첨을 카지노에서 할인쿠폰 대박 최저가로", "회의는 보고서를 내일 점심에 일정이 검토", " "),
        ("免费 发票 中奖 贷款 赌场 优惠", "会议 报告 明天 午饭 项目 谢谢", ""),
        ("無料 当選しました 出会い 激安 今すぐ 副業", "会議の 資料を 明日 お願いします 昼食 予定", ""),
    ],
    ids=["Russian", "Persian", "Korean", "Chinese", "Japanese"],
)
def test_other_scripts_can_be_learned(engine, spam_words, ham_words, gap):
    def sample(vocabulary, number):
        return mail.message("", gap.join(random.Random(number).choices(vocabulary.split(), k=30)))

    user = f"reader{ord(spam_words[0])}"
    for number in range(1, 16):
        engine.learn(sample(spam_words, number), Label.SPAM, user)
        engine.learn(sample(ham_words, number), Label.HAM, user)
    assert engine.classify(sample(spam_words, 0), user).verdict is Verdict.SPAM
    assert engine.classify(sample(ham_words, 0), user).verdict is Verdict.HAM


def test_an_image_and_a_link_can_be_learned(engine):
    def sample(number):
        page = html(f'<a href="https://s{number}.example.com/go/{number}"><img src="cid:{number}"></a>')
        picture = attachment(b"GIF89a" + bytes(900), "image/gif", f"{number}.gif")
        return f"From: a@sender{number}.invalid\nSubject: {number}\n".encode() + multipart("related", page, picture)

    assert engine.classify(sample(0), "viewer").verdict is not Verdict.SPAM
    for number in range(1, 4):
        engine.learn(sample(number), Label.SPAM, "viewer")
    assert engine.classify(sample(0), "viewer").verdict is Verdict.SPAM
