"""With one account and nothing else, plain commands mean the lessons that sort its mail."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import models
from tests.support.imap_proxy import ImapProxy
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox

APART = "[users]\nshare = false"


@pytest.fixture
def first_use(server, site):
    """An account with enough mail to learn from, at a site with no store."""
    with closing(Mailbox(server, site)) as box:
        box.append("Junk", *map(spam, range(12)))
        box.append("INBOX", *map(ham, range(12)), flags=[r"\Seen"])
        box.deliver(spam(50), ham(50))
        yield box


def history(site, *options):
    return [json.loads(line) for line in site.run("history", "--json", *options).stdout.splitlines()]


@pytest.mark.parametrize("config", ["", APART], ids=["shared", "apart"])
def test_plain_commands_describe_the_model_that_sorts_the_mail(first_use, site, config):
    first_use.configure(config)
    first_use.sort()
    site.run("learn", "--shared", "--spam", input=spam(60))
    assert (site.lessons(), site.stats()["is_trained"], len(history(site))) == ((13, 12), True, 25)
    assert len(history(site, "--shared")) == (1 if config else 25)
    assert site.classify(spam(70)) == site.classify(spam(70), "--user", first_use.user)
    assert "verdict: spam" in site.run("explain", input=spam(70)).stdout
    assert site.run("filter", input=spam(70)).stdout.startswith("X-Nbfilterd: spam")
    ranked = json.loads(site.run("top-tokens", "--json").stdout)
    assert min(map(len, ranked.values())) > 0

    site.run("block", "offers.example", "--user", first_use.user)
    assert site.classify(spam(70))["reason"] != site.classify(spam(70), "--shared")["reason"]


def test_plain_commands_change_the_lessons_that_they_show(first_use, site):
    first_use.configure(APART)
    first_use.sort()
    site.run("learn", "--shared", "--spam", input=unfamiliar())
    for raw in (unfamiliar(), spam(0)):
        assert "relabelled" in site.run("learn", "--ham", input=raw).stdout
        assert site.classify(raw)["verdict"] == "ham"
    site.run("learn", "--spam", input=spam(60))
    assert [each["user"] for each in history(site, "--limit=3")] == [first_use.user, first_use.user, None]
    assert site.lessons() == (12, 14)
    assert "forgotten" in site.run("forget", input=ham(0)).stdout
    assert "would undo 25 " in site.run("undo", "--since", "1h", "--dry-run").stdout
    assert "undid 25 " in site.run("undo", "--since", "1h").stdout
    assert site.lessons() == (0, 0)


def test_with_another_door_plain_commands_mean_the_shared_model(first_use, site):
    first_use.configure(f"{APART}\n[milter]")
    first_use.sort()
    assert (site.lessons(), site.classify(spam(70))["reason"]) == ((0, 0), "untrained")
    assert "not both" in site.run("stats", "--shared", "--user", "ada", expect=2).stderr


@pytest.mark.parametrize("has_store", [False, True])
def test_the_first_dry_run_shows_what_sorting_will_do_and_changes_nothing(first_use, site, has_store):
    box = first_use
    if has_store:
        site.train(count=3)
    before = models.everything(site.engine()), box.listing("INBOX")
    with ImapProxy(box.server.imap_port) as proxy:
        box.configure(port=proxy.port)
        *previewed, summary = box.sort("--dry-run", "--existing").stdout.splitlines()
        plain = box.sort("--dry-run").stdout
        assert not proxy.sent("SELECT|CREATE|SUBSCRIBE|APPEND|UID (MOVE|COPY|STORE)")
    assert "1 spam" in summary
    assert plain.splitlines()[: len(previewed)] == previewed
    assert "--existing" in plain
    assert Path(site.db).exists() == has_store
    assert (models.everything(site.engine()), box.listing("INBOX")) == before
    box.configure()
    assert box.sort("--existing").stdout.splitlines()[:-1] == previewed
    assert box.where(spam(50)) == ["Junk"]
