"""`doctor --send`: put a test spam and a test ham through the mail path, and see where each lands."""

import re
import smtplib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import make_msgid
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nbfilterd.admin.check_ready import connect
from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.plan import doors_of, maildirs_of
from nbfilterd.admin.samples import doveadm_rows, role_in
from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.survey import Survey
from nbfilterd.common.domain import Label, NbfilterdError, Reason, Role, Verdict
from nbfilterd.config import Config
from nbfilterd.config.address import Address, HostPort
from nbfilterd.config.doors import Lmtp, Relay
from nbfilterd.config.mailboxes import Folders, ImapAccount
from nbfilterd.doors import imap
from nbfilterd.mail.probe import probe
from nbfilterd.mail.stamp import read_stamp
from nbfilterd.mailbox.maildir import files
from nbfilterd.mailbox.maildir.names import folder_name

ARRIVAL_SECONDS = 60
_POLL_SECONDS = 0.5
_USUAL_SERVER = HostPort("localhost", 25)
_is_address = re.compile(r"[\w][\w.+=-]*@[\w.-]+", re.ASCII).fullmatch


class Landing(NamedTuple):
    folder: str
    role: Role
    header: bytes


Finder = Callable[[str], Landing | None]
"""Where the message with this Message-ID lies."""


def check_sending(mailbox: str, config: Config, survey: Survey, is_system: bool) -> Iterator[Finding]:
    domains = [*filter(None, [config.users.default_domain]), *survey.domains]
    address = mailbox if "@" in mailbox or not domains else f"{mailbox}@{domains[0]}"
    way_in = _way_in(config, survey, is_system)
    is_ours = address.rpartition("@")[2].lower() in map(str.lower, domains) or address in survey.addresses(config)
    stays_here = is_ours or (not domains and way_in and way_in[1])  # LMTP only ever delivers to a mailbox
    if not _is_address(address):
        yield fault("send", f"{address} is not a mail address", "name a mailbox, such as ada@example.org")
    elif not stays_here:
        mend = f"name a mailbox in {domains[0]}" if domains else "set [users] default_domain"
        yield fault("send", f"{address} is not in a domain of this site", mend)
    elif way_in is None:
        yield fault("send", "no mail server here sends mail to the filter", "name its config with --postfix")
    elif (find := _finder(address, config, survey.servers.dovecot)) is None:
        yield fault("send", f"cannot look into a mailbox of {address}", "name a user whom Dovecot or the config knows")
    else:
        try:
            yield from _send_both(address, *way_in, find, config)
        except NbfilterdError as cause:
            yield fault("send", f"cannot look into the mailbox of {address}: {cause}", "correct that login")


def _way_in(config: Config, survey: Survey, is_system: bool) -> tuple[Address, bool] | None:
    """The server to send to, and whether it speaks LMTP."""
    if (postfix := survey.servers.postfix) and postfix.smtp_address:
        return postfix.smtp_address, False
    if door := next((door for door in doors_of(config).values() if isinstance(door, Relay)), None):
        return door.address, isinstance(door, Lmtp)
    return (_USUAL_SERVER, False) if is_system and (config.milter or config.spamd) else None


