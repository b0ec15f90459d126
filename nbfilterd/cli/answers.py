"""From the options of `init` to a plan. What an option leaves open is taken from the servers, and else asked."""

from dataclasses import dataclass
from pathlib import Path

import click

from nbfilterd.admin.plan import Account, SetupPlan, Value
from nbfilterd.admin.survey import Survey
from nbfilterd.cli.questions import Questions
from nbfilterd.common.domain import Role
from nbfilterd.config.mailboxes import Folders
from nbfilterd.mailbox.folders import path_of, role_of

MAILDIRS = "/var/vmail/{domain}/{local}/Maildir"


@dataclass(frozen=True)
class Answers:
    door: str | None = None
    domain: str | None = None
    deliver: str | None = None
    maildirs: str | None = None
    observe: bool | None = None
    host: str | None = None
    port: int | None = None
    tls: str | None = None
    username: str | None = None
    password_file: str | None = None

    @property
    def is_for_account(self) -> bool:
        return self.door == "imap" or (self.door is None and self.host is not None)


def plan_for(given: Answers, path: Path, db: str | None, survey: Survey, ask: Questions, is_root: bool) -> SetupPlan:
    has_server = is_root and survey.servers.postfix and not survey.servers.postfix.error
    door = "imap" if given.is_for_account else given.door
    door = door or ("lmtp" if given.deliver else survey.door if has_server else ask.door("lmtp" if is_root else "imap"))
    if door != "imap" and (given.host or given.port or given.tls or given.username or given.password_file):
        raise click.UsageError("--host, --port, --tls, --username and --password-file are for --door imap")
    if given.deliver and door not in ("lmtp", "smtp"):
        raise click.UsageError("--deliver is for --door lmtp or smtp")
    if door == "imap":
        more = {"scoring": {"observe": True}} if given.observe else {}
        return SetupPlan(path, door, db, given.domain, maildirs=given.maildirs, account=_account(given, ask), more=more)
    domain = given.domain or next(iter(survey.domains), None)
    domain = domain or ask.optional("Your main mail domain, such as example.org")
    deliver = given.deliver or (survey.deliver if door == "lmtp" else None)
    maildirs = _maildirs(given, door, survey, ask)
    return SetupPlan(path, door, db, domain, deliver, maildirs, more=_site_keys(given, survey, ask))


def _account(given: Answers, ask: Questions) -> Account:
    host = given.host or ask.needed("IMAP server", "--host")
    username = given.username or ask.needed("Login", "--username")
    saved = Path(given.password_file).absolute() if given.password_file else None
    return Account(host, username, given.tls, given.port, saved, "" if saved else ask.password())


def _maildirs(given: Answers, door: str, survey: Survey, ask: Questions) -> str | None:
    delivered_to = deliver.removeprefix("maildir:") if (deliver := given.deliver or "").startswith("maildir:") else ""
    if known := given.maildirs or delivered_to or survey.maildirs:
        return known
    if door == "maildir":
        return ask.needed(f"Users' Maildirs, such as {MAILDIRS}", "--maildirs")
    return None if survey.needs_imap else ask.optional(f"Users' Maildirs, to learn from, such as {MAILDIRS}")


def _site_keys(given: Answers, survey: Survey, ask: Questions) -> dict[str, dict[str, Value]]:
    postfix, dovecot, _ = survey.servers
    keys: dict[str, dict[str, Value]] = {}
    if dovecot and (spam := dovecot.spam_folder) and role_of(path_of(spam), Folders()) is not Role.SPAM:
        keys["folders"] = {"spam": spam}  # the disk does not say which folder is \Junk
    observe = given.observe
    if observe is None and postfix and postfix.filters:
        observe = ask.whether(f"Only observe at first, and leave the filing to {postfix.filters[0]}?", False)
    if observe:
        keys["scoring"] = {"observe": True}
    return keys
