import errno
import io
import os
import stat
import tempfile

import pytest

from nbfilterd.config.doors import default_lmtp
from tests.support.doors import door, message, send, without_stamp


@pytest.fixture
def root(tmp_path):
    for user in ("ada", "strict", "olga", "zoë"):
        (tmp_path / "vmail/example.test" / user).mkdir(parents=True)
    return tmp_path / "vmail"


def delivering(root, name="lmtp", settings=None, **tables):
    return door(name, {"deliver": f"maildir:{root}/{{domain}}/{{local}}/Maildir", **(settings or {})}, **tables)


def mail(root):
    """Every message under the root, by user and directory."""
    return {
        "/".join(path.relative_to(root / "example.test").parts[:-1]).replace("/Maildir", ""): path.read_bytes()
        for path in root.rglob("*,S=*")
    }


@pytest.mark.parametrize(
    ("subject", "folders", "place"),
    [
        ("spam", {}, "ada/.Spam/new"),
        ("unsure", {}, "ada/.Unsure/new"),
        ("ham", {}, "ada/new"),
        ("spam", {"spam": "INBOX.Müll/Neu"}, "ada/.M&APw-ll.Neu/new"),
        ("unsure", {"unsure": "INBOX"}, "ada/new"),
        ("ham", {"ham": "Good"}, "ada/.Good/new"),
        ("untrained", {"ham": "Good"}, "ada/new"),
        ("error", {"ham": "Good"}, "ada/new"),
    ],
)
def test_each_verdict_has_its_folder(root, subject, folders, place):
    with delivering(root, folders=folders) as lmtp:
        assert lmtp.send(message(subject), "Ada+news@example.test") == [250]
    assert list(mail(root)) == [place]


def test_spam_goes_to_the_folder_that_the_user_has(root):
    for name in (".Archive.Spam", ".Ind&AOk-sirables"):
        (root / "example.test/ada/Maildir" / name).mkdir(parents=True)
    with delivering(root) as lmtp:
        lmtp.send(message("spam"), "ada")
    assert list(mail(root)) == ["ada/.Ind&AOk-sirables/new"]


def test_lmtp_gives_each_recipient_their_own_verdict_and_reply(root):
    users = {"default_domain": "example.test", "opted_out": ["olga"], "aliases": {"sales": "ada"}}
    raw = message(extra=b"X-Spam-Flag: YES\r\n")
    with delivering(root, users=users) as lmtp:
        assert lmtp.send(raw, "sales@example.test", "nobody", "strict", "olga") == [250, 550, 250, 250]
    found = mail(root)
    assert sorted(found) == ["ada/new", "olga/new", "strict/.Spam/new"]
    assert (found["olga/new"], without_stamp(found["ada/new"])) == (raw, message())


def test_smtp_asks_the_shared_model_about_mail_for_several_users(root):
    with delivering(root, "smtp") as smtp:
        assert smtp.send(message(), "ada", "strict") == [250, 250]
        smtp.send(message(), "strict")
        assert [user for user, _ in smtp.service.judged] == ["", "strict"]
    assert sorted(mail(root)) == ["ada/new", "strict/.Spam/new", "strict/new"]


def test_observe_mode_files_nothing_and_keeps_the_other_filters_flag(root):
    raw = message("spam", extra=b"X-Spam-Flag: NO\r\n")
    with delivering(root, scoring={"observe": True}) as lmtp:
        lmtp.send(raw, "ada")
    assert mail(root) == {"ada/new": b"X-Nbfilterd: spam; score=0.9900; robinson=0.9800; reason=observe\r\n" + raw}


@pytest.mark.parametrize("name", ["lmtp", "smtp"])
def test_the_null_sender_utf8_addresses_8_bit_bodies_and_long_lines_pass(root, name):
    raw = message(body=b".\r\n..dots\r\n\xff\0\r\nbare\nend\r\n" + b"long" * 500_000 + b"\r\n")
    with delivering(root, name) as running, running.client() as client:
        assert send(client, raw, "Zoë@example.test", sender="") == [250]
    assert without_stamp(mail(root)["zoë/new"]) == raw


def test_an_address_stays_one_name_in_the_path(root):
    (root / "example.test/.hidden").mkdir()
    strange = ["..@example.test", "vmail@..", "ada@.", "ada/Maildir@example.test", f"{root}@example.test", ".hidden"]
    strange += ["example.test@../vmail", "{local}", "x" * 300, "*@example.test"]
    with delivering(root, users={}) as lmtp:
        assert lmtp.send(message(), *strange) == [550] * len(strange)


