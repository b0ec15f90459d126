"""Move one message between Maildir folders because the user asked us to, as from the review page."""

import os
import time
from contextlib import suppress
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError, Role
from nbfilterd.config.mailboxes import Folders, MaildirWatch
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import Event, Sighting, key_of, keywords_among
from nbfilterd.engine.placements.tracker import SEARCH_DEPTH, placing_for_user, verdict_for
from nbfilterd.mailbox.maildir import files
from nbfilterd.mailbox.maildir.files import MessageFile, UnreadableFile
from nbfilterd.mailbox.maildir.names import directory_for, directory_name
from nbfilterd.mailbox.maildir.writing import provide_folder


def refile(engine: Engine, settings: MaildirWatch, user: str, identity: bytes, role: Role) -> bool:
    """To the spam, unsure or ham folder, by `role`. False if it was not found. Teaches nothing."""
    config, verdict = engine.config, verdict_for(role)
    for address, maildir in MaildirPath("watch", settings.watch).existing():
        if config.users.name(address) != user:
            continue
        try:
            if seen := _locate(maildir, config.folders, identity, role):
                directory = directory_for(maildir, verdict, config.folders)
                target_role = files.role_of_directory(directory, config.folders).broad
                with placing_for_user(engine, user, seen, target_role):
                    if seen.role.broad is not target_role:
                        _move(maildir, seen.handle, directory)
                return True
        except OSError as fault:
            raise NbfilterdError(f"cannot move the message in {maildir}: {fault.strerror}") from None
    return False


def _locate(maildir: Path, settings: Folders, identity: bytes, role: Role) -> Sighting[MessageFile] | None:
    roles, ham_directory = files.folders_in(maildir, settings), directory_name(settings.ham)
    filed_into = [n for n in roles if roles[n] in (Role.INBOX, Role.SPAM, Role.UNSURE) or n == ham_directory]
    for name in sorted(filed_into, key=lambda name: (roles[name].broad is role, roles[name] is not Role.UNSURE)):
        live = [entry for entry in files.entries_in(maildir, name) if "T" not in entry.flags]
        for entry in files.newest(maildir, live, SEARCH_DEPTH):
            with suppress(FileNotFoundError, UnreadableFile):
                key = key_of(files.read_message(maildir, entry, files.START_BYTES)[0])
                if key.identity == identity:
                    words = files.keyword_letters(maildir, name)
                    keywords = keywords_among(words.get(flag, "") for flag in entry.flags)
                    return Sighting(entry, key, roles[name], Event.FOUND, keywords=keywords)
    return None


def _move(maildir: Path, entry: MessageFile, directory: str) -> None:
    """One rename. Only the server may give a keyword its letter, so those that the target lacks are dropped."""
    words = files.keyword_letters(maildir, entry.directory)
    letters = {word: letter for letter, word in files.keyword_letters(maildir, directory).items()}
    flags = sorted(letters.get(words.get(flag, ""), "") if flag.islower() else flag for flag in entry.flags)
    # A new name, as the server may still list the old one in a folder that the message has been in before.
    name = f"{int(time.time())}.R{os.urandom(8).hex()}.nbfilterd{''.join(entry.unique.partition(',')[1:])}"
    provide_folder(maildir, directory)
    with files.opened(maildir, *entry[:2]) as source, files.opened(maildir, directory, "cur") as target:
        os.rename(entry.name, f"{name}:2,{''.join(flags)}", src_dir_fd=source, dst_dir_fd=target)
        os.fsync(target)
