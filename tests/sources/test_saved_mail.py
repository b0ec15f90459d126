"""The same mail gives the same identity and verdict however it was saved."""

import gzip
import json

import pytest

from nbfilterd.common.domain import Label
from nbfilterd.sources import Skip, Unreadable, list_path
from tests.support import mail

LETTER = mail.message(
    "Prize", "Claim your prize.\n\nFrom the winner of 2026 at 10:30\nthanks for the agenda\n>From afar"
)
OTHER = mail.ham()


def mbox(separator, extra=b"", messages=(OTHER, LETTER)):
    quoted = (raw.replace(b"\n>From ", b"\n>>From ").replace(b"\nFrom ", b"\n>From ") for raw in messages)
    return b"".join(separator + b"\n" + extra + raw + b"\n" for raw in quoted)


UNIX = b"From ada@example.test Mon Jan  4 10:00:00 2027"
MOZILLA = b"X-Account-Key: account1\nX-Mozilla-Status: 0001\nX-Mozilla-Status2: 00000000\nX-Mozilla-Keys:     \n"
TAKEOUT = b"X-GM-THRID: 1788000000000000000\nX-Gmail-Labels: Spam,Unread,Category Promotions\n"
SAVED = {
    "crlf.eml": LETTER.replace(b"\n", b"\r\n"),
    "cr.eml": LETTER.replace(b"\n", b"\r"),
    "bom.eml": b"\xef\xbb\xbf" + LETTER,
    "from-line.eml": UNIX + b"\n" + LETTER,
    "from-line": UNIX + b"\n" + LETTER,
    "delivered": b"Return-Path: <a@example.test>\nDelivered-To: user@example.test\n" + LETTER,
    "apple.emlx": b"%d     \n%b<?xml version='1.0'?><plist/>" % (len(LETTER), LETTER),
    "unix.mbox": mbox(UNIX, b"Status: RO\nX-UID: 4\nX-Keywords: Junk\n"),
    "bom.mbox": b"\xef\xbb\xbf\n" + mbox(UNIX),
    "no-time.mbox": mbox(b"From ada@example.test"),
    "only-a-date.mbox": mbox(b"From ada Mon Jan  4 2027").replace(b"\n", b"\r\n"),
    "a-name.mbox": mbox(b"From Ada L."),
    "some-times.mbox": mbox(UNIX, messages=[OTHER]) + mbox(b"From MAILER-DAEMON", messages=[LETTER]),
    "Thunderbird": mbox(b"From - Mon Jan 04 10:00:00 2027", MOZILLA).replace(b"\n", b"\r\n"),
    "Thunderbird-128": mbox(b"From ", MOZILLA).replace(b"\n", b"\r\n"),
    "Takeout.mbox": mbox(b"From 1788@xxx Mon Jan 04 10:00:00 +0000 2027", TAKEOUT).replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("name", SAVED)
def test_identity_and_score_are_the_same(site, tmp_path, name):
    site.train(count=12).run("learn", "--spam", input=LETTER)
    (tmp_path / name).write_bytes(SAVED[name])
    rows = [json.loads(line) for line in site.run("classify", "--json", tmp_path / name).stdout.splitlines()]
    assert len(rows) == 1 + (b"colleagues" in SAVED[name])
    assert rows[-1]["score"] == site.classify(LETTER)["score"]
    assert site.run("learn", "--spam", tmp_path / name).stdout.endswith("already known as spam\n")


def test_an_mbox_may_come_on_standard_input(site):
    assert site.run("learn", "--ham", input=mbox(UNIX)).stdout == "-:1: learned as ham\n-:2: learned as ham\n"


@pytest.mark.parametrize("mark", [b"X-Status: AD\n", b"X-Mozilla-Status: 0009\n"])
def test_mail_deleted_from_an_mbox_is_not_learned(site, tmp_path, mark):
    (tmp_path / "Inbox").write_bytes(mbox(UNIX, messages=[b"X-IMAP: 1 2\nSubject: data\n\n", mark + LETTER, OTHER]))
    assert "1 marked deleted" in site.run("train-from-folder", "--ham", tmp_path / "Inbox").stdout
    assert site.lessons() == (0, 1)


def test_a_clients_profile_folder_gives_only_its_mail(tmp_path):
    (tmp_path / "Inbox").write_bytes(mbox(UNIX))
    (tmp_path / "Inbox.sbd").mkdir()
    for name in ("Inbox.msf", "msgFilterRules.dat", ".DS_Store", "._a.eml", "dovecot.index.cache"):
        (tmp_path / name).write_bytes(b"clutter")
    skips = [item.holder.skip for item in list_path(str(tmp_path)) if isinstance(item.holder, Unreadable)]
    assert (len(list_path(str(tmp_path))), skips.count(Skip.CLIENT_FILE), skips.count(Skip.SUBFOLDER)) == (8, 5, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (mbox(UNIX).replace(b"\n", b"\r"), "CR alone"),
        (b"!BDN\x01", ".pst"),
        (b"PK\x03\x04\x14", "zip archive"),
        (b"\xd0\xcf\x11\xe0\xa1", ".msg"),
        (LETTER.decode().encode("utf-16"), "UTF-16"),
        (b"\x7fELF\x02\x01\x01\0\0", "binary"),
    ],
)
def test_what_is_no_mail_is_named(site, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    result = site.run("classify", tmp_path / "file", expect=1)
    assert (result.stdout, cause in result.stderr) == ("", True)


NO_MAIL = {
    "README": b"Spam from 2026\n==============\n\nSubject: lines were kept.\n",
    "NOTES": b"Note: this folder holds spam.\nDate: 2026-01-04\n\nFrom: here on, nothing.\n",
    "THANKS": b"From the authors\nwith thanks\n",
    "labels": b"Subject,From,label\nPrize,a@example.test,spam\n",
    "enron.csv": b"Subject: prize,spam\nSubject: agenda,ham\n",
    "wordlist.txt": b".MSG_COUNT 10 12 20270104\nfrom:ada 0 3 20270104\nsubject:hi 1 0 20270104\nto:bob 1 1 20270104\n",
    "sorted.txt": b"from:ada 0 3\nto:bob 1 1\n",
    "wordlist.db": b"\0\0\0\0\1\0\0\0\0\0\0\0b1\5\0",
}
ODD_MAIL = {
    "subject": b"Subject: meter 98\r\nplease see the attached\r\n- - - -\r\n",
    "no-subject": b"Subject: \r\nonly text",
    "tight": b"X-Mailer:odd\nSUBJECT:hello\n\nthere",
    "blank-first": b"\n" + mail.ham(1),
    "printed": b"Microsoft Mail Internet Headers Version 2.0\n" + mail.ham(2),
}


def test_what_is_no_mail_is_skipped_and_counted_but_odd_mail_is_learned(site, tmp_path):
    folder = mail.write_folder(tmp_path / "spam", [])
    for name, content in NO_MAIL.items():
        (folder / name).write_bytes(content)
    for command in (["train-from-folder", "--spam"], ["learn", "--spam"], ["classify"]):
        assert "no message could be read" in site.run(*command, folder, expect=1).stderr
    for name, content in ODD_MAIL.items():
        (folder / name).write_bytes(content)
    assert f"  {len(NO_MAIL)} not mail" in site.run("train-from-folder", "--spam", folder).stdout
    assert site.lessons() == (len(ODD_MAIL), 0)


def test_bare_text_can_be_judged_and_forgotten_but_not_learned(site, tmp_path):
    assert site.train().run("classify", input=b"claim your prize").stdout.endswith(" -\n")
    assert "mail header" in site.run("learn", "--spam", input=b"claim your prize", expect=1).stderr
    (tmp_path / "README").write_bytes(NO_MAIL["README"])
    site.engine().learn(NO_MAIL["README"], Label.SPAM)
    assert "forgotten" in site.run("forget", tmp_path / "README").stdout


def test_an_unquoted_from_in_a_body_starts_no_message(tmp_path):
    body = b"\nFrom the archive:\nSubject: old\n\nFrom ada@example.test\nNote: no header\n"
    (tmp_path / "mbox").write_bytes(UNIX + b"\n" + OTHER + body)
    assert len(list_path(str(tmp_path / "mbox"))) == 1


def test_a_compressed_mbox_is_never_taken_for_one_message(site, tmp_path):
    (tmp_path / "old.gz").write_bytes(packed := gzip.compress(mbox(UNIX)))
    assert "compressed mbox" in site.run("learn", "--ham", tmp_path / "old.gz", expect=1).stderr
    assert site.run("learn", "--ham", input=packed).stdout.count("learned") == 2


def test_apple_mails_own_folders_give_their_messages_but_not_their_subfolders(site, tmp_path):
    data = "0A1B2C3D-1111-2222-3333-444455556666/Data"
    for name, raw in {
        f"{data}/Messages/1.emlx": mail.spam(1),
        f"{data}/2/1/Messages/12000.partial.emlx": mail.spam(2),
        f"{data}/2/1/Attachments/12000/2/forwarded.emlx": mail.spam(3),
        f"Child.mbox/{data}/Messages/4.emlx": mail.spam(4),
    }.items():
        (path := tmp_path / "V10/Junk.mbox" / name).parent.mkdir(parents=True)
        path.write_bytes(b"%d\n%b<plist/>" % (len(raw), raw))
    assert "1 a subfolder" in site.run("train-from-folder", "--spam", tmp_path / "V10/Junk.mbox").stdout
    assert site.lessons() == (2, 0)
    assert "name each one" in site.run("train-from-folder", "--spam", tmp_path / "V10", expect=1).stderr
