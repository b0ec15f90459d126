"""What is kept for review, in what order it is listed, and when it goes."""

import asyncio
import subprocess
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from nbfilterd.common.domain import DAY, SHARED, Judgement, Label, Reason, StoreUnavailable, Verdict
from nbfilterd.config import Config
from nbfilterd.config.web import Web
from nbfilterd.daemon import journal
from nbfilterd.engine.deliveries.record import Copy, _record, save_copies, summarise
from nbfilterd.engine.reports import review
from nbfilterd.engine.upkeep.records import Trimmer
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.identity import identity
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.store import reviews
from nbfilterd.store.reviews import Scope
from tests.support import mail
from tests.support.daemon import Site
from tests.support.web import serving

HAM = Judgement(Verdict.HAM, Reason.SCORE)


def record(subject, verdict="ham", user="ada", age=0.0, score=0.5, sender="someone@example.test"):
    raw = mail.message(subject, sender=sender)
    return _record(copy_of(raw, user, Judgement(Verdict(verdict), Reason.SCORE, score), age))


def copy_of(raw, user="ada", judgement=HAM, age=0.0):
    message = summarise(raw, read_excerpt(raw), Config(web=Web(review=True)))
    return Copy(message, user, judgement, time.time() - age, "milter", "", "", is_filed=True)


def keep(engine, *records, host="here"):
    with engine.store.writing() as connection:
        reviews.save(connection, host, records)


def listed(engine, user=SHARED, skipped=0, **scope):
    return [entry.excerpt.header("subject") for entry in review.judged(engine, Scope(user, 0, **scope), skipped)[1]]


def on_disk(site):
    """Read by another process, since closing a file here would drop this one's SQLite locks on it."""
    return subprocess.check_output(["cat", *filter(Path.is_file, site.home.glob("store.db*"))])


def recording(engine, **keys):
    engine.config = replace(engine.config, web=Web(**{"review": True} | keys))
    return engine, journal.Journal()


def save(recorder, *records):
    engine, rows = recorder
    for each in records:
        raw = mail.message(Excerpt.unpack(each.excerpt).header("subject"))
        rows.add(save_copies, copy_of(raw, age=time.time() - each.seen_at))
    asyncio.run(rows.write(engine))
    Trimmer(engine).step()


def test_unanswered_unsure_mail_comes_first_across_pages(engine):
    keep(engine, *[record(f"unsure {n}", "unsure", age=1000 + n) for n in range(60)])
    keep(engine, *[record(f"spam {n}", "spam", age=n) for n in range(60)])
    review.teach(engine, review.find(engine, "ada", record("unsure 0").identity, 0), Label.HAM)
    pages = [subject for skipped in (0, 50, 100, 150) for subject in listed(engine, skipped=skipped)]
    assert pages == [*(f"unsure {n}" for n in range(1, 60)), *(f"spam {n}" for n in range(60)), "unsure 0"]
    assert listed(engine, verdict=Verdict.SPAM, skipped=50) == [f"spam {n}" for n in range(50, 60)]
    assert review.judged(engine, Scope("ada", 0), 0)[0] == ({"unsure": 60, "spam": 60}, 59)


def test_search_is_by_sender_and_subject_in_any_case_and_literal(engine):
    keep(engine, record("ÜBER 50% off", sender="Émile <e@shop.example>"), record("Rates at 50 or less"))
    for search in ("über", "ÉMILE off", "shop.example", "50%"):
        assert listed(engine, search=search) == ["ÜBER 50% off"]
    assert listed(engine, search="_") == listed(engine, "bob", search="über") == []


def test_a_message_judged_again_is_listed_once(engine):
    keep(engine, record("twice", "unsure"), record("twice", "ham"))
    keep(engine, record("twice", "spam"))
    assert review.judged(engine, Scope("ada", 0), 0)[0].verdicts == {"spam": 1}


def test_the_histogram_counts_judged_scores(engine):
    keep(engine, *[record(f"{score}", score=score) for score in (0, 0.24, 0.25, 0.99, 1)])
    keep(engine, record("untrained")._replace(reason=Reason.UNTRAINED))
    with engine.store.reading() as connection:
        assert reviews.histogram(connection, Scope("ada", 0), 4) == [2, 1, 0, 2]


