"""A store that is missing, lost or damaged is never silently replaced or spoiled."""

import gzip
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData

from nbfilterd.common.domain import Label, StoreUnavailable
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.engine.upkeep.rebuild import prepare
from nbfilterd.store import files
from tests.store.test_transfer import FIXTURES
from tests.support import mail, models
from tests.support.daemon import Site


def lose(site):
    if "://" not in site.db:
        return Path(site.db).unlink()
    with site.engine().store.writing() as connection:
        (found := MetaData()).reflect(connection)
        return found.drop_all(connection)


def test_what_only_looks_makes_no_store(any_site):
    for command in (["check"], ["backup"], ["export"], ["rebuild"], ["expire"]):
        assert "there is no store" in any_site.run("db", *command, expect=1).stderr
    for command in (["stats"], ["history"], ["classify"], ["filter"], ["top-tokens"], ["undo", "--since=1d"]):
        said = any_site.run(*command, input=mail.spam()).stderr
        assert "there is no store" in said or command[0] == "undo"
    assert not any_site.engine().store.exists()
    assert list(any_site.home.iterdir()) == [any_site.config_path]


@pytest.mark.parametrize("mend", ["restore", "import"])
def test_a_lost_store_is_a_fault_until_it_is_restored(any_site, mend):
    running = mail.train(any_site.engine(), count=12)
    backup, export = any_site.run("db", "backup").stdout.strip(), any_site.run("db", "export").stdout
    lose(any_site)
    for work in (prepare, expire, lambda engine: engine.store.probe()):
        with pytest.raises(StoreUnavailable, match="is gone"):
            work(any_site.engine())
    for command in (["learn", "--spam"], ["stats"], ["db", "backup"]):
        assert "db restore" in any_site.run(*command, input=mail.spam(), expect=75).stderr
    assert "reason=error" in any_site.run("filter", input=mail.spam()).stdout
    any_site.run("db", mend, backup if mend == "restore" else "-", input=export)
    running.learn(mail.spam(), Label.SPAM)
    assert any_site.lessons() == (13, 12)
    any_site.run("db", "check")


def test_a_running_process_keeps_others_from_replacing_a_store_that_went_with_its_marker(site):
    running = mail.train(site.engine(), count=2)
    for path in site.home.glob("store.db*"):
        path.unlink()
    with pytest.raises(StoreUnavailable):
        running.store.probe()
    assert "remove" in site.run("learn", "--spam", input=mail.spam(), expect=75).stderr
    Path(f"{site.db}.marker").unlink()
    site.run("learn", "--spam", input=mail.spam())


def test_a_backup_copied_into_place_ignores_the_lost_stores_log_and_gets_its_own(site):
    running = mail.train(site.engine(), count=12)
    backup = site.run("db", "backup").stdout.strip()
    running.learn(mail.unfamiliar(), Label.SPAM)
    lose(site)
    assert Path(f"{site.db}-wal").stat().st_size
    shutil.copy(backup, site.db)
    site.run("db", "check")
    assert site.lessons() == (12, 12)
    with closing(sqlite3.connect(site.db)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_the_last_full_backup_outlasts_any_number_of_emptier_ones(site):
    site.configure("[store]\nbackups = 2")
    good = [Path(site.train(count=12).run("db", "backup").stdout.strip()) for _ in range(2)]
    site.run("undo", "--since=1d")
    empty = [Path(site.run("db", "backup").stdout.strip()) for _ in range(4)]
    assert sorted(good[0].parent.iterdir()) == [good[1], *empty[2:]]


def test_a_killed_restore_leaves_no_copy_of_the_backup(site, tmp_path):
    site.train(count=2)
    (old := tmp_path / "old.db").write_bytes(gzip.decompress((FIXTURES / "0003.db.gz").read_bytes()))
    script = (
        "import os; from nbfilterd.cli import main; from nbfilterd.store import tables;"
        "tables.clear = lambda _: os.kill(os.getpid(), 9); main()"
    )
    (scratch := tmp_path / "scratch").mkdir()
    environment = site.env | {"TMPDIR": str(scratch)}
    assert subprocess.run([sys.executable, "-c", script, "db", "restore", old], env=environment).returncode == -9
    assert [*site.home.glob("store.db.cache/*"), *scratch.iterdir()] == []
    assert site.lessons() == (2, 2)
    site.run("db", "restore", old)
    assert site.lessons() == (12, 12)


def test_only_abandoned_partial_files_are_removed(tmp_path):
    (left := tmp_path / ".x.nbfilterd-partial").write_bytes(b"mail")
    with files.replacing(tmp_path / "slow") as slow:
        slow.write_bytes(b"so far")
        with files.replacing(tmp_path / "quick"):
            assert (left.exists(), slow.exists()) == (False, True)


@pytest.fixture
def snapshot(site, monkeypatch):
    monkeypatch.setattr("nbfilterd.engine.models.loading.MAX_UNSAVED_BYTES", 0)
    site.train().classify(mail.spam())
    (path,) = site.home.glob("store.db.cache/*.model")
    return path


def flip(path, at):
    with path.open("r+b") as file:
        file.seek(at, 0 if at >= 0 else 2)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 0x40]))


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("at", [17, 3000, -50_000, -5000, -100, -1, None])
def test_a_damaged_snapshot_is_dropped(site, snapshot, is_loaded, at):
    engine, whole = site.engine(), snapshot.read_bytes()
    before = models.everything(engine if is_loaded else site.engine())
    if at is None:
        snapshot.write_bytes(whole[:5000])
    else:
        flip(snapshot, at)
    assert models.everything(engine) == before
    assert snapshot.read_bytes() == whole


def test_damage_that_nobody_has_noticed_reaches_neither_the_store_nor_a_new_snapshot(site, snapshot, monkeypatch):
    monkeypatch.setattr("nbfilterd.store.snapshots.Snapshot._looks", lambda _: None)
    monkeypatch.setattr("nbfilterd.store.snapshots._VERIFIED_SECONDS", 10**9)
    reader, writer = site.engine(), site.engine()
    held, _ = reader.models.current("").top, writer.models.current("")
    flip(snapshot, -5000)
    writer.forget(mail.spam(1000))
    site.run("db", "check")
    folded = snapshot.read_bytes()
    reader.models.save("", held)
    assert not snapshot.exists() or snapshot.read_bytes() == folded


def test_an_old_sqlite_is_named(site, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "3.35" in site.run("stats", expect=1).stderr


def test_postgresql_works_in_sql_ascii_and_is_refused_in_a_narrow_encoding(tmp_path, postgresql_server):
    import psycopg

    server = f"postgresql://filter@127.0.0.1:{postgresql_server.port}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        for encoding in ("sql_ascii", "latin1"):
            connection.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    site = Site(tmp_path / "site", db=f"{server}/sql_ascii")
    site.run("learn", "--spam", "--user=안녕", input=mail.spam())
    assert site.lessons("안녕") == (1, 0)
    assert "UTF8" in site.run("--db", f"{server}/latin1", "learn", "--spam", input=mail.spam(), expect=1).stderr
