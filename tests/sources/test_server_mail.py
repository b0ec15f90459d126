"""Mail as a real Dovecot stores it: compressed, in nested folders, or in its own formats."""

import bz2
import gzip
import lzma
import smtplib
from compression import zstd
from contextlib import closing

import pytest

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import Folders
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.mail.identity import identity
from nbfilterd.mailbox.maildir import files, packing
from nbfilterd.mailbox.maildir.names import directory_for, directory_name
from nbfilterd.sources import item
from tests.support.dovecot import dovecot
from tests.support.mail import ham, spam, unfamiliar
from tests.support.mailbox import Mailbox
from tests.support.maildir_box import Box
from tests.support.moving import refile
from tests.support.servers import wait_until

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "zstd": zstd.compress, "xz": lzma.compress}


def storing(packing, inbox=""):
    return {
        "2.3": f"mail_location = maildir:~/Maildir:LAYOUT=fs:INBOX=~/Maildir/{inbox}; mail_plugins = zlib;"
        f"plugin {{; zlib_save = {packing}; }}",
        "2.4": f"mailbox_list_layout = fs; mail_inbox_path = ~/Maildir/{inbox};"
        f"mail_plugins {{; mail_compress = yes; }}; mail_compress_write_method = {packing}",
    }


@pytest.mark.parametrize(("version", "kind"), [("2.3", "gz"), ("2.3", "bz2"), ("2.3", "zstd"), ("2.4", "zstd")])
def test_compressed_mail_in_nested_folders_is_trained_watched_and_moved(site, version, kind):
    long = spam(1) + b"".join(b"%d\n" % (number**7) for number in range(40_000))
    with dovecot(version=version, separator="/", extra=storing(kind)) as server, server.login("ada") as client:
        maildir = server.maildir("ada")
        client.create_folder("Lists/Café v1.2")
        client.append("Junk", long)
        client.append("Lists/Café v1.2", ham(1), [r"\Seen"])
        server.deliver("ada", ham(2))
        assert all(packing.is_packed(path.read_bytes()) for path in maildir.rglob("*,S=*"))

        site.run("train-from-folder", "--spam", maildir / "Junk", "--ham", maildir)
        assert "already known" in site.run("learn", "--spam", input=long).stdout
        assert site.lessons() == (1, 1)

        site.configure(f'maildir.watch = "{server.home}/mail/{{local}}/Maildir"')
        box = Box(site)
        box.path = maildir
        assert box.look()[identity(ham(1))] == "ham inferred"
        client.select_folder("Junk")
        client.move(client.search(), "Lists/Café v1.2")
        assert box.look()[identity(long)] == "ham correction"

        for raw, role, folder in ((ham(1), Role.SPAM, "Junk"), (ham(2), Role.UNSURE, "Unsure")):
            assert refile(box.engine, "ada", raw, role) is None
            assert list(map(identity, server.messages("ada", folder))) == [identity(raw)]
        assert "Unsure" in [name for *_, name in client.list_sub_folders()]


@pytest.mark.parametrize("inbox", ["", "INBOX"])
def test_the_daemon_delivers_into_nested_folders_and_watches_new_ones(site, inbox):
    with dovecot(separator="/", extra=storing("gz", inbox)) as server, closing(Mailbox(server, site)) as box:
        path, door = f"{server.home}/mail/{{local}}/Maildir", site.home / "lmtp"
        site.train().configure(f"""
            lmtp = {{listen = "unix:{door}", deliver = "maildir:{path}"}}
            maildir = {{watch = "{path}", rescan_seconds = 3600}}
            folders.unsure = "Filter/Not sure"
        """)
        box.append("Junk", spam(9))
        server.deliver(box.user, ham(9))
        server.deliver("newcomer", ham(8))
        with site.serving(), smtplib.LMTP(str(door), local_hostname="client.test") as lmtp:
            assert wait_until(lambda: box.learned(first=spam(9)))
            for user, junk in (("newcomer", "Spam"), (box.user, "Junk")):
                for raw in (ham(0), spam(0), unfamiliar()):
                    lmtp.sendmail("", user, raw.replace(b"\n", b"\r\n"))
                found = [identity(server.messages(user, name)[-1]) for name in ("INBOX", junk, "Filter/Not sure")]
                assert found == [identity(raw) for raw in (ham(0), spam(0), unfamiliar())]
            box.move(spam(0), "Junk", "Kept/Deep/Down")
            assert wait_until(lambda: box.learned(first=spam(9), it=spam(0)).get("it") == "ham correction")
        with server.login("newcomer") as client:
            assert "Filter/Not sure" in [name for *_, name in client.list_sub_folders()]


@pytest.mark.parametrize("kind", ["sdbox", "mdbox"])
def test_dovecots_own_formats_are_refused_with_the_way_that_works(site, kind):
    with dovecot(extra=f"mail_location = {kind}:~/Maildir") as server:
        server.deliver("ada", *map(spam, range(3)))
        home = server.maildir("ada")
        file = next(home.rglob("[um].1"))
        for source in (home, home / "mailboxes/INBOX", file.parent, file):
            assert "[imap_master]" in site.run("train-from-folder", "--spam", source, expect=1).stderr
        assert "sdbox or mdbox" in site.run("learn", "--spam", input=file.read_bytes(), expect=1).stderr
    assert site.lessons() == (0, 0)


@pytest.mark.parametrize("kind", PACKERS)
def test_unpacking_is_bounded_and_a_cut_file_is_not_learned(site, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(item, "MAX_MESSAGE_BYTES", 1 << 20)
    bomb, box = PACKERS[kind](spam() + b"a" * (3 << 20)), Box(site)
    path = box.put("", bomb)
    box.put("", PACKERS[kind](spam(1))[:-3])
    complaints = site.run("learn", "--spam", box.path, expect=1).stderr
    assert "more than the limit of 1 MB" in complaints
    assert "damaged" in complaints
    assert len(files.read_message(box.path, files.MessageFile("", "cur", path.name), 5000)[0]) == 5000


def test_a_stray_directory_does_not_change_the_layout_and_no_link_is_followed(site, tmp_path):
    box = Box(site)
    for directory in (".Junk", ".Sent", "backup"):
        box.folder(directory)
    assert list(files.folders_in(box.path, Folders())) == ["", ".Junk", ".Sent"]
    box = Box(site, "bob")
    for directory in ("Trash/Old", "INBOX/Work", "Archive/Spam", ".Spam"):
        box.folder(directory)
    (box.path / "Archive/Ada").symlink_to(box.path.with_name("ada"))
    assert files.folders_in(box.path, Folders()) == {
        "": Role.INBOX,
        "Archive": Role.ARCHIVE,
        "Archive/Spam": Role.IGNORED,
        "INBOX/Work": Role.ORDINARY,
        "Trash": Role.TRASH,
        "Trash/Old": Role.TRASH,
    }
    with pytest.raises(files.UnreadableFile, match="link"):
        files.read_message(box.path, files.MessageFile("Archive/Ada/.Junk", "cur", "1"), 100)
    assert directory_name("../../etc", is_nested=True) == "etc"


@pytest.mark.parametrize(("suffix", "directory"), [("", ".Spam"), (":LAYOUT=fs", "Spam")])
def test_the_path_can_name_the_layout_where_no_maildir_shows_it(site, suffix, directory):
    path = MaildirPath("deliver", f"{site.home}/mail/{{local}}{suffix}")
    maildir = Box(site).path
    assert list(path.existing()) == [("ada", maildir)]
    assert directory_for(maildir, Verdict.SPAM, Folders(), path) == directory
