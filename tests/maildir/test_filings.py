"""Delivery into a watched Maildir does not wait for the store, and a rescue teaches whoever comes first."""

import smtplib
import sqlite3
from contextlib import closing

import pytest

from nbfilterd.common.domain import Role
from nbfilterd.engine.placements.filings import Filing, note_filings
from nbfilterd.mail.identity import identity
from tests.maildir.test_maildir_scan import STAMP, Box, spam
from tests.support import mail, models
from tests.support.servers import wait_until


@pytest.mark.parametrize("is_noted_late", [False, True])
def test_a_rescue_before_the_watcher_saw_the_delivery_counts(site, is_noted_late):
    box, filed = Box(site), spam(0, STAMP.format("spam"))
    box.put("", filed)
    if is_noted_late:
        assert box.look() == {}
    note_filings(box.engine, [Filing.of("ada", Role.SPAM, filed)])
    assert box.look() == {identity(filed): "ham correction"}


def test_mail_is_delivered_while_the_write_lock_is_held(site):
    maildir, door = site.home / "mail/ada/Maildir", site.home / "lmtp"
    for name in ("cur", "new", "tmp"):
        (maildir / name).mkdir(parents=True)
    path = f"{site.home}/mail/{{local}}/Maildir"
    site.train().configure(f'lmtp = {{listen = "unix:{door}", deliver = "maildir:{path}"}}\nmaildir.watch = "{path}"')
    with site.serving(), closing(smtplib.LMTP(str(door), local_hostname="client.test", timeout=12)) as client:
        with closing(sqlite3.connect(site.db, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            client.sendmail("", "ada", mail.spam())  # the timeout is shorter than a writer's wait for the lock
            (filed,) = maildir.glob(".Spam/new/*")
            filed.rename(maildir / "cur" / f"{filed.name}:2,")
        engine = site.engine()
        wait_until(lambda: list(models.labels(engine, "ada").values()) == ["ham"])
