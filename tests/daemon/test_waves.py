"""Waves, and a second look at Unsure mail, with the real daemon over Maildirs and over Dovecot."""

import json
import os
import random
import smtplib
import time

import pytest

from nbfilterd.common.domain import DAY, Label, Origin
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.daemon.mailboxes import Mailboxes
from nbfilterd.engine.deliveries.second_look import SecondLook
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.reports.waves import current_waves
from nbfilterd.engine.upkeep.rebuild import check
from nbfilterd.engine.upkeep.sharing import unshare
from tests.support import mail
from tests.support.maildir_box import Box
from tests.support.servers import free_ports, wait_until

PITCH = random.Random(1).choices(mail.HAM_WORDS + mail.COMMON_WORDS, k=70)
REPORTERS = ("ada", "bob", "cid")


def phish(user, number=0, sender=None):
    """In the words of good mail, so that the score lets it in."""
    body = f"Dear {user}, {' '.join(PITCH)} Your reference is {random.Random(f'{user}{number}').random()}."
    return mail.message(f"{user}: budget review", body, sender or f"desk{number}@{user}-mail.example")


def report(engine, *users):
    for user in users:
        engine.learn(phish(user), Label.SPAM, user)


def reason(engine, user, raw=None):
    return engine.classify(raw or phish(user, 9), user).reason


def test_three_reports_make_a_wave_until_one_is_taken_back(any_site):
    engine = any_site.train().engine()
    for number in range(3):
        engine.learn(phish("ada", number), Label.SPAM, "ada")
    report(engine, "bob")
    assert reason(engine, "dan") != "wave"
    report(engine, "cid")
    assert {reason(engine, user) for user in ("dan", "ada", "")} == {"wave"}
    assert {reason(engine, "dan", mail.ham(number)) for number in range(20)} == {"score"}
    any_site.run("undo", "--user=cid", "--since=1h")
    assert reason(engine, "dan") != "wave"
    assert check(engine) == []


def test_those_who_have_shown_that_they_want_it_are_spared(site):
    engine = site.train().engine()
    engine.learn(phish("rescuer"), Label.HAM, "rescuer")
    engine.learn(phish("opener"), Label.HAM, "opener", Origin.INFERRED)
    for number in range(2):
        engine.learn(
            mail.message(f"Issue {number}", "News.", "news@club.example"), Label.HAM, "reader", Origin.INFERRED
        )
    site.run("allow", "news@club.example", "--user=allower")
    report(engine, *REPORTERS)
    users = ("rescuer", "reader", "allower", "opener", "dan")
    assert [reason(engine, user, phish(user, 9, "news@club.example")) == "wave" for user in users] == [0, 0, 0, 1, 1]


def test_a_colleagues_warning_that_quotes_it_is_no_copy(site):
    site.configure('[users]\ndefault_domain = "example.test"')
    report(engine := site.train().engine(), *REPORTERS)
    assert reason(engine, "dan", phish("dan", 9, "it@example.test")) != "wave"


@pytest.mark.parametrize(("config", "is_wave"), [("", True), ("[users]\nshare = false", False)])
def test_strangers_start_no_wave_but_the_administrator_can(site, config, is_wave):
    site.configure(config)
    report(engine := site.train().engine(), *REPORTERS)
    assert (reason(engine, "dan") == "wave") == is_wave
    site.run("learn", "--spam", input=phish("root"))
    assert reason(engine, "dan") == "wave"
    site.run("learn", "--ham", input=phish("root", 1))
    assert reason(engine, "dan") != "wave"


@pytest.mark.parametrize("config", ["share = false", "opted_out = ['cid']"])
def test_reports_stop_counting_when_their_user_no_longer_teaches_the_site(site, config):
    report(site.train().engine(), *REPORTERS)
    site.configure(f"[users]\n{config}")
    unshare(engine := site.engine())
    assert reason(engine, "dan") != "wave"


class Office:
    def __init__(self, site, users):
        self.root, (self.port,) = site.home / "mail", free_ports(1)
        for user in users:
            for name in ("cur", "new", "tmp"):
                (self.root / user / name).mkdir(parents=True)
        pattern = f"{self.root}/{{local}}"
        site.configure(
            f'[lmtp]\nlisten = "127.0.0.1:{self.port}"\ndeliver = "maildir:{pattern}"\n[maildir]\nwatch = "{pattern}"'
        )

    def deliver(self, user, raw):
        with smtplib.LMTP("127.0.0.1", self.port) as client:
            client.sendmail("sender@client.test", [user], raw)

    def files(self, user):
        return sorted(path for path in (self.root / user).rglob("*") if path.parent.name in ("new", "cur"))

    def places(self, user):
        return sorted(path.parents[1].name.replace(user, "INBOX") for path in self.files(user))

    def move(self, user, directory, flags):
        (path,) = self.files(user)
        for name in ("cur", "new", "tmp"):
            (self.root / user / directory / name).mkdir(parents=True, exist_ok=True)
        path.rename(self.root / user / directory / "cur" / f"{path.name}:2,{flags}")


