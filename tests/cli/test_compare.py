"""A spell in observe mode, in front of a real Dovecot whose Sieve script stands for the present filter's filing."""

import json
import smtplib
from contextlib import closing

import pytest

from nbfilterd.mail.upstream import other_verdict
from tests.support.dovecot import dovecot
from tests.support.mail import ham, spam
from tests.support.mailbox import Mailbox
from tests.support.servers import wait_until

FILING = 'require "fileinto"; if anyof (header :is "X-Spam" "Yes", exists "X-Caught-Later") { fileinto "Junk"; }'
MARKED, CAUGHT_LATER = b"X-Spam: Yes\n", b"X-Caught-Later: 1\n"


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        (b"X-Spam-Status: No, score=1.2\n", "ham"),
        (b"X-Spam-Status: No\nX-Spam-Flag: YES\n", "spam"),
        (b"X-Spamd-Result: default: False [1.00 / 15.00]\nX-Rspamd-Action: add header\n", "spam"),
        (b"X-Bogosity: Spam, tests=bogofilter, spamicity=1.000000\n", "spam"),
        (b"X-Bogosity: Unsure, tests=bogofilter, spamicity=0.520000\n", "unsure"),
        (b"X-Bogosity: Ham, tests=bogofilter, spamicity=0.000000\n", "ham"),
        (b"X-Nbfilterd: spam\nX-Spam-Flag: YES\n", None),
        (b"", None),
    ],
)
def test_the_present_filters_verdict_is_read_from_its_fields(fields, verdict):
    assert other_verdict(fields + ham() + b"X-Spam: Yes\n") == verdict


def test_disagreements_are_listed_with_what_the_user_did(site):
    assert "observe = true" in site.run("compare", expect=1).stderr
    sieve = "protocol lmtp {; mail_plugins = sieve; }; plugin {; sieve_before = HOME/mail/filing.sieve; }"
    with dovecot(extra=sieve) as server, closing(Mailbox(server, site)) as box:
        (server.home / "mail/filing.sieve").write_text(FILING)
        door = site.home / "lmtp"
        site.train().configure(f"""
            scoring.observe = true
            lmtp = {{listen = "unix:{door}", deliver = "lmtp:127.0.0.1:{server.lmtp_port}"}}
            maildir.watch = "{server.home}/mail/{{local}}/Maildir"
        """)
        box.append("Junk", spam(9))
        agreed = [ham(0), MARKED + spam(0), CAUGHT_LATER + spam(1)]
        rescued, missed, both_missed, unseen = MARKED + ham(1), spam(2), ham(2), CAUGHT_LATER + ham(3)

        def watched():
            return [json.loads(line)["is_watched"] for line in site.run("trace", "--json").stdout.splitlines()]

        def report():
            return json.loads(site.run("compare", "--json").stdout)

        with site.serving(), smtplib.LMTP(str(door), local_hostname="client.test") as lmtp:
            wait_until(box.lesson_count)
            for raw in (*agreed, rescued, missed, both_missed, unseen):
                lmtp.sendmail("", box.user, raw.replace(b"\n", b"\r\n"))
            wait_until(lambda: watched() == [True] * 7)
            box.move(rescued, "Junk", "INBOX")
            box.move(missed, "INBOX", "Junk")
            box.move(both_missed, "INBOX", "Junk")
            box.move(agreed[1], "Junk", "Trash")
            wait_until(lambda: report()["labelled"] == 3)
    found = report()
    assert [(row["ours"], row["theirs"], row["label"]) for row in found["disagreements"]] == [
        ("ham", "spam", None),
        ("ham", "ham", "spam"),
        ("spam", "ham", "spam"),
        ("ham", "spam", "ham"),
    ]
    assert (found["copies"], found["agreed"], found["verdicts"]["ham"]["spam"]) == (7, 4, 2)
    assert [(each["ham_judged_spam"], each["spam_judged_ham"]) for each in found["mistakes"].values()] == [
        (0, 1),
        (1, 2),
    ]
    text = site.run("compare", "--limit=1", "--user", box.user)
    assert found["disagreements"][0]["message_id"] in text.stdout
    assert "4 in all" in text.stderr
    assert "unknown user" in site.run("compare", "--user=nobody", expect=1).stderr
