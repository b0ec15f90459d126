"""A click moves mail that the daemon delivered into a Maildir."""

import smtplib

import pytest

from nbfilterd.common.domain import Role
from tests.support import mail
from tests.support.moving import refile
from tests.support.servers import free_ports, wait_until
from tests.support.web import serving


def folders_holding_mail(maildir):
    return [path.parent.parent.name for part in ("new", "cur") for path in maildir.glob(f"**/{part}/*")]


def test_delivered_mail_moves_and_the_watch_learns_nothing_twice(site, tmp_path):
    (port,), raw, template = free_ports(1), mail.unfamiliar(), f"{tmp_path}/mail/{{local}}/Maildir"
    (tmp_path / "mail/ada").mkdir(parents=True)
    more = f"[lmtp]\nlisten = '127.0.0.1:{port}'\ndeliver = 'maildir:{template}'\n[maildir]\nwatch = '{template}'"
    with serving(site.train(), more=more) as web:
        with smtplib.LMTP("127.0.0.1", port, "client.test", timeout=30) as lmtp:
            lmtp.sendmail("zoran@far.invalid", "ada@example.test", raw.replace(b"\n", b"\r\n"))
        web.wait_for_record("ada", raw)
        ada, maildir = web.signed_in("ada"), tmp_path / "mail/ada/Maildir"
        for choice, folder, lessons in (
            ("spam", ".Spam", (1, 0)),
            ("undo", ".Unsure", (0, 0)),
            ("ham", "Maildir", (0, 1)),
        ):
            said = ada.answer(raw, choice)
            wait_until(lambda: folders_holding_mail(maildir) == [folder])  # noqa: B023
            assert site.lessons("ada") == lessons
        assert said.startswith("Marked as not spam.")


@pytest.mark.parametrize(
    ("template", "maildir", "more", "moved"),
    [
        ("{domain}/{local}", "example.test/ada", "", True),
        ("{local}", "ada", "", True),
        ("everybody", "everybody", "", True),
        ("{local}", "bob", "", False),
        ("{local}", "ada", "[scoring]\nobserve = true", False),
    ],
)
def test_which_maildirs_are_within_reach(site, tmp_path, template, maildir, more, moved):
    maildir = tmp_path / "mail" / maildir
    mail.write_folder(maildir / "cur", [mail.spam()])
    site.configure(f"{more}\n[lmtp]\ndeliver = 'maildir:{tmp_path}/mail/{template}'")
    refile(site.engine(), "ada@example.test", mail.spam(), Role.SPAM)
    assert folders_holding_mail(maildir) == [".Spam" if moved else maildir.name]
