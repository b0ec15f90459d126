"""Allow and block rules, through the commands."""

import json

import pytest

from nbfilterd.common.domain import Envelope
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.rules.listed import GTUBE
from tests.support import mail
from tests.support.senders import CONFIG, sent_by
from tests.support.spamd import Door


def listed(site, *options):
    return site.run("senders", *options).stdout.splitlines()


def test_a_users_rule_beats_the_sites_and_an_address_a_domain(office):
    office.site.run("block", "@shop.example")
    office.site.run("allow", "Orders <Orders@Shop.example>", "@help.shop.example")
    office.site.run("allow", "shop.example", "--user=Bob@example.org")
    office.site.run("block", "@shop.example", "--user=cy")
    senders = ("news@eu.shop.example", "orders+7@shop.example", "a@help.shop.example")
    assert [[office.judge(sender, mail.spam(), user=user) for sender in senders] for user in ("ada", "bob", "cy")] == [
        ["spam blocked", "ham allowed", "ham allowed"],
        ["ham allowed"] * 3,
        ["spam blocked"] * 3,
    ]
    assert office.judge("a@workshop.example", mail.ham()) == "ham score"


def test_neither_a_display_name_nor_a_failed_proof_is_allowed(office):
    office.site.run("allow", "ann@bank.example")
    assert office.judge("ann@bank.example", mail.spam(), "pass") == "ham allowed"
    assert office.judge("ann@bank.example", mail.spam(), "fail") == "spam score"
    assert office.judge('"ann@bank.example" <eve@evil.example>', mail.spam()) == "spam score"


def test_rules_and_the_test_string_need_no_training(site):
    site.run("block", "eve@evil.example")
    site.run("allow", "someone@example.test")
    assert site.classify(mail.message(sender="eve@evil.example"))["reason"] == "blocked"
    stamped = site.run("filter", input=mail.message(body=f"A test:\n{GTUBE}\n")).stdout
    assert "reason=gtube\nX-Spam-Flag: YES" in stamped
    explained = site.run("explain", input=mail.message()).stdout
    assert "the sender is allowed" in explained
    assert "sender: someone@example.test (proof: unknown)" in explained


@pytest.mark.parametrize(("recipients", "reason"), [("ada bob", "blocked"), ("ada cy", "score"), ("ada di", "allowed")])
def test_one_copy_for_several_users(office, recipients, reason):
    for command, user in (("block", "ada"), ("block", "bob"), ("allow", "di")):
        office.site.run(command, "a@b.example", "--user", user)
    engine, envelope = office.engine, Envelope(tuple(recipients.split()), is_one_copy=True)
    models = engine.models.current("")
    messages = pipeline.read([pipeline.Mail(sent_by("a@b.example", mail.ham()), ("",), envelope)], models.tokenizer)
    assert pipeline.judge(messages, {"": engine.profile("", models)}, engine.scoring())[0][""][0].reason == reason


def test_listing_replacing_and_removing(any_site):
    any_site.run("allow", "b@x.example", "*@bücher.example", "--user=ada")
    any_site.run("block", "B@x.example", "--user=ada")
    assert listed(any_site, "--user=ada") == ["allow @xn--bcher-kva.example", "block b@x.example"]
    assert listed(any_site) == []
    assert "the site has no rule for b@x.example" in any_site.run("senders", "--remove=b@x.example", expect=1).stderr
    any_site.run("senders", "--remove=@bücher.example", "--user=ada")
    (rule,) = map(json.loads, listed(any_site, "--json", "--user=ada"))
    assert (rule["action"], rule["sender"], rule["user"]) == ("block", "b@x.example", "ada")
    any_site.run("forget", "--user=ada", "--all")
    assert listed(any_site, "--user=ada") == []


@pytest.mark.parametrize(
    "text", ["", "ann", "@", "a@", "a b@c.example", "a*@c.example", "a@b@c.example", "a@c..x", "*"]
)
def test_a_malformed_sender_adds_nothing(site, text):
    assert "neither an address nor @domain" in site.run("allow", "a@b.example", text, expect=1).stderr
    assert listed(site) == []


def test_allowing_all_of_a_free_mail_domain_warns(site):
    assert "free-mail" in site.run("allow", "@gmail.com").stderr
    assert site.run("allow", "ann@gmail.com", "@bank.example").stderr == site.run("block", "@gmx.de").stderr == ""


def test_import(site, tmp_path):
    path = tmp_path / "local.cf"
    path.write_text(
        "\ufeff# ours\r\nrequired_score 5.0\r\nwelcomelist_from a@x.example  *@y.example # both\r\n"
        "whitelist_from_rcvd *@*.z.example relay.example\r\n\tBLACKLIST_FROM\tb@x.example\r\n"
        "blocklist_from news-*@x.example\r\nwhitelist_to me@example.org\r\n"
    )
    complaints = site.run("senders", "--import", path).stderr
    assert ("line 6: skipped" in complaints, "line 7: skipped" in complaints, "line 2" in complaints) == (1, 1, 0)
    rules = ["allow @y.example", "allow @z.example", "allow a@x.example", "block b@x.example"]
    assert listed(site) == rules
    path.write_text("\n".join([*rules, "", "Doe, Jo <jo@x.example>", "c@x.example, d.example;"]))
    site.run("senders", "--import", path, "--as=block", "--user=ada")
    more = ["block @d.example", "block c@x.example", "block jo@x.example"]
    assert sorted(listed(site, "--user=ada")) == sorted(rules + more)


def test_a_table_may_name_the_rule_in_any_column(site, tmp_path):
    (tmp_path / "rules.csv").write_text('"a@x.example","Blocked"\nb@x.example REJECT\nblock;c@x.example\nd@x.example,')
    site.run("senders", "--import", tmp_path / "rules.csv")
    assert listed(site) == [*(f"block {name}@x.example" for name in "abc"), "allow d@x.example"]


def test_rules_are_in_backups_and_exports(site, tmp_path):
    site.train().run("block", "a@b.example", "--user=ada")
    site.run("db", "backup", tmp_path / "backup")
    site.run("db", "export", tmp_path / "export")
    for command in (("restore", tmp_path / "backup"), ("import", "--replace", tmp_path / "export")):
        site.run("senders", "--remove=a@b.example", "--user=ada")
        site.run("db", *command)
        assert listed(site, "--user=ada") == ["block a@b.example"]


def test_a_running_daemon_follows_the_rules(any_site):
    door, raw = Door(any_site, CONFIG), sent_by("a@b.example", mail.ham())
    with any_site.train().serving():
        assert door.ask(raw) == ("ham", "score")
        any_site.run("block", "@b.example", "--user=ada")
        door.wait_for("spam", raw)
        assert door.ask(raw, "bob") == ("ham", "score")
        any_site.run("senders", "--remove=@b.example", "--user=ada")
        door.wait_for("ham", raw)
