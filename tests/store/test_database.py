import os
import pwd
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nbfilterd.common.domain import Label, StoreUnavailable
from nbfilterd.store import migrate, tables
from tests.support import mail
from tests.support.daemon import Site


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_make_the_schema_that_the_code_expects(engine):
    with engine.store.backend.engine.begin() as connection:
        migrate.upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


@pytest.mark.parametrize("revision", migrate.revisions())
def test_a_store_of_every_revision_is_migrated_after_a_backup(any_site, revision):
    backend = any_site.engine().store.backend
    with backend.engine.begin() as connection:
        backend.begin(connection, write=True)
        migrate.upgrade(connection, revision)
        connection.exec_driver_sql("INSERT INTO settings VALUES ('kept', 'yes')")
    engine = any_site.engine()
    assert engine.learn(mail.spam(), Label.SPAM) == "learned"
    with engine.store.reading() as connection:
        assert connection.exec_driver_sql("SELECT value FROM settings WHERE name = 'kept'").scalar() == "yes"
    saved = [sql(path, "SELECT * FROM alembic_version") for path in backend.backup_folder.glob("*")]
    assert saved == ([] if revision == migrate.revisions()[-1] else [[(revision,)]])


def test_a_migration_that_fails_changes_nothing(site, monkeypatch):
    upgrade = migrate.upgrade
    with site.engine().store.backend.engine.begin() as connection:
        upgrade(connection, migrate.revisions()[0])
    before = sql(site.db, "SELECT * FROM sqlite_master")

    def fail_at_the_end(connection):
        upgrade(connection)
        connection.exec_driver_sql("not SQL")

    monkeypatch.setattr(migrate, "upgrade", fail_at_the_end)
    site.run("stats", expect=75)
    assert sql(site.db, "SELECT * FROM sqlite_master") == before


def test_a_store_from_a_newer_release_is_refused_untouched(site):
    site.train()
    sql(site.db, "UPDATE alembic_version SET version_num = '9999'")
    before = Path(site.db).read_bytes()
    for command in (["stats"], ["db", "rebuild"], ["learn", "--spam"]):
        assert "newer nbfilterd" in site.run(*command, input=mail.spam(), expect=1).stderr
    assert Path(site.db).read_bytes() == before


def test_another_programs_database_is_left_alone(site):
    sql(site.db, "CREATE TABLE bookmarks (url)")
    assert "not an nbfilterd store" in site.run("stats", expect=1).stderr
    assert sql(site.db, "SELECT name FROM sqlite_master") == [("bookmarks",)]


def test_processes_that_start_together_make_one_store(any_site):
    starting = [any_site.spawn("web-link", "--revoke", stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in starting] == [0, 0, 0]


def test_every_file_is_private_and_root_leaves_them_to_the_folders_owner(site, monkeypatch):
    monkeypatch.setattr("nbfilterd.engine.models.loading.MAX_UNSAVED_BYTES", 0)
    owner = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else os.geteuid()
    os.chown(site.home, owner, -1)
    site.train().run("db", "backup")
    still_open = site.engine()
    still_open.classify(mail.spam())
    made = [path for path in site.home.rglob("*") if path != site.config_path]
    assert {".db", ".db-wal", ".db-shm", ".model", ".cache", ".backups", ".marker"} == {path.suffix for path in made}
    assert {(path.stat().st_uid, stat.S_IMODE(path.stat().st_mode) & 0o077) for path in made} == {(owner, 0)}


def test_a_locked_store_fails_a_lesson_as_temporary_and_still_scores(site, monkeypatch):
    monkeypatch.setattr("nbfilterd.store.backends.LOCK_WAIT_SECONDS", 0.1)
    site.train()
    with closing(sqlite3.connect(site.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in site.run("learn", "--spam", input=mail.spam(), expect=75).stderr
        assert site.classify(mail.spam())["verdict"] == "spam"
    site.run("learn", "--spam", input=mail.spam())


def test_no_lesson_is_written_to_a_file_that_has_been_removed(site, tmp_path):
    engine = mail.train(site.engine())
    for path in site.home.glob("store.db*"):
        path.unlink()
    with pytest.raises(StoreUnavailable, match="is gone"):
        engine.learn(mail.spam(), Label.SPAM)
    shutil.copy(Site(tmp_path / "other").train(count=3).db, site.db)
    engine.learn(mail.spam(), Label.SPAM)
    assert site.lessons() == (4, 3)


def test_a_lease_has_one_holder_at_a_time(engine):
    store = engine.store
    assert [store.lease("work", holder, 60) for holder in ("a", "b", "a")] == [True, False, True]
    store.release("work", "b")
    assert not store.lease("work", "b", 60)
    store.lease("work", "a", -1)
    assert store.lease("work", "b", 60)


@pytest.mark.parametrize(
    ("db", "cause"),
    [
        ("mysql://localhost/mail", "SQLite file or a postgresql://"),
        ("postgresql://localhost:port/mail", "malformed"),
        ("/dev/null/store.db", "cannot open the store"),
    ],
)
def test_a_wrong_store_is_named_in_one_line(site, db, cause):
    (line,) = site.run("--db", db, "stats", expect=1).stderr.splitlines()
    assert cause in line


def test_the_databases_password_is_never_shown(site, postgresql_server):
    url = postgresql_server.new_database().replace("filter@", "filter:hunter2@") + "&password=hunter2"
    shown = (
        site.run("--db", url, "stats").output
        + site.run("--db", url.replace("/postgres?", "/no?"), "stats", expect=75).output
    )
    assert "127.0.0.1" in shown
    assert "hunter2" not in shown
