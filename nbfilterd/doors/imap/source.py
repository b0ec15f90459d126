"""An IMAP folder as a source of mail. It is opened read-only, so no flag changes."""

from collections.abc import Iterator

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.mailboxes import Folders, ImapAccount
from nbfilterd.doors.imap.connect import check_settings, connections
from nbfilterd.doors.imap.layout import Layout


def read_folder(account: ImapAccount, folder: str) -> Iterator[tuple[str, bytes, bool]]:
    """Each message's name, its bytes and whether it is \\Deleted, in order of arrival. No bytes: it was unreadable."""
    check_settings(account)
    next_uid, validity = 1, None
    for connection in connections(account):
        with connection as client:
            found = Layout(client, account.folders or Folders()).find(folder)
            if found is None:
                raise NbfilterdError(f"IMAP account {account.name} has no folder {folder!r}")
            status = client.open(found.name)
            if validity not in (None, status.validity):
                raise NbfilterdError(f"IMAP account {account.name}: {folder!r} was renumbered while it was read")
            validity, waiting = status.validity, iter(uids := client.since(next_uid))
            for message in client.messages(uids):
                while (uid := next(waiting)) != message.uid:
                    yield f"imap:{account.name}/{folder}/{uid}", b"", False
                yield f"imap:{account.name}/{folder}/{uid}", message.raw, message.is_deleted
                next_uid = uid + 1
            yield from ((f"imap:{account.name}/{folder}/{uid}", b"", False) for uid in waiting)
