"""What is kept for review, how it is listed and answered, and when it goes."""

import asyncio
import subprocess
import time
from pathlib import Path

import pytest
from msgspec.structs import replace
from sqlalchemy import update

from nbfilterd.common.domain import DAY, SHARED, Judgement, Label, Origin, Reason, Role, StoreUnavailable, Verdict
from nbfilterd.config import Config
from nbfilterd.config.web import Web
from nbfilterd.daemon import journal
from nbfilterd.engine.deliveries.record import Copy, save_copies, summarise
from nbfilterd.engine.reports import trace
from nbfilterd.engine.reports.readiness import readiness
from nbfilterd.engine.review import answering, items, listing
from nbfilterd.engine.review.grouping import grouped
from nbfilterd.engine.review.listing import Scope, Selection
from nbfilterd.engine.upkeep.records import Trimmer
from nbfilterd.mail.identity import identity
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.store import retention, reviews, schema, stays
from nbfilterd.store.stays import Stay
from tests.support import mail, models
from tests.support.daemon import Site
from tests.support.web import serving


def copy(subject, verdict="ham", user="ada", age=0.0, score=0.5, reason="score", **fields):
    raw = subject if isinstance(subject, bytes) else mail.message(subject, **fields)
    message = summarise(raw, read_excerpt(raw), Config(web=Web(review=True)))
    judgement = Judgement(Verdict(verdict), Reason(reason), score)
    return Copy(message, user, judgement, time.time() - age, "milter", "", "", is_filed=True)


def keep(engine, *copies, **keys):
    engine.config = replace(engine.config, web=Web(**{"review": True} | keys))
    save_copies(engine, copies)
    Trimmer(engine).step()
    return items.find(engine, [(each.user, each.message.identity) for each in copies])


def subjects(found):
    return [item.excerpt.header("subject") for item in found]


def listed(engine, user=SHARED, **scope):
    return subjects(listing.judged(engine, Scope(user, **scope)).items)


def fresh(engine, some):
    return items.find(engine, [item.key for item in some])


def on_disk(site):
    """Read by another process, since closing a file here would drop this one's SQLite locks on it."""
    return subprocess.check_output(["cat", *filter(Path.is_file, site.home.glob("store.db*"))])


def test_answering_a_page_makes_the_next_skip_nothing(engine, monkeypatch):
    monkeypatch.setattr(listing, "BACKLOG_PAGE_SIZE", 5)
    keep(engine, *[copy(f"unsure {n}", "unsure", age=n) for n in range(8)], copy("spam", "spam"))
    first = listing.judged(engine, Scope("ada", is_waiting=True))
    answering.teach(engine, "ada", first.items[:4], Label.HAM, may_move=False)
    assert listed(engine, is_waiting=True, before=first.older) == ["unsure 5", "unsure 6", "unsure 7"]
    assert listing.counts(engine, "ada", "") == ({"unsure": 8, "spam": 1, "ham": 0}, 4, 0)


def test_search_finds_a_sender_as_people_paste_it_and_is_literal(engine):
    keep(engine, copy("ÜBER 50% off", sender="Émile Søren <e@shop.example>"), copy("Rates at 50 or less"))
    pasted = (
        "Émile Søren <e@shop.example>",
        '"Soren, Emile" <E@shop.example>;',
        "mailto:e@shop.example",
        "E\u0301mile",
    )
    for search in (*pasted, "uber", "ÉMILE off", "shop.example", "50%"):
        assert listed(engine, search=search) == ["ÜBER 50% off"], search
    assert listed(engine, search="_") == listed(engine, "bob", search="über") == listed(engine, search="<>") == []


def test_one_senders_mail_and_near_copies_are_grouped_but_never_a_forgery_with_the_real_thing(site):
    site.configure("[text]\nauthentication_host = 'mx.test'")
    text = " ".join(mail.SPAM_WORDS)
    checked = {
        result: f"Authentication-Results: mx.test; dmarc={result} header.from=bank.example\n"
        for result in ("pass", "fail")
    }
    found = keep(
        site.engine(),
        *[copy(f"Offer {n}", body=f"Dear {n} {text}", sender=f"a@{n}.example") for n in range(3)],
        *[copy(f"News {n}", body=f"Item {n}", sender="news@club.example") for n in range(2)],
        *[
            copy(result, body=" ".join(mail.HAM_WORDS), sender="a@bank.example", headers=checked[result])
            for result in checked
        ],
    )
    assert list(map(subjects, grouped(found))) == [
        ["Offer 0", "Offer 1", "Offer 2"],
        ["News 0", "News 1"],
        ["pass"],
        ["fail"],
    ]
    assert [item.can_list_sender for item in found[-2:]] == [True, False]


