"""From the options of `init` to a plan. What an option leaves open is taken from the servers, and else asked."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import click

from nbfilterd.admin import traces
from nbfilterd.admin.plan import MASTER_PASSWORD, Account, SetupPlan, Value
from nbfilterd.admin.survey import Survey
from nbfilterd.cli.questions import Questions
from nbfilterd.common.domain import Role
from nbfilterd.config.mailboxes import Folders
from nbfilterd.mailbox.folders import path_of, role_of

MAILDIRS = "/var/vmail/{domain}/{local}/Maildir"
_VERIFY = """{} who sent a message. nbfilterd can check DKIM, SPF and DMARC itself,
to stop forgeries. It then asks the DNS about each sender; otherwise it looks nothing up.
Check senders in the DNS?"""
_SHARE = """The filter does far better if everybody's mail teaches one shared model. Nobody is shown another's mail, but
a score can hint at what others get. Say no if your users are strangers to each other.
Let everybody's mail teach the shared model?"""


@dataclass(frozen=True)
class Answers:
    door: str | None = None
    domain: str | None = None
    deliver: str | None = None
    maildirs: str | None = None
    share: bool | None = None
    verify: bool | None = None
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
    plan = SetupPlan(path, door, db, given.domain)
    plan = plan.with_keys("scoring", observe=True) if given.observe else plan
    if door == "imap":
        plan = replace(plan, maildirs=given.maildirs, account=_account(given, ask))
        return plan.with_keys("senders", verify=True) if given.verify else plan
    domain = given.domain or next(iter(survey.domains), None)
    domain = domain or ask.optional("Your main mail domain, such as example.org")
    deliver = given.deliver or (survey.deliver if door == "lmtp" else None)
    plan = replace(plan, domain=domain, deliver=deliver, maildirs=_maildirs(given, door, survey, ask))
    plan.config()  # a bad answer is refused before more are asked for
    plan = plan if plan.maildirs or given.deliver else _with_master(plan, survey)
    return _with_senders(_with_site(plan, given, survey, ask), given, survey, ask)


def _with_senders(plan: SetupPlan, given: Answers, survey: Survey, ask: Questions) -> SetupPlan:
    config = plan.config()
    hosts = traces.authentication_hosts(survey.samples(config), survey.own_names(config))
    if hosts:
        plan = plan.with_keys("text", authentication_host=hosts if hosts[1:] else hosts[0])
    if len(domains := list(dict.fromkeys(filter(None, [plan.domain, *survey.domains])))) > 1:
        plan = plan.with_keys("senders", own_domains=domains)
    question = _VERIFY.format(f"{hosts[0]} checks" if hosts else "No server of yours seems to check")
    if ask.whether(question, False) if given.verify is None else given.verify:
        plan = plan.with_keys("senders", verify=True)
    return plan


def _with_master(plan: SetupPlan, survey: Survey) -> SetupPlan:
    """If only Dovecot can read the mailboxes. An mbox with no users is merely the config that it comes with."""
    dovecot = survey.servers.dovecot
    if not (dovecot and survey.needs_imap and dovecot.imap_port) or (survey.format == "mbox" and not survey.users):
        return plan
    beside = plan.config_path.with_name
    keys: dict[str, Value] = {"host": None, "tls": None, "port": dovecot.imap_port}
    keys["password_file"] = str(beside(MASTER_PASSWORD))
    if dovecot.can_list_users:
        keys["users_socket"] = str(dovecot.socket_folder / "nbfilterd-userdb")
    else:
        keys["users_file"] = str(beside("users"))
    return replace(plan, master_password=secrets.token_hex(24)).with_keys("imap_master", **keys)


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


def _with_site(plan: SetupPlan, given: Answers, survey: Survey, ask: Questions) -> SetupPlan:
    postfix, dovecot, _ = survey.servers
    if dovecot and (spam := dovecot.spam_folder) and role_of(path_of(spam), Folders()) is not Role.SPAM:
        plan = plan.with_keys("folders", spam=spam)  # the disk does not say which folder is \Junk
    if not (ask.whether(_SHARE, True) if given.share is None else given.share):
        plan = plan.with_keys("users", share=False)
    present = postfix.filters[0] if postfix and postfix.filters and given.observe is None else None
    if present and ask.whether(f"Only observe at first, and leave the filing to {present}?", False):
        plan = plan.with_keys("scoring", observe=True)
    return plan
