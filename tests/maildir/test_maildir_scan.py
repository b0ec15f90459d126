"""One look after another at a Maildir that the test changes by hand."""

import gzip
import os
from functools import partial

import pytest

from nbfilterd.common.domain import Role
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.maildir.refiling import opened
from nbfilterd.mail.identity import identity
from tests.support.mail import ham, spam
from tests.support.maildir_box import STAMP, Box
from tests.support.moving import refile


@pytest.fixture
def box(site):
    box = Box(site)
    box.look()
    return box


def test_our_verdict_is_no_lesson_and_a_stamp_in_the_inbox_is_no_rescue(box):
    box.put(".Junk", spam(0, STAMP.format("spam")))
    box.put(".Unsure", spam(1, STAMP.format("unsure")))
    box.put("", spam(2, STAMP.format("spam")), "S")
    box.put(".Junk", spam(3, STAMP.format("ham")))
    assert box.look() == {identity(spam(3)): "spam inferred"}


def test_a_second_delivery_of_filed_spam_is_no_rescue(box):
    box.put(".Junk", b"Received: by mx id 1\n" + spam(0, STAMP.format("spam")))
    box.look()
    box.put("", b"Received: by mx id 2\nReceived: by mx id 1\n" + spam(0, STAMP.format("spam")))
    assert box.look() == {}


def test_a_copy_left_behind_teaches_nothing_when_its_flags_change(box):
    original = box.put(".Junk", spam(0, STAMP.format("spam")))
    box.look()
    box.put("", original.read_bytes())
    assert box.look() == {identity(spam()): "ham correction"}
    original.rename(f"{original}S")
    assert box.look() == {identity(spam()): "ham correction"}


@pytest.mark.parametrize("name", [".EXPUNGED", ".EXPUNGED.INBOX", ".Trash", ".Spam", ".Sent", ".Drafts", ".Papierkorb"])
def test_leaving_spam_for_these_teaches_nothing(box, name):
    filed = box.put(".Junk", spam(0, STAMP.format("spam")))
    box.look()
    box.move(filed, name)
    assert box.look() == {}


def test_a_bare_keyword_is_a_correction_only_on_mail_that_was_read(box):
    paths = [box.put("", ham(0)), box.put(".Unsure", spam(0, STAMP.format("unsure"))), box.put("", ham(1), "a")]
    read = [box.put("", ham(2)), box.put(".Junk", spam(1, STAMP.format("spam")))]
    for directory in ("", ".Unsure", ".Junk"):
        (box.path / directory / "dovecot-keywords").write_text("0 Junk\n1 NonJunk\n2 $Junk\n")

    def set_flags(paths, *flags):
        return [path.rename(f"{str(path).partition(':')[0]}:2,{each}") for path, each in zip(paths, flags, strict=True)]

    assert box.look() == {}
    for flags in (("a", "b", "a"), ("Sa", "Sb", "Sa")):
        paths = set_flags(paths, *flags)
        assert box.look() == {}
    set_flags([paths[0], *read], "Sac", "Sa", "Sb")
    spam_lessons = dict.fromkeys((identity(ham(0)), identity(ham(2))), "spam correction")
    assert box.look() == {**spam_lessons, identity(spam(1)): "ham correction"}


def test_renamed_folders_teach_nothing(box):
    box.put(".Junk", spam(0, STAMP.format("spam")))
    box.put(".Lists", ham())
    box.look()
    (box.path / ".Junk").rename(box.path / os.fsdecode(b".Old \xff"))
    (box.path / ".Lists").rename(box.path / ".Junk")
    assert box.look() == box.look() == {}


def test_a_forgotten_lesson_stays_gone_when_every_file_is_restored_under_a_new_name(box):
    box.put("", ham())
    box.look()
    box.put(".Junk", ham())
    assert box.look() == {identity(ham()): "spam correction"}
    box.engine.forget(ham(), "ada")
    (box.path / ".Junk").rename(box.path.parent / "before")
    box.put(".Junk", ham())
    assert box.look() == {}


def test_unreadable_files_are_reported_once_and_never_learned(box, tmp_path, caplog):
    (tmp_path / "private").write_bytes(ham())
    box.put(".Junk", gzip.compress(spam(1))[:-20])
    box.put(".Junk", b"CRYPTED\x03\x07" + spam(2))
    box.put(".Junk", b"\x00\x01")
    (box.path / ".Junk/cur/link").symlink_to(tmp_path / "private")
    os.mkfifo(box.path / ".Junk/cur/pipe")
    box.put(".Junk", spam(0))
    assert box.look() == box.look() == {identity(spam(0)): "spam inferred"}
    causes = ("compressed", "encrypted", "mail header", "symbolic link", "plain file")
    assert [caplog.text.count(cause) for cause in causes] == [1] * len(causes)


def test_a_file_that_is_written_in_place_is_read_once_it_has_content(box):
    path = box.put(".Junk", b"")
    box.look()
    path.write_bytes(spam())
    assert box.look() == {identity(spam()): "spam inferred"}


def test_one_delivery_into_two_folders_is_no_move(box):
    for directory in (".Junk", ".Backup"):
        box.put(directory, spam(0, STAMP.format("spam")))
    assert box.look() == {}


def test_sent_mail_keeps_replies_out_of_spam(box, site):
    site.train()
    reply = spam(0, "In-Reply-To: <h-7@colleagues.example>\n")
    assert box.engine.classify(reply, "ada").verdict == "spam"
    box.put(".Sent", ham(7), "S")
    assert box.look() == {}
    assert box.engine.classify(reply, "ada").reason == "reply"


def test_refiling_moves_the_file_with_its_flags_and_teaches_nothing(box):
    box.put("", ham(), "FSab")
    (box.path / "dovecot-keywords").write_text("0 $Label1\n1 Private\n")
    (box.folder(".Junk") / "dovecot-keywords").write_text("0 Other\n2 $Label1\n")
    lessons = box.look()
    mailboxes = [partial(opened, box.path, box.engine.config.folders, MaildirPath("watch", str(box.path)))]
    for role, directory in [(Role.SPAM, ".Junk"), (Role.UNSURE, ".Unsure"), (Role.ORDINARY, "")]:
        assert not refile(box.engine, "ada", ham(), role, mailboxes=mailboxes)
        (path,) = box.path.rglob("*:2,*")
        assert (path.parents[1], path.read_bytes()) == (box.path / directory, ham())
        assert path.name.endswith(":2,FSc" if role is Role.SPAM else ":2,FS")
        assert box.look() == lessons
