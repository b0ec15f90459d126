"""The running Maildir watch, beside a real Dovecot and our own LMTP delivery."""

import asyncio
import smtplib
from contextlib import closing
from itertools import product
from types import SimpleNamespace
from unittest.mock import Mock

from nbfilterd.doors import maildir
from nbfilterd.doors.maildir import watcher
from tests.support.dovecot import dovecot
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox
from tests.support.servers import free_ports, wait_until

SPAM, HAM = "spam correction", "ham correction"


def test_dragging_a_message_teaches_that_users_model(site):
    (port,) = free_ports(1)
    site.train()
    with dovecot() as server, closing(Mailbox(server, site)) as box:
        template = f"{server.home}/mail/{{local}}/Maildir"
        site.configure(f"""
            [lmtp]
            listen = "127.0.0.1:{port}"
            deliver = "maildir:{template}"
            [maildir]
            watch = "{template}"
            rescan_seconds = 3600
        """)
        mail = {"rescued": spam(0), "missed": ham(0), "copied": ham(1), "marked": ham(2), "later": unfamiliar()}
        box.append("Junk", spam(9))
        mail["day_one"], expected = spam(9), {"day_one": "spam inferred"}

        def has_learned(**more):
            expected.update(more)
            return wait_until(lambda: box.learned(**mail) == expected)

        with site.serving() as daemon:
            assert has_learned()
            with smtplib.LMTP("127.0.0.1", port) as lmtp:
                for raw in (ham(0), ham(1), ham(2), unfamiliar(), spam(1), spam(0)):
                    lmtp.sendmail("sender@example.test", box.user, raw.replace(b"\n", b"\r\n"))
            box.move(mail["rescued"], "Junk", "INBOX")
            assert has_learned(rescued=HAM)
            box.move(spam(1), "Junk", "Trash")
            box.move(mail["missed"], "INBOX", "Junk")
            box.flag(mail["marked"], "INBOX", add=["$Junk"])
            with box.holding(mail["copied"], "INBOX") as (client, uid):
                client.copy(uid, "Junk")
                client.delete_messages(uid)
            assert has_learned(missed=SPAM, copied=SPAM, marked=SPAM)
            with closing(Mailbox(server, site)) as newcomer:
                newcomer.append("Junk", spam(5))
                assert wait_until(lambda: newcomer.learned(first=spam(5))) == {"first": "spam inferred"}
            assert "ERROR" not in daemon.log().upper().replace("REASON=ERROR", "")
        box.move(mail["later"], "Unsure", "Archive")
        with site.serving():
            assert has_learned(later=HAM)


def test_rescans_do_without_file_events_and_some_users_are_left_alone(site, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "INotify", Mock(side_effect=OSError("Too many open files")))
    users = ("bob", "eve", "zoe")
    for user, directory in product(users, ("cur", ".Spam/new")):
        (tmp_path / user / directory).mkdir(parents=True)
    site.configure(f"""
        [users]
        opted_out = ["bob"]
        [maildir]
        watch = "{tmp_path}/{{local}}"
        rescan_seconds = 0.1
        [[imap]]
        name = "eve"
        host = "127.0.0.1"
        password_file = "unused"
    """)
    engine = site.engine()

    async def watch():
        async with maildir.serve(engine.config.maildir, SimpleNamespace(engine=engine, config=engine.config)):
            for user in users:
                (tmp_path / user / ".Spam/new/1").write_bytes(spam())
            wait_until(lambda: site.lessons("zoe") == (1, 0))

    asyncio.run(watch())
    assert site.lessons("bob") == site.lessons("eve") == (0, 0)
