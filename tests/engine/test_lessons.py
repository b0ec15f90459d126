import threading

import numpy as np
import pytest

from nbfilterd.common.domain import Label, Origin, Outcome, Reason, Verdict
from nbfilterd.engine.upkeep.rebuild import check
from nbfilterd.store import changes, lessons
from tests.support import mail, models
from tests.support.senders import write

SPAM, HAM = Label.SPAM, Label.HAM


def test_it_says_untrained_until_it_has_ten_of_each(engine):
    mail.train(engine, count=9)
    engine.learn(mail.spam(1), SPAM)
    assert engine.classify(mail.spam(2))[:2] == (Verdict.UNSURE, Reason.UNTRAINED)
    engine.learn(mail.ham(1), HAM)
    assert [engine.classify(raw).verdict for raw in (mail.spam(2), mail.ham(2))] == ["spam", "ham"]


def test_learning_twice_changes_nothing(engine):
    mail.train(engine, count=12)
    assert engine.learn(mail.spam(), SPAM) is Outcome.LEARNED
    before = models.everything(engine)
    delivered = b"Received: from a by b\r\n" + mail.spam().replace(b"\n", b"\r\n")
    assert engine.learn(delivered, SPAM) is Outcome.KNOWN
    assert engine.learn(mail.spam(1000), SPAM) is Outcome.KNOWN
    assert models.everything(engine) == before


def test_relearning_and_forgetting_are_exact(engine):
    mail.train(engine, count=12)
    without = models.counts(engine)
    engine.learn(mail.unfamiliar(), HAM)
    as_ham = models.counts(engine)
    assert engine.learn(mail.unfamiliar(), SPAM) is Outcome.RELABELLED
    assert models.counts(engine) not in (without, as_ham)
    engine.learn(mail.unfamiliar(), HAM)
    assert models.counts(engine) == as_ham
    assert [engine.forget(mail.unfamiliar()) for _ in range(2)] == [Outcome.FORGOTTEN, Outcome.UNKNOWN]
    assert models.counts(engine) == without
    assert check(engine) == []


def test_a_weaker_origin_never_replaces_a_stronger_one(engine):
    assert engine.learn(mail.ham(), SPAM, origin=Origin.INFERRED) is Outcome.LEARNED
    assert engine.learn(mail.ham(), HAM, origin=Origin.TRAINED) is Outcome.RELABELLED
    assert engine.learn(mail.ham(), SPAM, origin=Origin.INFERRED) is Outcome.OUTRANKED
    assert engine.learn(mail.ham(), HAM) is Outcome.KNOWN
    assert engine.learn(mail.ham(), SPAM, origin=Origin.TRAINED) is Outcome.OUTRANKED


def test_a_transaction_that_fails_leaves_nothing(engine):
    mail.train(engine, count=12)
    before = models.everything(engine)

    def fail_halfway():
        with engine.teaching("") as session:
            session.learn(engine.prepare(mail.unfamiliar()), SPAM, Origin.CORRECTION)
            session.finish()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert models.everything(engine) == before
    assert check(engine) == []


def test_without_sharing_one_users_lessons_change_nobody_elses_verdicts(any_site):
    any_site.configure("[users]\nshare = false")
    engine = mail.train(any_site.engine())
    before = engine.classify(mail.spam(1))
    assert engine.classify(mail.spam(1), "ada") == before
    for number in range(1, 6):
        engine.learn(mail.spam(number), HAM, "ada")
    assert engine.classify(mail.spam(1), "ada").verdict is not Verdict.SPAM
    assert engine.classify(mail.spam(1), "bob") == engine.classify(mail.spam(1)) == before
    with engine.store.reading() as connection:
        assert sorted(changes.stamps(connection)) == ["", "ada"], "scoring made a user"
    assert check(engine) == []


def test_a_trusted_users_corrections_also_teach_the_shared_model(any_site):
    any_site.configure('[users]\nshare = false\ntrusted = ["Ada"]')
    engine = any_site.engine()
    engine.learn(mail.spam(1), SPAM, "ada")
    engine.learn(mail.spam(2), SPAM, "ada", Origin.INFERRED)
    engine.learn(mail.spam(3), SPAM, "bob")
    assert (any_site.lessons(), any_site.lessons("ada")) == ((1, 0), (2, 0))
    engine.forget(mail.spam(1), "ada")
    assert (any_site.lessons(), any_site.lessons("ada")) == ((0, 0), (1, 0))
    assert check(engine) == []


