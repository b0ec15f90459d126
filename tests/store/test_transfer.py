"""Backups, restores, exports and imports."""

import gzip
import json
from pathlib import Path

import pytest

from nbfilterd.common.domain import Label
from tests.support import mail, models
from tests.support.daemon import Site
from tests.support.senders import write

FIXTURES = Path(__file__).with_name("formats")


def fill(site):
    engine = mail.train(site.engine(), count=12)
    engine.learn(mail.message("Grüße \x1b 안녕", "Bis bald"), Label.SPAM, "ada")
    engine.learn(mail.message("Grüße \x1b 안녕", "Bis bald"), Label.HAM, "ada")
    write(engine, "ada", "", "<mine@example.test>")
    return engine


def contents(site):
    engine = site.engine()
    return [models.everything(engine, user) for user in ("", "ada")], site.run("db", "export").stdout


def test_a_restore_brings_back_the_backups_moment_under_a_running_process(any_site):
    running = fill(any_site)
    before, backup = contents(any_site), any_site.home / "saved.db"
    any_site.run("db", "backup", backup)
    running.learn(mail.spam(), Label.HAM)
    former = any_site.run("db", "restore", backup).stdout.split()[-1]
    assert contents(any_site) == before
    assert models.everything(running) == before[0][0]
    any_site.run("db", "check")
    any_site.run("db", "restore", former)
    assert any_site.lessons() == (12, 14)


def test_only_the_newest_backups_are_kept_and_no_file_is_overwritten(site):
    site.configure("[store]\nbackups = 2")
    site.train(count=2)
    made = [Path(site.run("db", "backup").stdout.strip()) for _ in range(3)]
    assert sorted(made[0].parent.iterdir()) == made[1:]
    for command in ("backup", "export"):
        assert "exists already" in site.run("db", command, site.db, expect=1).stderr


def test_a_restore_mends_a_corrupt_store(site):
    backup = site.train().run("db", "backup").stdout.strip()
    Path(site.db).write_bytes(b"rot" * 5000)
    assert "not a database" in site.run("db", "check", expect=75).stderr
    site.run("db", "restore", backup)
    assert site.lessons() == (40, 40)
    site.run("db", "check")


def test_a_bad_backup_is_refused_and_the_store_stays(site):
    whole = Path(site.train().run("db", "backup").stdout.strip()).read_bytes()
    for content in (b"", b"a letter", whole[: len(whole) // 2]):
        (site.home / "bad").write_bytes(content)
        assert "bad" in site.run("db", "restore", site.home / "bad", expect=1).stderr
    assert site.lessons() == (40, 40)


def test_an_export_moves_a_store_to_postgresql_and_back(site, tmp_path, postgresql_server):
    fill(site)
    there = Site(tmp_path / "there", db=postgresql_server.new_database())
    back = Site(tmp_path / "back")
    site.run("db", "export", tmp_path / "store.jsonl.gz")
    there.run("db", "import", tmp_path / "store.jsonl.gz")
    back.run("db", "import", input=there.run("db", "export").stdout_bytes)
    assert contents(site) == contents(there) == contents(back)
    assert json.loads(gzip.decompress((tmp_path / "store.jsonl.gz").read_bytes()).splitlines()[0])["version"] == 2
    there.run("db", "check")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: lines[:3] + lines[4:], "should have"),
        (lambda lines: [*lines[:3], lines[3][:40], *lines[4:]], "line 4"),
        (lambda lines: [lines[0].replace(":2,", ":3,"), *lines[1:]], "newer nbfilterd"),
        (lambda lines: [lines[0].replace(':"0', ':"9'), *lines[1:]], "newer nbfilterd"),
        (lambda lines: [line.replace('"label":"ham"', '"label":"eggs"') for line in lines], "eggs"),
        (lambda lines: ["Dear Ada,"], "not an export"),
    ],
)
def test_a_bad_export_names_its_fault_and_changes_nothing(site, harm, cause):
    fill(site)
    before = contents(site)
    harmed = "\n".join(harm(before[1].splitlines()))
    assert cause in site.run("db", "import", "--replace", input=harmed, expect=1).stderr
    assert contents(site) == before


def test_an_import_does_not_replace_lessons_unasked(site):
    fill(site)
    assert "--replace" in site.run("db", "import", input=site.run("db", "export").stdout, expect=1).stderr


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.db.gz")), ids=lambda path: path.name)
def test_a_store_of_every_released_format_opens_whole(site, fixture):
    """Each was written by `fill`, with the release that introduced its format."""
    Path(site.db).write_bytes(gzip.decompress(fixture.read_bytes()))
    assert (site.lessons(), site.lessons("ada")) == ((12, 12), (0, 1))
    site.run("db", "check")
    assert site.classify(mail.spam())["verdict"] == "spam"
    assert "already known" in site.run("learn", "--spam", input=mail.spam(1000)).stdout


@pytest.mark.parametrize("command", ["restore", "import"])
def test_the_first_releases_backups_and_exports_load_whole(any_site, command):
    """Trusted ada called one message spam, and another spam and then ham. Bob called the first ham."""
    source = FIXTURES / "trusted/1.jsonl.gz"
    if command == "restore":
        (source := any_site.home / "old.db").write_bytes(
            gzip.decompress((FIXTURES / "trusted/0003.db.gz").read_bytes())
        )
    any_site.run("db", command, source)
    assert any_site.engine().classify(mail.spam()).verdict == "spam", "as a daemon sees it, with no rebuild of its own"
    assert [any_site.lessons(user) for user in (None, "ada", "bob")] == [(13, 13), (1, 1), (0, 1)]
    any_site.run("db", "check")
    any_site.run("forget", "--user=ada", "--all")
    assert any_site.lessons() == (12, 12)
    any_site.run("db", "check")
