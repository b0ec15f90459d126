"""`stats`."""

import json

import click

from nbfilterd.cli.app import App, json_option, shared_option, user_option
from nbfilterd.cli.times import local_time
from nbfilterd.cli.waves import describe as describe_wave
from nbfilterd.common.domain import SHARED
from nbfilterd.common.log import printable
from nbfilterd.engine.reports.status import RECENT_DAYS, ModelStatus, accounts, status
from nbfilterd.engine.reports.users import UserReport, notice_about, users
from nbfilterd.engine.reports.waves import current_waves

LISTED_USERS = 20


@click.command()
@json_option
@user_option
@shared_option
@click.option("--all-users", is_flag=True, help=f"List every user, and not only the first {LISTED_USERS}.")
@click.pass_obj
def stats(app: App, as_json: bool, user: str | None, shared: bool, all_users: bool) -> None:
    """Show a model's lessons, the mistakes that the last 30 days' corrections reveal, and how each user is doing.

    Without --user the lessons are the shared model's, and the verdicts and rates are the whole site's. With
    a sole IMAP account, they are those of the model that sorts it.
    """
    scope = app.scope(user, shared)
    engine, user = app.engine, scope.user
    found, store, states = status(engine, user, with_shared=scope.with_shared), engine.store, accounts(engine, user)
    notice = notice_about(engine, user)
    found = found._replace(warnings=[notice, *found.warnings]) if notice else found
    everybody = [each for each in users(engine) if user in (SHARED, each.name)]
    waves = current_waves(engine) if user == SHARED else []
    if as_json:
        more = {
            "accounts": {each.account: each.activity for each in states},
            "store": store.name,
            "bytes": store.size(),
            "users": [each._asdict() for each in everybody],
            "waves": [wave._asdict() for wave in waves],
        }
        click.echo(json.dumps({"user": user or None, **found._asdict(), **more}))
        return
    lines = [f"store: {store.name} ({store.size() / 1e6:.1f} MB)", f"model: {scope.name}", *_describe(found)]
    lines += [f"account {each.account}: {each.activity} {each.cause}".strip() for each in states]
    if user == SHARED:
        lines += [f"waves: {len(waves)}", *(f"  {describe_wave(wave)}" for wave in waves)]
        lines += _list_users(everybody, None if all_users else LISTED_USERS)
    else:
        lines += [f"problem: {problem}" for each in everybody if not notice for problem in each.problems]
    click.echo("\n".join(map(printable, lines)))


def _describe(found: ModelStatus) -> list[str]:
    rates = {
        "ham sent to Spam": (found.ham_in_spam_rate, "ham_judged_spam"),
        "spam left in the inbox": (found.spam_in_inbox_rate, "spam_judged_ham"),
    }
    known = {
        name: "not known (none was reported)"
        if rate is None
        else f"{rate:.2%} or more ({found.corrections.get(kind, 0)} reported)"
        for name, (rate, kind) in rates.items()
    }
    return [
        f"lessons: {found.spam} spam, {found.ham} ham",
        "origins: " + ", ".join(f"{number} {origin}" for origin, number in found.origins.items()),
        f"last lesson: {local_time(found.last_lesson_at) if found.last_lesson_at else 'none'}",
        f"verdicts in {RECENT_DAYS} days: " + ", ".join(f"{n} {verdict}" for verdict, n in found.verdicts.items()),
        f"corrections in {RECENT_DAYS} days: {sum(found.corrections.values())}",
        *(f"  {name}: {words}" for name, words in known.items() if found.unsure_rate is not None),
        *([f"  mail judged unsure: {found.unsure_rate:.2%}"] if found.unsure_rate is not None else []),
        *(f"warning: {warning}" for warning in found.warnings),
    ]


def _list_users(everybody: list[UserReport], most: int | None) -> list[str]:
    silent = sum(not each.corrections and each.ham + each.unsure + each.spam > 0 for each in everybody)
    lines = [f"users: {len(everybody)}" + (f", of whom {silent} had mail and corrected none of it" if silent else "")]
    for each in everybody[:most]:
        mail = f"{each.ham} ham, {each.unsure} unsure, {each.spam} spam"
        lines.append(
            "; ".join(
                [f"  {each.name}: {mail}", f"{each.corrections} corrected, {each.lessons} learned", *each.problems]
            )
        )
    return lines + ["  ... and more; --all-users lists them"] * (len(lines) <= len(everybody))