def test_a_reply_to_the_users_own_mail_never_goes_to_spam(engine):
    mail.train(engine)
    write(engine, "ada", "", "<mine@example.test>")
    reply = mail.spam(headers="References: <other@example.test>\n <mine@example.test>\n")
    assert engine.classify(reply, "ada")[:2] == (Verdict.UNSURE, Reason.REPLY)
    assert engine.classify(reply).reason is Reason.REPLY, "one copy for several recipients"
    assert engine.classify(reply, "bob").verdict is Verdict.SPAM


def test_concurrent_learners_lose_nothing(any_site):
    any_site.configure('[users]\ntrusted = ["ada", "bob"]')
    engines = [any_site.engine() for _ in range(4)]

    def learn(engine, user, first):
        for number in range(first, first + 6):
            engine.learn(mail.spam(number), SPAM, user)
            engine.learn(mail.ham(number), HAM, user)

    work = zip(engines, ("", "ada", "bob", "ada"), range(0, 400, 100), strict=True)
    threads = [threading.Thread(target=learn, args=arguments) for arguments in work]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [any_site.lessons(user) for user in (None, "ada", "bob")] == [(24, 24), (12, 12), (6, 6)]
    assert check(engines[0]) == []
    assert models.everything(engines[0]) == models.everything(engines[3])


def test_a_process_follows_another_through_folds_and_snapshots(any_site, monkeypatch):
    monkeypatch.setattr("nbfilterd.engine.models.cache.LOG_SLACK_BYTES", 0)
    monkeypatch.setattr("nbfilterd.engine.models.loading.MAX_UNSAVED_BYTES", 50_000)
    writer, eager, sleepy = (any_site.engine() for _ in range(3))
    sleepy.classify(mail.ham())
    for number in range(25):
        writer.learn(mail.unfamiliar(number), Label.SPAM if number % 2 else Label.HAM)
        assert models.everything(eager) == models.everything(writer)
    with writer.store.reading() as connection:
        assert len(changes.sizes(connection, "")) < 10, "the log was not folded"
    (snapshot,) = writer.store.backend.cache_folder.iterdir()
    assert models.everything(sleepy) == models.everything(writer)
    snapshot.unlink()
    snapshot.write_bytes(b"cut short")
    assert models.everything(any_site.engine()) == models.everything(writer)


def test_forgetting_erases_for_real(site):
    engine = mail.train(site.engine())
    secret = engine.prepare(mail.unfamiliar())
    telltale = np.setdiff1d(secret.tokens.clues, models.total(engine).clues.keys)
    pairs = [secret.tokens.clues[at : at + 2] for at in range(len(secret.tokens.clues) - 1)]
    traces = [secret.identity, secret.packed_excerpt[20:60], *(p.tobytes() for p in pairs if p[0] in telltale)]
    engine.learn(mail.unfamiliar(), SPAM)
    on_disk = models.bytes_on_disk(site)
    assert sum(trace in on_disk for trace in traces) > 20
    engine.forget(mail.unfamiliar())
    on_disk = models.bytes_on_disk(site)
    assert [trace for trace in traces if trace in on_disk] == []
    with engine.store.reading() as connection:
        assert lessons.sizes(connection) == {"": 80}


def test_idle_and_surplus_users_are_dropped_from_memory(site, monkeypatch):
    monkeypatch.setattr("nbfilterd.engine.models.cache.MAX_LOADED_BYTES", 10_000)  # two empty models
    models = site.engine().models
    for user in ("ada", "bob", "ada", "eve"):
        models.current(user)
    assert [models.loaded(user) is not None for user in ("ada", "bob", "eve")] == [True, False, True]
    monkeypatch.setattr("nbfilterd.engine.models.cache.IDLE_SECONDS", -1)
    models.drop_idle()
    assert (models.loaded("ada"), models.loaded("eve")) == (None, None)