def _send_both(address: str, server: Address, is_lmtp: bool, find: Finder, config: Config) -> Iterator[Finding]:
    sent = {}
    for label in Label:
        message_id = make_msgid(domain="nbfilterd.invalid")
        try:
            with connect(server, is_lmtp) as link:
                link.sendmail("", [address], probe(label, address, message_id))  # no sender, so no bounce
            sent[label] = message_id
        except smtplib.SMTPDataError as refusal:
            text = f"the test {label} was refused: {refusal.smtp_code} {_text(refusal.smtp_error)}"
            is_right = label is Label.SPAM and refusal.smtp_code >= 500  # by reject_above, or by another filter
            yield note("send", text) if is_right else fault("send", text, "read the mail server's log")
        except OSError as cause:
            refusals = cause.recipients.values() if isinstance(cause, smtplib.SMTPRecipientsRefused) else ()
            why = "".join(f"{code} {_text(text)}" for code, text in refusals) or cause.strerror or cause
            yield fault("send", f"{server} did not take mail for {address}: {why}", "start it, or correct the address")
            return
    deadline = time.monotonic() + ARRIVAL_SECONDS
    for label, message_id in sent.items():
        while not (landing := find(message_id)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if landing:
            yield _judge(label, landing, address, config)
        else:
            text = f"the test {label} went to {server}, but is not in {address}'s mailbox after {ARRIVAL_SECONDS} s"
            yield fault("send", text, f"look for {message_id} in the mail server's log and queue")


def _text(reply: bytes | str) -> str:
    return reply.decode(errors="replace") if isinstance(reply, bytes) else reply


def _judge(label: Label, landing: Landing, address: str, config: Config) -> Finding:
    text, stamp = f"the test {label} landed in {landing.folder}", read_stamp(landing.header)
    if stamp is None and config.users.is_opted_out(config.users.name(address)):
        return note("send", f"{text}, unjudged, as {address} is opted out")
    if stamp is None:
        return fault("send", f"{text} without passing the filter", "see the steps of `nbfilterd init --dry-run`")
    text += f", judged {stamp.verdict} (reason={stamp.reason})"
    is_in_inbox = landing.role in (Role.INBOX, Role.ORDINARY)
    if stamp.reason is Reason.ERROR:
        return fault("send", text, "read the daemon's log")
    if stamp.reason is Reason.OBSERVE or (label is Label.HAM and stamp.destination is Verdict.HAM and is_in_inbox):
        return ok("send", text)
    if label is Label.SPAM and stamp.verdict is Verdict.SPAM:
        mend = "install the Sieve rule as `nbfilterd init --dry-run` shows, or read Dovecot's log"
        return ok("send", text) if landing.role is Role.SPAM else fault("send", f"{text}: it was not filed", mend)
    if label is Label.HAM and stamp.verdict is Verdict.UNSURE and landing.role is not Role.SPAM:
        return note("send", f"{text}; the path works, but the model has seen little mail like it")
    return fault("send", text, "see why with `nbfilterd explain`, and look at the user's own Sieve rules")


def _finder(address: str, config: Config, dovecot: Dovecot | None) -> Finder | None:
    user = config.users.name(address)
    local, _, domain = user.partition("@")
    if path := maildirs_of(config):
        home = path.home(local, domain or address.rpartition("@")[2].lower())
        own = [maildir for owner, maildir in path.existing() if config.users.name(owner) == user]
        if own or (home and (home.is_dir() or not path.is_per_user)):
            return _MaildirFinder(own[0] if own or not home else home / path.in_home, config.folders)
    if dovecot:
        for login in dict.fromkeys([address, user, local]):
            with suppress(NbfilterdError):
                dovecot.look_up(login)
                return partial(_ask_dovecot, dovecot, login, config.folders)
    accounts = imap.accounts_by_user(config).get(user)
    return partial(_ask_imap, accounts[0], config.folders) if accounts else None


class _MaildirFinder:
    """Reads only the files that were not there when it was made."""

    def __init__(self, maildir: Path, settings: Folders) -> None:
        self._maildir, self._settings = maildir, settings
        self._old = {entry.unique for entry, _ in self._entries()}

    def __call__(self, message_id: str) -> Landing | None:
        for entry, role in self._entries():
            if entry.unique not in self._old:
                with suppress(FileNotFoundError, files.UnreadableFile):
                    if message_id.encode() in (start := files.read_message(self._maildir, entry, files.START_BYTES)[0]):
                        return Landing(folder_name(entry.directory) or "INBOX", role, start)
        return None

    def _entries(self) -> Iterator[tuple[files.MessageFile, Role]]:
        with suppress(FileNotFoundError):
            for directory, role in files.folders_in(self._maildir, self._settings).items():
                yield from ((entry, role) for entry in files.entries_in(self._maildir, directory))


def _ask_dovecot(dovecot: Dovecot, login: str, settings: Folders, message_id: str) -> Landing | None:
    query = ("since", "1days", "header", "Message-ID", message_id)
    with suppress(NbfilterdError):  # the first delivery makes the mailbox
        for row in doveadm_rows(dovecot, "fetch", "-u", login, "mailbox hdr", *query):
            return Landing(row["mailbox"], role_in(dovecot, row["mailbox"], settings), row["hdr"].encode())
    return None


def _ask_imap(account: ImapAccount, settings: Folders, message_id: str) -> Landing | None:
    found = imap.locate(account, settings, message_id)
    return Landing(*found) if found else None
