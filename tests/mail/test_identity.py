import pytest

from nbfilterd.common.domain import FAILED
from nbfilterd.mail.identity import identity
from nbfilterd.mail.stamp import stamp

LETTER = (
    b"From: Ada <ada@example.test>\nSubject: Caf\xc3\xa9 at\n ten?\nDate: Mon, 4 Jan 2027 10:00:00 +0000\n"
    b"Message-ID: <1@example.test>\n\nFrom me to you,\n" + b"word" * 300 + b"\0\n"
)
LONG = LETTER + b"a line of the letter\n" * 5000


def test_golden():
    """Stores hold these hashes. If this fails, every lesson that users have is cut loose from its message."""
    assert [identity(raw).hex() for raw in (LETTER, LONG, b"no headers\n", b"")] == [
        "2a23a4cffc1746139dbce2c4b35372f6",
        "dbaddb7fadc108b626fdde763949812c",
        "cbfa98c44ee3756cd31bf5e3f010041d",
        "790d995d4981f2ca8ef4404f7f224a35",
    ]


def test_golden_for_bodies_that_are_mostly_white_space():
    found = [identity(b"Subject: x\n\n" + (b"a" + b" " * gap + b"\r\n") * 5000).hex() for gap in (1, 9)]
    assert found == ["8457266ad30c287d9f50d9665a964019", "7b62b57d72331ead8e5e19527faee0de"]


@pytest.mark.parametrize("raw", [LETTER, LONG, b"no headers\n\nat all\n"], ids=["short", "long", "headless"])
@pytest.mark.parametrize(
    "change",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"From ada@example.test Mon Jan  4 10:00:00 2027\n" + raw.replace(b"\nFrom ", b"\n>From ") + b"\n",
        lambda raw: b"Return-Path: <a@example.test>\nReceived: from a\n\tby b\nX-Mozilla-Status: 0001\n" + raw,
        lambda raw: raw.replace(b"\n\n", b"\nStatus: RO\nX-UID: 7\n\n", 1),
        lambda raw: raw.replace(b"at\n ten", b"at ten").replace(b"Message-ID", b"Message-Id"),
        lambda raw: raw.replace(b"word" * 200, b"word" * 200 + b"\n ").replace(b"\0", b"\x80"),
        lambda raw: stamp(raw, FAILED, observe=False),
    ],
)
def test_saving_and_delivery_change_nothing(raw, change):
    assert identity(change(raw)) == identity(raw)


@pytest.mark.parametrize("part", [b"Ada", b"ten", b"10:00", b"<1@", b"you"])
def test_each_part_tells_messages_apart(part):
    assert identity(LETTER.replace(part, b"X")) != identity(LETTER)