def test_the_histogram_has_the_verdicts_that_were_given(engine):
    keep(engine, copy("a", score=0.24), copy("b", "spam", score=1), copy("c", "ham", score=0.99, reason="allowed"))
    keep(engine, copy("untrained", "unsure", reason="untrained"))
    with engine.store.reading() as connection:
        assert reviews.histogram(connection, "ada", 4) == [{"ham": 1}, {}, {}, {"spam": 1, "ham": 1}]


def test_records_expire_by_age_and_by_number(engine):
    keep(engine, copy("fresh", age=13 * DAY), copy("stale", age=15 * DAY), copy("ancient", age=31 * DAY))
    assert (listed(engine), len(list(trace.trace(engine, trace.Query(), None)))) == (["fresh"], 2)
    engine.config = replace(engine.config, store=replace(engine.config.store, max_traces=3))
    keep(engine, *[copy(f"age {age}", age=age) for age in (3, 2, 1)], max_records=2)
    assert (listed(engine), len(list(trace.trace(engine, trace.Query(), None)))) == (["age 1", "age 2"], 3)


def test_unsure_mail_is_listed_for_as_long_as_it_lies_in_the_folder(engine):
    old = {name: copy(name, "unsure", age=90 * DAY) for name in ("lying", "deleted")}
    lying, deleted = (
        Stay(it.message.identity, it.seen_at, "box", "Unsure", name, Role.UNSURE, b"") for name, it in old.items()
    )
    with engine.store.writing() as connection:
        stays.save(connection, "ada", [lying, deleted._replace(left_at=time.time())])
    keep(engine, *old.values(), copy("unwatched", "unsure", age=20 * DAY))
    assert listed(engine, is_waiting=True) == listed(engine) == ["unwatched", "lying"]
    keep(engine, *[copy(f"new {n}", age=n) for n in range(4)], max_records=4)
    assert listed(engine) == ["new 0", "new 1", "unwatched", "lying"]


def test_turning_review_off_spares_what_other_machines_keep(engine):
    keep(engine, copy("theirs"))
    with engine.store.writing() as connection:
        connection.execute(update(schema.reviews).values(host="another machine"))
    keep(engine, copy("ours"))
    keep(engine, copy("late"), review=False)
    assert listed(engine) == ([] if engine.store.name.endswith(".db") else ["theirs"])


def test_records_wait_for_the_store_in_a_bounded_buffer(site, monkeypatch):
    def away():
        raise StoreUnavailable("away")

    engine, rows = site.engine(), journal.Journal()
    keep(engine)
    monkeypatch.setattr(journal, "MAX_UNWRITTEN_BYTES", 2000)
    with monkeypatch.context() as outage:
        outage.setattr(engine.store, "writing", away)
        for number in range(20):
            rows.add(save_copies, copy(f"number {number}"))
            asyncio.run(rows.write(engine))
    asyncio.run(rows.write(engine))
    assert "number 0" in listed(engine)
    assert len(listed(engine)) < 5


@pytest.mark.parametrize("arguments", [("--all",), ()], ids=["all", "one"])
def test_forget_erases_records_too(any_site, engine, arguments):
    hers, _ = keep(engine, copy("confidential"), copy("confidential", user="bob"))
    answering.teach(engine, "ada", [hers], Label.SPAM, may_move=False)
    answering.undo(engine, "ada", [hers], may_move=False)
    any_site.run("forget", "--user", "ada", *arguments, input=mail.message("confidential"))
    assert (fresh(engine, [hers]), listed(engine, "bob")) == ([], ["confidential"])


def test_forget_leaves_no_trace_of_a_message_that_was_never_learned(site):
    engine = site.engine()  # kept open, as by a daemon, so that the write-ahead log stays
    keep(engine, copy("confidential", sender="informer@example.test"))
    assert b"confidential" in on_disk(site)
    site.run("forget", "--user", "ada", input=mail.message("confidential", sender="informer@example.test"))
    assert b"confidential" not in on_disk(site)
    assert b"informer" not in on_disk(site)


def test_a_click_teaches_what_the_whole_message_would(site, tmp_path):
    raw, twin, engine = mail.unfamiliar(), Site(tmp_path / "twin").train(), site.train().engine()
    found = keep(engine, copy(raw, "unsure"))
    for label in (Label.HAM, Label.SPAM):
        answering.teach(engine, "ada", found, label, may_move=False)
        twin.run("learn", f"--{label}", "--user", "ada", input=raw)
    assert site.classify(mail.unfamiliar(1), "--user", "ada") == twin.classify(mail.unfamiliar(1), "--user", "ada")
    assert site.stats("ada")["corrections"] == {"spam_judged_unsure": 1}
    site.run("db", "check")