def test_unread_copies_are_pulled_and_put_back(site):
    office = Office(site, users := (*REPORTERS, "reader", "dan", "eve"))
    with site.train().serving() as daemon:
        for user in users:
            office.deliver(user, phish(user))
        office.deliver("eve", mail.ham())
        pulled = office.files("dan")[0].read_bytes()
        os.utime(office.files("dan")[0], (time.time() - 2 * DAY,) * 2)
        daemon.wait_for_log(" verdict ", 7)
        wait_until(lambda: len(site.run("trace", "--json").stdout.splitlines()) == 7)
        office.move("reader", "", "S")
        for user in REPORTERS:
            office.move(user, ".Spam", "S")
        wait_until(lambda: [office.places(user) for user in ("dan", "eve")] == [[".Spam"], [".Spam", "INBOX"]])
        assert (office.places("reader"), office.files("dan")[0].read_bytes()) == (["INBOX"], pulled)
        office.deliver("reader", phish("reader", 1))
        assert office.places("reader") == [".Spam", "INBOX"]
        assert "reason=wave" in daemon.log()
        (wave,) = map(json.loads, site.run("waves", "--json").stdout.splitlines())
        assert (wave["reporters"], wave["pulled"]) == (list(REPORTERS), 2)

        site.run("waves", "--undo", wave["name"])
        wait_until(lambda: [office.places(user) for user in ("dan", "eve")] == [["INBOX"], ["INBOX", "INBOX"]])
    assert site.lessons("dan") == site.lessons("eve") == (0, 0)
    assert current_waves(site.engine()) == []


def test_a_sweep_lists_the_site_once_and_judges_only_what_is_like_a_wave(site, monkeypatch):
    office = Office(site, users := ("dan", "eve", "fay"))
    for user in users:
        for number, raw in enumerate((phish(user), mail.ham(0), mail.ham(1))):
            (office.root / user / "new" / f"{number}.host").write_bytes(raw)
    report(engine := site.train().engine(), *REPORTERS)
    listed, verified, existing = [], [], MaildirPath.existing
    monkeypatch.setattr(MaildirPath, "existing", lambda path: listed.append(path) or existing(path))
    monkeypatch.setattr(pipeline, "verified", lambda mails, _: verified.extend(mails) or mails)
    look, mailboxes = SecondLook(engine), Mailboxes(engine)
    assert look.waves()
    assert all(look.pull_waves(DAY, user, mailboxes.of(user)) for user in users)
    assert (len(listed), len(verified)) == (1, 3)


def test_unread_mail_in_unsure_is_judged_again_once_the_model_knows_better(site):
    office = Office(site, ("ada", "bob"))
    with site.train().serving():
        for number, user in enumerate(("ada", "bob")):
            office.deliver(user, mail.unfamiliar(number))
        assert office.places("ada") == office.places("bob") == [".Unsure"]
        office.move("bob", ".Unsure", "S")
        site.engine().learn_all(list(map(mail.unfamiliar, range(10, 20))), Label.HAM, "", Origin.TRAINED)
        wait_until(lambda: office.places("ada") == ["INBOX"], 60)
        assert office.places("bob") == [".Unsure"]
        office.move("ada", ".Spam", "S")
        wait_until(lambda: site.lessons("ada") == (1, 0))


@pytest.mark.parametrize(("distance", "is_moved"), [(0.6, False), (3, True)])
def test_unsure_mail_goes_to_spam_only_if_it_is_well_past_the_cutoff(site, distance, is_moved):
    Office(site, ["ada"])
    raw = mail.spam()
    engine = site.train().engine()
    cutoff = 1 - (1 + distance) * (1 - engine.classify(raw).score)
    site.configure(f"{site.config_path.read_text()}\n[scoring]\nspam_cutoff = {cutoff}")
    engine, stamped = site.engine(), b"X-Nbfilterd: unsure; score=0.5000; robinson=0.5000; reason=score\n" + raw
    box = Box(site)
    box.put(".Unsure", stamped)
    box.look()
    assert engine.classify(stamped, "ada").verdict == "spam"
    assert SecondLook(engine).settle_unsure("ada", Mailboxes(engine).of("ada")) == is_moved
