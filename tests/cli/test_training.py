import json
import os
import pty
import subprocess

import pytest

from tests.support import mail, models
from tests.support.daemon import Site

STAMPED_SPAM = b"X-Nbfilterd: spam; score=0.9999; robinson=1.0000; reason=score\nX-Spam-Flag: YES\n"


@pytest.fixture
def folders(tmp_path):
    spam = mail.write_folder(tmp_path / "spam", map(mail.spam, range(12)))
    return "--spam", spam, "--ham", mail.write_mbox(tmp_path / "ham.mbox", map(mail.ham, range(11)))


def test_training_twice_changes_nothing_and_the_summary_says_so(any_site, folders):
    first = any_site.run("train-from-folder", *folders, "--user", "Ada").stdout
    assert "learned: 23 (12 spam, 11 ham)" in first
    assert any_site.db in first
    assert "the model of ada" in first
    before = models.everything(any_site.engine(), "ada")
    assert (
        "learned: 0 (0 spam, 0 ham)\nalready known: 23"
        in any_site.run("train-from-folder", *folders, "--user=ada").stdout
    )
    assert models.everything(any_site.engine(), "ada") == before
    assert [any_site.lessons(user) for user in ("ada", None, "nobody")] == [(12, 11), (12, 11), (0, 0)]


def test_what_is_skipped_is_counted_with_its_reason(site, tmp_path):
    spam = mail.write_folder(tmp_path / "spam", [mail.spam(1), mail.spam(2), STAMPED_SPAM + mail.spam(3), mail.ham(1)])
    (spam / "Junk.msf").write_text("// <!-- <mdb:mork:z v=1.4/> -->")
    (spam / "photos.zip").write_bytes(b"PK\x03\x04....")
    (spam / "empty").touch()
    inbox = tmp_path / "Maildir"
    for name, raw in {
        "cur/1:2,S": mail.spam(2),
        "cur/2:2,ST": mail.ham(2),
        "new/3": mail.ham(3),
        "tmp/4": mail.ham(4),
    }.items():
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_bytes(raw)
    mail.write_folder(inbox / ".Spam/cur", [mail.spam(9)])
    site.run("learn", "--ham", input=mail.ham(1))

    result = site.run("train-from-folder", "--spam", spam, "--ham", inbox)
    for line in (
        "learned: 2 (1 spam, 1 ham)",
        "skipped: 8",
        "2 given as both spam and ham",
        "1 marked deleted",
        "1 put in Spam by the filter itself",
        "1 corrected by a user",
        "1 a mail client's own file",
        "1 not mail",
        "1 empty",
        "warning: untrained",
    ):
        assert line in result.stdout
    assert "photos.zip: not mail: a zip archive" in result.stderr
    assert "learned: 2 " in site.run("train-from-folder", "--spam", spam, "--include-filed").stdout


def test_a_folder_under_the_other_label_is_relabelled(site, folders):
    site.run("train-from-folder", *folders)
    assert "relabelled: 12" in site.run("train-from-folder", "--ham", folders[1]).stdout
    assert site.lessons() == (0, 23)


def test_a_missing_source_stops_it_before_anything_is_learned(site, folders):
    result = site.run("train-from-folder", *folders, "--ham", "/no/such/folder", expect=1)
    assert result.stderr == "nbfilterd: /no/such/folder: No such file or directory\n"
    assert site.lessons() == (0, 0)


def test_a_named_file_that_is_no_mail_fails_it_after_the_rest_is_learned(site, folders, tmp_path):
    (tmp_path / "mail.pst").write_bytes(b"!BDN\0\0")
    assert "Outlook .pst" in site.run("train-from-folder", *folders, "--ham", tmp_path / "mail.pst", expect=1).stderr
    assert site.lessons() == (12, 11)


def test_many_messages_on_several_cores_give_the_same_model_however_they_were_saved(site, tmp_path):
    spam, ham = [mail.spam(n) for n in range(150)], [mail.ham(n) for n in range(150)]
    folders = "--spam", mail.write_folder(tmp_path / "s", spam), "--ham", mail.write_folder(tmp_path / "h", ham)
    assert site.spawn("train-from-folder", *folders, stdout=subprocess.DEVNULL).wait() == 0
    other = Site(tmp_path / "other")
    windows = [raw.replace(b"\n", b"\r\n") for raw in reversed(ham)]
    mboxes = "--ham", mail.write_mbox(tmp_path / "hm", windows), "--spam", mail.write_mbox(tmp_path / "sm", spam)
    assert other.spawn("train-from-folder", *mboxes, stdout=subprocess.DEVNULL).wait() == 0
    assert models.everything(site.engine()) == models.everything(other.engine())

    lines, _ = site.spawn("classify", "--json", tmp_path / "s", tmp_path / "h", stdout=subprocess.PIPE).communicate()
    found = [(row["source"], row["verdict"]) for row in map(json.loads, lines.splitlines())]
    assert found == [(f"{tmp_path}/{kind[0]}/{n:05}.eml", kind) for kind in ("spam", "ham") for n in range(150)]


def test_a_terminal_gets_a_progress_bar(site, folders):
    screen, terminal = pty.openpty()
    assert site.spawn("train-from-folder", *folders, stdout=subprocess.DEVNULL, stderr=terminal).wait() == 0
    assert b"23/23" in os.read(screen, 10_000)
    assert site.run("train-from-folder", *folders).stderr == ""