def test_an_undo_of_many_leaves_every_model_and_can_be_reversed(any_site, engine):
    def counts():
        return [models.counts(engine, user) for user in (SHARED, "ada")], any_site.lessons("ada")

    keep(mail.train(engine, count=12))
    before = counts()
    engine.learn(mail.ham(1), Label.SPAM, "ada")
    engine.learn(mail.spam(2), Label.SPAM, "ada", Origin.INFERRED)
    taught, hers = counts(), items.find(engine, [("ada", identity(raw)) for raw in (mail.ham(1), mail.spam(2))])
    assert hers[0].lesson.models == [SHARED, "ada"]
    assert (answering.undo(engine, "ada", hers, may_move=False), counts()) == (2, before)
    undone = listing.learned(engine, Selection(SHARED, only_undone=True), "", None).items
    assert (answering.redo(engine, "ada", undone, may_move=False), counts()) == (2, taught)
    assert [(item.lesson.origin, item.undone) for item in fresh(engine, hers)] == [
        ("correction", None),
        ("inferred", None),
    ]
    any_site.run("db", "check")


def test_the_administrator_lists_and_searches_everybodys_lessons_shared_or_not(any_site):
    any_site.configure("[users]\nshare = false")
    engine = mail.train(any_site.engine(), count=30)
    engine.learn(mail.message("Grüße", sender="Zoë <z@far.invalid>"), Label.HAM, "ada")
    first = listing.learned(engine, Selection(SHARED), "", None)
    second = listing.learned(engine, Selection(SHARED), "", first.older)
    assert (len({item.key for item in first.items + second.items}), second.older) == (61, None)
    for selection, search in (
        (Selection(SHARED), "zoe GRUSSE"),
        (Selection(SHARED), "ada"),
        (Selection(SHARED, True), ""),
    ):
        assert subjects(listing.learned(engine, selection, search, None).items) == ["Grüße"]
    assert listing.learned(engine, Selection("bob"), "zoe", None).items == []
    engine.store.close()


def test_neither_records_nor_the_secret_are_exported_and_no_record_is_backed_up(site, tmp_path):
    site.configure("[web]\nreview = true")
    site.train().run("web-link")
    keep(site.engine(), copy("confidential", sender="confidential@example.test"))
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


def test_a_new_install_says_what_is_missing_and_shows_progress(site):
    with serving(site.train(count=3)) as web:
        site.configure(f"[web]\nlisten = '127.0.0.1:{web.port}'\nreview = true")
        web.daemon.reload()
        web.daemon.wait_for_log("reloaded")
        admin, ada = web.signed_in().read("/review"), web.signed_in("ada").read("/")
    for words in ("No door is on", "nbfilterd init", "Spam: 3 of 10", "nbfilterd train-from-folder"):
        assert words in admin
        assert (words in ada) is ("nbfilterd" not in words)


@pytest.mark.parametrize(
    ("field", "typed", "address"),
    [
        ("eve@evil.example (Boss <boss@bank.example>)", "eve@evil.example", "eve@evil.example"),
        ("<eve@evil.example> =?utf-8?q?=3Cboss@bank.example=3E?=", "@evil.example", "eve@evil.example"),
        ("jo@xn--bcher-kva.example", "Jo@bücher.example", "jo@xn--bcher-kva.example"),
        ("jo@bücher.example", "@bücher.example", "jo@xn--bcher-kva.example"),
        ("jo@far.example (Jo Doe)", "Doe, Jo", "jo@far.example"),
    ],
)
def test_trace_goes_by_the_address_that_the_rules_go_by(engine, field, typed, address):
    keep(engine, copy("hello", sender=field))
    assert [each.delivery.sender for each in trace.trace(engine, trace.Query(typed), None)] == [address]


def test_no_door_is_missed_while_another_daemon_judges_mail(engine):
    assert not readiness(engine, "bob").has_door
    keep(engine, copy("hello"))
    assert readiness(engine, "bob").has_door


def test_db_expire_erases_old_records_where_no_daemon_does(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_MOST_ERASED_AT_ONCE", 2)
    site = Site(tmp_path, "[web]\nreview = true\n").train()
    engine = site.engine()
    save_copies(engine, [copy("new"), *(copy(f"old {number}", age=40 * DAY) for number in range(5))])
    assert len(list(trace.trace(engine, trace.Query(), None))) == 6
    site.run("db", "expire")
    assert len(list(trace.trace(engine, trace.Query(), None))) == 1
    with engine.store.reading() as connection:
        assert len(connection.execute(schema.reviews.select()).all()) == 1