def test_records_expire_by_age_and_by_number(engine):
    save(recording(engine), record("fresh", age=13 * DAY), record("stale", age=15 * DAY))
    assert listed(engine) == ["fresh"]
    crowded = recording(engine, max_records=2)
    for age in (3, 2, 1):
        save(crowded, record(f"age {age}", age=age))
    assert listed(engine) == ["age 1", "age 2"]


def test_turning_review_off_spares_what_other_machines_keep(engine):
    keep(engine, record("theirs"), host="another machine")
    save(recording(engine), record("ours"))
    save(recording(engine, review=False), record("late"))
    assert listed(engine) == ([] if engine.store.name.endswith(".db") else ["theirs"])


def test_records_wait_for_the_store_in_a_bounded_buffer(site, monkeypatch):
    def away():
        raise StoreUnavailable("away")

    engine = site.engine()
    monkeypatch.setattr(journal, "MAX_UNWRITTEN_BYTES", 2000)
    waiting = recording(engine)
    with monkeypatch.context() as outage:
        outage.setattr(engine.store, "writing", away)
        for number in range(20):
            save(waiting, record(f"number {number}"))
    save(waiting)
    assert "number 0" in listed(engine)
    assert len(listed(engine)) < 5


@pytest.mark.parametrize("arguments", [("--all",), ()], ids=["all", "one"])
def test_forget_erases_records_too(any_site, engine, arguments):
    keep(engine, record("confidential"), record("confidential", user="bob"))
    any_site.run("forget", "--user", "ada", *arguments, input=mail.message("confidential"))
    assert (listed(engine, "ada"), listed(engine, "bob")) == ([], ["confidential"])


def test_forget_leaves_no_trace_of_a_message_that_was_never_learned(site):
    engine = site.engine()  # kept open, as by a daemon, so that the write-ahead log stays
    keep(engine, record("confidential"))
    assert b"confidential" in on_disk(site)
    site.run("forget", "--user", "ada", input=mail.message("confidential"))
    assert b"confidential" not in on_disk(site)


def test_a_click_teaches_what_the_whole_message_would(site, tmp_path):
    raw, twin = mail.unfamiliar(), Site(tmp_path / "twin").train()
    engine = site.train().engine()
    keep(engine, _record(copy_of(raw, "ada", engine.classify(raw, "ada"))))
    for label in (Label.HAM, Label.SPAM):
        review.teach(engine, review.find(engine, "ada", identity(raw), 0), label)
        twin.run("learn", f"--{label}", "--user", "ada", input=raw)
    assert site.classify(mail.unfamiliar(1), "--user", "ada") == twin.classify(mail.unfamiliar(1), "--user", "ada")
    assert site.stats("ada")["corrections"] == {"spam_judged_unsure": 1}
    site.run("db", "check")


def test_undo_puts_back_the_earlier_label_and_reaches_the_shared_model(site):
    site.configure("[users]\ntrusted = ['ada']")
    engine, kept = site.engine(), record("mistaken")
    keep(engine, kept)
    for label in (Label.HAM, Label.SPAM):
        review.teach(engine, review.find(engine, "ada", kept.identity, 0), label)
    for expected in ((0, 1), (0, 0)):
        review.take_back(review.find(engine, "ada", kept.identity, 0), engine)
        assert site.lessons("ada") == site.lessons() == expected


def test_neither_records_nor_the_secret_are_exported_and_no_record_is_backed_up(site, tmp_path):
    site.configure("[web]\nreview = true")
    site.train().run("web-link")
    keep(site.engine(), record("confidential"))
    site.run("db", "export", tmp_path / "export")
    site.run("db", "backup", tmp_path / "backup")
    assert reviews.SECRET not in (tmp_path / "export").read_text()
    assert b"confidential" not in (tmp_path / "export").read_bytes() + (tmp_path / "backup").read_bytes()


def test_the_daemon_keeps_records_only_while_review_is_on(site):
    with serving(site, review=False) as web:
        web.judge("ada", mail.message("before"))
        web.configure(review=True)
        web.daemon.reload()
        web.daemon.wait_for_log("reloaded")
        web.keep("ada", mail.message("confidential"))
        assert web.signed_in("ada").listed() == ["confidential"]
        assert b"confidential" in on_disk(site)
        web.configure(review=False)
        web.daemon.reload()
        web.daemon.wait_for_log("review-records-erased")
        web.judge("ada", mail.message("confidential too"))
    assert b"confidential" not in on_disk(site)
