"""What is left to do once there is a config, in an order that is safe on a live server: mail is sent to it last."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from nbfilterd.admin.places import user_config
from nbfilterd.admin.plan import doors_of
from nbfilterd.admin.steps import dovecot, master, postfix, service
from nbfilterd.admin.steps.step import Actor, Step, recipe_step
from nbfilterd.admin.survey import Survey
from nbfilterd.config import Config
from nbfilterd.config.doors import Door, Relay
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.maildir_path import MaildirPath


def steps(config: Config, path: Path, survey: Survey, needs_training: bool) -> list[Step]:
    """Those with something to do. `path` is the config's."""
    return [step for step in _every_step(config, path, survey, needs_training) if step.lines]


def command_for(path: Path) -> str:
    return "nbfilterd" if path == SYSTEM_CONFIG else shlex.join(["nbfilterd", "--config", str(path)])


def _every_step(config: Config, path: Path, survey: Survey, needs_training: bool) -> Iterator[Step]:
    command, doors = command_for(path), doors_of(config)
    doctor = " ".join([command, "doctor", *map(shlex.quote, survey.servers.options)])
    for account in config.imap:
        if account.password_file and not os.path.lexists(account.password_file):
            line = f"(umask 077; head -n 1 >{shlex.quote(str(account.password_file))})"
            yield Step("Save the password: run this, type it, and press Enter", [line], Actor.ADMIN_FIRST)
    if config.imap_master:
        yield from master.list_of_users(config.imap_master)
    if needs_training:
        line = f"{command} train-from-folder --spam SPAM_FOLDER --ham HAM_FOLDER"
        yield Step("Train the shared model", [line], Actor.ADMIN)
    if path == SYSTEM_CONFIG:
        yield from service.system_service(config, survey)
    elif path == user_config():
        yield from service.user_service(path)
    else:
        yield Step("Start the daemon", [f"{command} serve"], Actor.ADMIN)
    if config.imap_master and survey.servers.dovecot:
        yield from master.master_user(survey.servers.dovecot, config.imap_master, path == SYSTEM_CONFIG)
    if name := next((name for name in postfix.DOORS if name in doors), None):
        checks = [f"{doctor} --ready"]
        if (mta := survey.servers.postfix) and not mta.error:
            checks.append(mta.command("postfix", "check"))
        yield Step("Check that all is ready for mail. Go on only if it is", checks)
        yield from _mail_path(name, doors[name], survey)
        mailbox = shlex.quote(next(iter(survey.addresses(config)), "ADDRESS"))
        yield Step("Check the set-up, with two test messages to a mailbox", [f"{doctor} --send {mailbox}"], Actor.ADMIN)
        return
    yield Step("Check the set-up, and mend what it finds", [doctor], Actor.ADMIN)
    if "spamd" in doors:
        yield recipe_step("With procmail, add to ~/.procmailrc", "config/procmail/procmailrc")
        yield recipe_step("With Exim, add to its config", "config/exim/acl.conf")


def _mail_path(name: str, door: Door, survey: Survey) -> Iterator[Step]:
    mta = survey.servers.postfix
    if mta and (program := mta.delivery_command) and name != "lmtp" and "dovecot" not in program:
        rule = "X-Spam-Flag: YES   # on spam; unsure mail has X-Nbfilterd: unsure"
        yield Step(f"Have {program.split()[0]} file mail by this header", [rule], Actor.ADMIN)
    elif not (isinstance(door, Relay) and isinstance(door.destination, MaildirPath)):
        yield from dovecot.filing(survey.servers.dovecot)
    yield postfix.switch_over(survey.servers, name, door)
