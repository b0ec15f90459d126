"""A `~`, a huge number or a bad row gets one clear line, or the answer that was meant."""

import json
import subprocess

import pytest

from nbfilterd.config import load_config
from nbfilterd.store import marks
from tests.support import mail


@pytest.mark.parametrize(
    "config",
    [
        '[text]\nstop_words_file = "~nosuchuser/x"',
        '[store]\ndb = "~nosuchuser/x"',
        '[text]\nsynonyms_file = "a\\u0000b"',
        "[daemon]\ndeadline_seconds = nan",
        "[daemon]\nworkers = 99999999999",
        f"[store]\nbackups = {'9' * 5000}",
    ],
    ids=lambda config: config[:40],
)
def test_a_bad_config_is_one_line_and_filter_still_passes_the_mail(site, config):
    site.configure(config)
    assert len(site.run("stats", expect=1).stderr.splitlines()) == 1
    assert site.run("filter", input=mail.spam(), expect=75).stdout_bytes == mail.spam()


def test_filter_passes_the_mail_whatever_fails(site, monkeypatch):
    monkeypatch.setattr("nbfilterd.cli.classify.stamp", lambda *_: 1 / 0)
    assert site.run("filter", input=mail.spam(), expect=75).stdout_bytes == mail.spam()


def test_huge_limits_mean_no_limit(any_site):
    keys = ("lesson_days", "placement_days", "max_placements", "max_shared_lessons", "backups")
    any_site.configure("[daemon]\ndeadline_seconds = inf\n[store]\n" + "".join(f"{key} = {10**30}\n" for key in keys))
    any_site.train(count=2).run("db", "expire")
    any_site.run("db", "backup")
    assert load_config(any_site.config_path).daemon.deadline_seconds == 1_000_000


@pytest.mark.parametrize(
    ("since", "undone"), [("9999999d", 4), ("9" * 400 + "w", 4), ("0001-01-01", 4), ("9999-12-31T23:59-23:00", 0)]
)
def test_any_moment_will_do(site, since, undone):
    assert len(site.train(count=2).run("history", "--since", since).stdout.splitlines()) == undone
    assert f"undid {undone} " in site.run("undo", "--since", since).stdout


@pytest.mark.parametrize(
    "command",
    [
        ["--db", "~nosuch/x", "stats"],
        ["history", "--limit", 10**30],
        ["top-tokens", "--top", 10**30],
        ["explain", "--top", 10**30, "--text", "hello"],
        ["stats", "--user", "\udcff"],
    ],
    ids=ascii,
)
def test_odd_options_are_refused_clearly(site, command):
    assert site.train(count=2).run(*command, expect=None).exit_code in (1, 2)


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [
        ("settings", "value", "{not JSON"),
        ("settings", "value", "[1]"),
        ("lessons", "learned_at", 1e300),
        ("lessons", "shared_coefficient", 10**30),
        ("lessons", "user", "a\0b"),
        ("lessons", "identity", "AAAA"),  # in every row
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(any_site, table, column, value):
    lines = list(map(json.loads, any_site.train(count=2).run("db", "export").stdout.splitlines()))
    for line in lines:
        if line.get("table") == table:
            line["row"][column] = value
    said = any_site.run("db", "import", "--replace", input="\n".join(map(json.dumps, lines)), expect=1).stderr
    assert ("twice" if column == "identity" else "line ") in said
    assert any_site.lessons() == (2, 2)


def test_a_damaged_mark_counts_as_none(engine):
    with engine.store.writing() as connection:
        marks.save(connection, "ada", "imap state ada", ["not", "a", "state"])
        assert marks.account_states(connection) == []
        assert marks.load(connection, "ada", "imap state ada", marks.AccountState) is None


def test_a_row_that_was_edited_by_hand_is_one_line(site):
    with site.train(count=2).engine().store.writing() as connection:
        connection.exec_driver_sql("UPDATE lessons SET label = 'eggs'")
    process = site.spawn("history", stderr=subprocess.PIPE, text=True)
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, "eggs" in line) == (70, True)
