import pytest

from nbfilterd.common.domain import Label
from nbfilterd.senders.records import SenderRecord, SenderRecords
from nbfilterd.senders.reputation import History, Leaning, lesson_keys
from nbfilterd.senders.sender import Proof, Sender

JUNKED, FOUND_IN_JUNK = SenderRecord(spam=1, heard_spam=1, junked_at=1), SenderRecord(spam=1, heard_spam=1)
UNPROVEN, PROVEN = (Sender("ads@shop.example", "shop.example", proof) for proof in (Proof.UNKNOWN, Proof.PROVEN))


def leaning(unproven, proven):
    records = {lesson_keys(UNPROVEN)[0]: unproven, lesson_keys(PROVEN)[0]: proven}
    return History(UNPROVEN, records).leaning("newcomer")


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"ada": JUNKED}, None),
        ({"cleo": FOUND_IN_JUNK}, Leaning(Label.SPAM)),
        ({"cleo": JUNKED}, Leaning(Label.SPAM, is_firm=True)),
        ({f"user{n}": FOUND_IN_JUNK for n in range(50)} | {"cleo": JUNKED}, Leaning(Label.SPAM, is_firm=True)),
    ],
)
def test_reporters_under_several_keys_add_up_and_each_counts_once(others, expected):
    assert leaning({"ada": JUNKED, "bob": JUNKED}, others) == expected


def test_a_crowd_is_gone_through_once_however_much_mail_comes(monkeypatch):
    crowd = SenderRecords({f"user{n}": JUNKED for n in range(1000)})
    first = leaning(crowd, {})
    for way in ("values", "items", "__iter__"):
        monkeypatch.setattr(SenderRecords, way, None, raising=False)
    assert leaning(crowd, crowd) == first == Leaning(Label.SPAM, is_firm=True)
