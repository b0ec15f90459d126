"""Beside rspamd or SpamAssassin."""

import json

import pytest

from nbfilterd.common.domain import Label, Origin
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.mail.stamp import read_stamp
from nbfilterd.mail.upstream import opinion
from tests.support import mail
from tests.support.postfix import postfix
from tests.support.recipes import marked, recipe
from tests.support.rspamd import rspamd
from tests.support.senders import Office, write
from tests.support.servers import free_ports, wait_until

CONFIG = '[text]\nupstream_filter = "spamassassin"'
SPAM = "X-Spam-Status: Yes, score=9.1 required=5.0 tests=RCVD_IN_XBL,\n\tURIBL_BLACK autolearn=no version=4.0.1\n"
CLEAN = "X-Spam-Status: No, score=-1.0 required=5.0 tests=[ALL_TRUSTED=-1]\n"


def test_its_spam_is_not_let_in_on_our_word_alone(site):
    assert Office(site, "").judge("a@b.example", mail.ham(), None, SPAM) == "ham score", "unless the config names it"
    office = Office(site, CONFIG)
    write(office.engine, "ada")
    for headers in (SPAM, CLEAN + SPAM, SPAM + CLEAN, "X-Spam-Flag: YES\n"):
        assert office.judge("friend@far.example", mail.ham(), None, headers) == "unsure upstream"
    assert office.judge("a@b.example", mail.spam(), None, CLEAN) == "spam score"
    office.correct("ham", "friend@far.example", mail.ham(), None, SPAM)
    assert office.judge("friend@far.example", mail.ham(), None, SPAM) == "ham score"


def test_while_we_are_untrained_its_verdict_stands(site):
    site.configure(CONFIG)
    assert [site.classify(mail.ham(0, headers))["verdict"] for headers in (SPAM, CLEAN)] == ["spam", "unsure"]


def test_our_own_flag_is_not_its_verdict(site):
    stamped = Office(site, CONFIG).site.run("filter", input=mail.spam()).stdout_bytes
    assert b"X-Spam-Flag: YES" in stamped
    assert opinion(read_excerpt(stamped).origin, "spamassassin") is None


@pytest.mark.parametrize("label", Label)
def test_the_worth_of_its_symbols_is_learned(site, label):
    engine = Office(site, CONFIG).engine
    engine.learn_all([mail.unfamiliar(number, SPAM) for number in range(10)], label, "", Origin.TRAINED)
    parts = json.loads(site.run("explain", "--json", "--all", input=mail.message(headers=SPAM)).stdout)["parts"]
    signs = {part["name"]: part["weight"] * label.sign > 0 for part in parts if part["name"].startswith("upstream:")}
    assert signs == dict.fromkeys(["upstream:spam", "upstream:RCVD_IN_XBL", "upstream:URIBL_BLACK"], True)


def test_the_recipe_with_the_real_rspamd(site):
    milter, lmtp = free_ports(2)
    doors = (
        f'milter.listen = "127.0.0.1:{milter}"\n[lmtp]\nlisten = "127.0.0.1:{lmtp}"\ndeliver = "maildir:{site.home}/in"'
    )
    site.configure(f'{doors}\n[text]\nupstream_filter = "rspamd"')
    forged_ham = "X-Spamd-Result: default: False [-9.00 / 15.00]; TRUSTED(-9.00)[]\nX-Spam-Status: No\n"
    forged_spam = f"X-Spam: Yes\nX-Spam-Flag: YES\nX-Rspamd-Action: reject\n{SPAM * 2}"
    with rspamd(recipe("rspamd/milter_headers.conf")) as port, site.train().serving() as daemon:
        main = recipe("postfix/beside-rspamd.cf", milter=milter).replace("11332", str(port))
        found = []
        with postfix(lmtp, main=main) as mta:
            for headers in (f"X-Bad: yes\n{forged_ham}", forged_spam):
                mta.send(marked(mail.ham(0, headers)), "ada")
                (path,) = wait_until(lambda: list(site.home.glob("in/**/new/*")))
                said = opinion(read_excerpt(path.read_bytes()).origin, "rspamd")
                found.append((read_stamp(path.read_bytes()).reason, said.is_spam, said.symbols))
                path.unlink()
        assert found == [("upstream", True, ["KNOWN_BAD"]), ("score", False, [])]
        assert [("reason=upstream" in it) for it in daemon.log().splitlines() if "verdict door=milter" in it] == [
            True,
            False,
        ]