@pytest.mark.parametrize("link", ["bob", "ada/Maildir", "ada/Maildir/.Spam", "ada/Maildir/.Spam/new"])
def test_no_link_leads_outside(root, link, caplog):
    (outside := root.parent / "outside").mkdir()
    (root / "example.test" / link).parent.mkdir(parents=True, exist_ok=True)
    (root / "example.test" / link).symlink_to(outside)
    with delivering(root) as lmtp:
        assert lmtp.send(message("spam"), link.partition("/")[0]) == [451]
    assert list(outside.iterdir()) == []
    assert "deferred maildir=" in caplog.text


def test_links_that_stay_inside_are_followed(root):
    (root / "alias.test").symlink_to("example.test")
    (root / "example.test/ada/Maildir/.Bin").mkdir(parents=True)
    (root / "example.test/ada/Maildir/.Unsure").symlink_to(".Bin")
    with delivering(root) as lmtp:
        assert lmtp.send(message("unsure"), "ada@alias.test") == [250]
    assert list(mail(root)) == ["ada/.Bin/new"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_makes_belongs_to_the_user_and_is_private(root):
    os.chown(home := root / "example.test/ada", 4321, 4322)
    with delivering(root) as lmtp:
        lmtp.send(message("spam"), "ada")
    made = {(found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) for found in map(os.stat, home.rglob("*"))}
    assert made == {(4321, 4322, 0o700), (4321, 4322, 0o600)}


@pytest.mark.parametrize("has_mount_point", [False, True])
def test_a_missing_root_defers_and_does_not_bounce(root, has_mount_point):
    if has_mount_point:
        (root / "unmounted").mkdir()
    with delivering(root / "unmounted") as lmtp:
        assert lmtp.send(message(), "ada") == [451]


def test_a_full_disk_defers_leaves_nothing_and_passes(root, monkeypatch, caplog):
    def write_to_full_disk(descriptor, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with delivering(root) as lmtp:
        with monkeypatch.context() as patched:
            patched.setattr(os, "write", write_to_full_disk)
            assert lmtp.send(message(), "ada") == [452]
        assert mail(root) == {}
        assert lmtp.send(message(), "ada") == [250]
    assert "No space left on device" in caplog.text


def test_the_file_and_then_its_folder_are_synced_before_the_reply(root, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with delivering(root) as lmtp:
        lmtp.send(message(), "ada")
        (path,) = root.rglob("*,S=*")
        assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]


def test_a_message_over_the_limit_is_deferred_for_each_recipient(root):
    with delivering(root, settings={"max_message_mb": 1}) as lmtp, lmtp.client() as client:
        assert send(client, message(body=b"x" * 2**20 + b"\r\n"), "ada", "strict") == [452, 452]
        assert send(client, message(), "ada") == [250]


def test_a_fault_of_ours_defers_for_each_recipient(root):
    with delivering(root) as lmtp:
        lmtp.service.judge = None
        assert lmtp.send(message(), "ada", "strict") == [451, 451]
        lmtp.service.config = None
        assert lmtp.send(message(), "ada") == [451]


def test_the_default_maildir_is_made_on_demand_and_takes_anybodys_mail(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with door("lmtp", {"deliver": default_lmtp().deliver}) as lmtp:
        assert lmtp.send(message("spam"), "../anybody@anywhere.test") == [250]
    assert len(list(tmp_path.glob("state/nbfilterd/Maildir/.Spam/new/*"))) == 1


def test_a_folder_that_another_process_makes_at_the_same_moment_is_used(root, monkeypatch):
    maildir, mkdir = root / "example.test/ada/Maildir", os.mkdir

    def beside_a_rival(*arguments, **options):
        monkeypatch.setattr(os, "mkdir", mkdir)
        (maildir / "cur").mkdir(parents=True)
        mkdir(*arguments, **options)

    monkeypatch.setattr(os, "mkdir", beside_a_rival)
    with delivering(root) as lmtp:
        assert lmtp.send(message(), "ada") == [250]
    assert (list(mail(root)), list(maildir.parent.iterdir())) == (["ada/new"], [maildir])


def test_a_spooled_message_that_cannot_be_read_back_is_deferred_for_each_recipient(root, monkeypatch):
    class Unreadable(io.BytesIO):
        def read(self):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Unreadable())
    with delivering(root) as lmtp:
        assert lmtp.send(message(body=b"long" * 300_000 + b"\r\n"), "ada", "olga") == [451, 451]
