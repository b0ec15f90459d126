"""`init`."""

import os
from pathlib import Path
from typing import Any

import click

from nbfilterd.admin.check_senders import check_senders
from nbfilterd.admin.places import user_config
from nbfilterd.admin.plan import doors_of
from nbfilterd.admin.servers import Servers, find_servers
from nbfilterd.admin.steps import apply as applying
from nbfilterd.admin.steps import command_for, steps
from nbfilterd.admin.steps.step import Actor, Step
from nbfilterd.admin.survey import Survey
from nbfilterd.cli.answers import MAILDIRS, Answers, plan_for
from nbfilterd.cli.app import App
from nbfilterd.cli.doctor import dovecot_option, postfix_option, show_finding
from nbfilterd.cli.questions import DOORS, Questions, is_source
from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.log import printable
from nbfilterd.config import Config, load_config
from nbfilterd.config.load import SYSTEM_CONFIG
lazy from nbfilterd.cli.train import train_from_folder
lazy from nbfilterd.engine.reports.status import status


@click.command()
@click.option("--door", type=click.Choice(list(DOORS)), help="How mail reaches the filter. Default: lmtp, or milter.")
@click.option("--domain", metavar="DOMAIN", help="Your main mail domain, so that ada and ada@DOMAIN are one user.")
@click.option("--deliver", metavar="HOP", help="The lmtp or smtp door's next hop. Default: local Dovecot or Postfix.")
@click.option("--maildirs", metavar="PATH", help=f"Users' Maildirs, to learn from their moves: {MAILDIRS}.")
@click.option("--share/--no-share", default=None, help="Whether everybody's mail teaches one model. Default: it does.")
@click.option("--verify/--no-verify", default=None, help="Check DKIM, SPF and DMARC ourselves, which asks the DNS.")
@click.option("--observe/--no-observe", default=None, help="Only add a header, for a trial beside another filter.")
@click.option("--host", metavar="HOST", help="The IMAP server.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="PORT", help="Its port, if not the usual one.")
@click.option("--tls", type=click.Choice(["implicit", "starttls", "none"]), help="Its encryption. Default: implicit.")
@click.option("--username", metavar="LOGIN", help="The IMAP login.")
@click.option("--password-file", type=click.Path(exists=True, dir_okay=False), help="A file that holds its password.")
@click.option("--spam", multiple=True, metavar="SOURCE", help="Spam for the shared model. May be repeated.")
@click.option("--ham", multiple=True, metavar="SOURCE", help="Good mail for the shared model. May be repeated.")
@postfix_option
@dovecot_option
@click.option("--no-input", is_flag=True, help="Ask nothing, even on a terminal.")
@click.option("--dry-run", is_flag=True, help="Write nothing, and only print the steps. Works with a config in place.")
@click.option("--apply", is_flag=True, help="Also run the steps, all or none. Works with a config in place.")
@click.option("--undo", is_flag=True, help="Take back what --apply did. The config and the store stay.")
@click.pass_obj
def init(
    app: App,
    /,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    postfix: str | None,
    dovecot: str | None,
    no_input: bool,
    dry_run: bool,
    apply: bool,
    undo: bool,
    **answers: Any,
) -> None:
    """Write a commented config, print the steps that are left, and on request run them.

    What the options leave open it reads from postconf and doveconf, and on a terminal asks for the rest. The config
    goes where --config says; else to /etc/nbfilterd/config.toml for root, and to ~/.config/nbfilterd/config.toml for
    others. A config that is there is never overwritten.
    """
    if dry_run + apply + undo > 1:
        raise click.UsageError("give only one of --dry-run, --apply and --undo")
    is_root, given, ask = os.geteuid() == 0, Answers(**answers), Questions(no_input, wants_secrets=not dry_run)
    app.config_path = path = (app.config_path or (SYSTEM_CONFIG if is_root else user_config())).absolute()
    if undo:
        applying.undo(path)
        click.echo("Taken back. The config and the store are as they were.")
        return
    is_there = os.path.lexists(path)
    if is_there and not (dry_run or (apply and given == Answers())):
        raise NbfilterdError(f"{path} exists, and stays as it is. For its steps, give only --dry-run or --apply")
    survey = Survey(Servers() if given.is_for_account else find_servers(postfix, dovecot))
    _show_facts(survey)
    plan = None if is_there and given == Answers() else plan_for(given, path, app.db, survey, ask, is_root)
    config = plan.config() if plan else load_config(path, app.db)
    for finding in check_senders(config, survey, survey.samples(config)) if doors_of(config) else ():
        show_finding(finding)
    needs_training = _needs_training(config, survey)
    if needs_training and not (spam or ham or is_there or dry_run):
        ask.say("The shared model needs some mail to start from. You can also train it later.")
        spam, ham = ask.sources("spam"), ask.sources("good mail")
    if missing := [source for source in (*spam, *ham) if not is_source(source)]:
        raise NbfilterdError(f"{missing[0]}: no such file or folder; nothing was changed")
    for written in plan.write() if plan and not dry_run else ():
        click.echo(printable(f"wrote {written}"))
    is_trained = False
    try:
        is_trained = bool(spam or ham) and not dry_run and _train(app, spam, ham)
    finally:  # the config is there whatever became of the training
        left = steps(config, path, survey, needs_training and not is_trained)
        _show(left)
    if not dry_run:
        _offer(left, path, ask, apply)


def _show_facts(survey: Survey) -> None:
    for subject, found in survey.facts():
        if found:
            click.echo(printable(f"{subject + ':':16}{found}"))


def _needs_training(config: Config, survey: Survey) -> bool:
    """An account is learned from its own folders, and a site that shares is from its users'."""
    learns_by_itself = config.users.share and (config.maildir or config.imap_master)
    return not (config.imap or (learns_by_itself and survey.samples(config).of_each_kind >= config.scoring.min_lessons))


def _train(app: App, spam: tuple[str, ...], ham: tuple[str, ...]) -> bool:
    click.get_current_context().invoke(train_from_folder, spam=spam, ham=ham)
    return status(app.engine, SHARED).is_trained


def _show(shown: list[Step]) -> None:
    for number, step in enumerate(shown, 1):
        click.secho(f"\n{number}. {step.title}:\n", bold=True)
        click.echo("\n".join(step.lines))


def _offer(left: list[Step], path: Path, ask: Questions, is_asked_for: bool) -> None:
    numbers = ", ".join(str(number) for number, step in enumerate(left, 1) if step.actor is Actor.APPLY)
    command = f"{command_for(path)} init"
    if not any(step.back for step in left):  # there are only checks
        return
    click.echo(f"\n`{command} --apply` runs these steps: {numbers}. `{command} --undo` takes them back.")
    if is_asked_for or ask.whether("Run them now?", False):
        applying.apply(left, path, lambda step: click.secho(f"\n{step.title} ...", bold=True))
        click.echo("\nDone. Left for you:")
        _show([step for step in left if step.actor is Actor.ADMIN])
