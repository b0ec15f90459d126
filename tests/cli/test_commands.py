import json
import re
import subprocess
import sys
import time
from email.message import EmailMessage
from pathlib import Path

import pytest
from sqlalchemy import update

from nbfilterd.common.domain import DAY
from nbfilterd.store import activity, schema
from tests.support import mail

STAMP = rb"X-Nbfilterd: (\w+); score=\d\.\d{4}; robinson=\d\.\d{4}; reason=(\w+)\n"


def test_classify_gives_a_line_per_message_and_goes_on_past_a_bad_one(site, tmp_path):
    folder = mail.write_folder(tmp_path / "mail", [mail.spam(), b"\x1f\x8b\x08", mail.ham()])
    (folder / "\x1b[2Jname").write_bytes(mail.ham(1))
    result = site.train().run("classify", folder)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ham", "spam", "ham"]
    assert "\\x1b[2Jname" in result.stdout
    assert "00001.eml: cannot be unpacked: it is compressed, and damaged" in result.stderr
    assert set(site.classify(mail.spam())) == {"source", "verdict", "score", "robinson", "reason"}


def test_filter_stamps_and_changes_nothing_else(site):
    raw = mail.spam() + b"\xff\0 no line end"
    untrained = site.run("filter", input=b"X-Spam-Flag: YES\n" + raw).stdout_bytes
    assert re.fullmatch(STAMP + re.escape(raw), untrained).groups() == (b"unsure", b"untrained")
    trained = site.train().run("filter", input=raw).stdout_bytes
    assert re.fullmatch(STAMP + b"X-Spam-Flag: YES\n" + re.escape(raw), trained)[1] == b"spam"


def test_filter_passes_mail_on_when_we_fail(site):
    Path(site.db).write_bytes(b"rot" * 1000)
    result = site.run("filter", input=mail.spam())
    assert re.fullmatch(STAMP + re.escape(mail.spam()), result.stdout_bytes).groups() == (b"unsure", b"error")
    assert "not a database" in result.stderr
    site.configure("[scoring]\nscorrer = 1")
    assert site.run("filter", input=mail.spam(), expect=75).stdout_bytes == mail.spam()


def test_filter_leaves_an_opted_out_users_mail_alone(site):
    site.train().configure('[users]\nopted_out = ["ada"]')
    assert site.run("filter", "--user", "Ada+x", input=mail.spam()).stdout_bytes == mail.spam()


def test_learn_and_forget(site):
    assert site.run("learn", "--spam", input=mail.spam()).stdout == "-: learned as spam\n"
    assert site.run("learn", "--ham", input=mail.spam()).stdout == "-: relabelled as ham\n"
    assert site.lessons() == (0, 1)
    assert site.run("forget", input=mail.spam()).stdout == "-: forgotten\n"
    assert site.lessons() == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "raw", "cause"),
    [
        (["learn", "--spam"], b"", "empty"),
        (["learn", "--spam", "--user", ""], mail.spam(), "--user is empty"),
        (["learn", "--spam", "--attached"], mail.spam(), "no message is attached"),
        (["learn", "--spam", "imap:nobody/Junk"], b"", "no [[imap]] account"),
    ],
)
def test_what_cannot_be_learned_is_named(site, arguments, raw, cause):
    (line,) = site.run(*arguments, input=raw, expect=1).stderr.splitlines()
    assert cause in line
    assert site.lessons() == (0, 0)


def test_a_report_teaches_its_attachments_and_nothing_of_itself(site):
    report = EmailMessage()
    report.set_content("These came today.")
    for number in (1, 2):
        report.add_attachment(mail.spam(number), "application", "octet-stream", filename=f"{number}.eml")
    site.run("learn", "--spam", "--attached", input=report.as_bytes())
    assert site.lessons() == (2, 0)
    assert "already known" in site.run("learn", "--spam", input=mail.spam(2)).stdout


def test_history_undo_and_erasing_a_user(site):
    site.train("ada", count=3)
    since = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(time.time() - 60))
    with site.engine().store.writing() as connection:
        connection.execute(update(schema.lessons).values(learned_at=schema.lessons.c.learned_at - DAY))
    site.run("learn", "--ham", "--user=ada", input=mail.spam(1000))
    site.run("learn", "--ham", "--user=ada", input=mail.message("Lunch \x07?"))
    listed = site.run("history", "--user=ada", "--since=1h", "--json").stdout.splitlines()
    assert [json.loads(line)["origin"] for line in listed] == ["correction"] * 2
    first = site.run("history", "--user=ada", "--limit=1")
    assert (first.stdout.count("\n"), "Lunch" in first.stdout, "are more" in first.stderr) == (1, True, True)
    assert "would undo 2 lessons" in site.run("undo", "--user=ada", "--since", since, "--dry-run").stdout
    assert site.lessons("ada") == (2, 5)
    assert "putting back 1 earlier" in site.run("undo", "--user=ada", "--since", since).stdout
    assert site.lessons("ada") == (3, 3)
    assert "cannot read '01/02/2027'" in site.run("undo", "--since", "01/02/2027", expect=2).stderr
    site.run("forget", "--all", expect=2)
    site.run("forget", "--user=ada", "--all")
    assert site.lessons("ada") == (0, 0)


def test_stats_shows_the_error_rates_that_corrections_reveal(site):
    with site.train().engine().store.writing() as connection:
        activity.add(connection, {("ada", "ham"): 49, ("ada", "spam"): 11, ("bob", "unsure"): 20})
    misjudged = b"X-Nbfilterd: spam; score=0.9999; robinson=1.0000; reason=score\n" + mail.ham()
    site.run("learn", "--ham", "--user=ada", input=misjudged)
    ada, everyone = site.stats("ada"), site.stats()
    assert (ada["ham_in_spam_rate"], ada["spam_in_inbox_rate"], ada["unsure_rate"]) == (1 / 50, 0, 0)
    assert (everyone["unsure_rate"], everyone["warnings"]) == (0.25, [])
    assert "ham sent to Spam: 2.00%" in site.run("stats").stdout


def test_stats_warns_of_lopsided_and_stalled_training(site, tmp_path):
    site.train(count=10).run("train-from-folder", "--spam", mail.write_mbox(tmp_path / "m", map(mail.spam, range(100))))
    with site.engine().store.writing() as connection:
        connection.execute(update(schema.lessons).values(learned_at=time.time() - 100 * DAY))
    lopsided, stalled = site.stats()["warnings"]
    assert ("110 spam and 10 ham" in lopsided, "stalled" in stalled) == (True, True)


def test_judging_a_message_imports_nothing_that_only_other_work_needs(site):
    code = "import sys, nbfilterd.cli.root as r; r.cli(['classify'], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=mail.spam(), env=site.train().env, capture_output=True, check=True
    )
    verdict, *modules = done.stdout.decode().split()
    assert verdict == "spam"
    assert not {"sqlalchemy.dialects.postgresql", "alembic", "dkim", "imapclient", "multiprocessing"} & set(modules)


def test_help_imports_nothing_heavy():
    code = "import sys, nbfilterd.cli.root as r; r.cli(['--help'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "classify" in modules, "the help was not printed"
    assert not {"numpy", "sqlalchemy", "msgspec"} & set(modules)
