"""Check the store and the state of training. A store that is missing is not made, and an old one is not migrated."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.run_as import RunAs
from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.balance import one_sided_users
from nbfilterd.engine.reports.status import accounts, status
from nbfilterd.engine.upkeep.rebuild import is_outdated

ONE_SIDED_LESSONS = 50
_MAX_USERS_NAMED = 5
_TRAIN = "run `nbfilterd train-from-folder --spam SOURCE --ham SOURCE`"
_RESTORE = "if it is damaged, run `nbfilterd db restore` with the newest file in {}"


def check_files(engine: Engine, run_as: RunAs) -> Iterator[Finding]:
    own = engine.store.backend.own_files()
    if own and (barred := run_as.cannot_write("store", own[0].parent)):
        yield barred
        return
    for each in filter(Path.exists, own):
        quoted = shlex.quote(str(each))
        if barred := run_as.cannot_write("store", each):
            yield barred._replace(mend=f"run `chown -R {run_as.name}: {quoted}` and `chmod -R u+rwX {quoted}`")
        elif each.stat().st_mode & 0o007:
            yield fault("store", f"{each} holds pieces of mail, and is open to everybody", f"run `chmod go= {quoted}`")


def check_contents(engine: Engine, needs_shared: bool) -> Iterator[Finding]:
    """`needs_shared`: whether a door judges mail for users who have no lessons of their own."""
    name = engine.store.name
    try:
        if (migrations_due := engine.store.migrations_due()) is None:
            yield note("store", f"{name} is not made yet; its first use will make it")
            if needs_shared:
                yield fault(
                    "training", "the shared model is untrained, so all mail passes as unsure", _how_to_train(engine)
                )
        elif migrations_due:
            yield fault("store", f"{name} has an older format", "restart the daemon, which backs it up and migrates it")
        elif damage := engine.store.damage():
            raise NbfilterdError(f"{name} is damaged: {damage[0]}")
        else:
            yield ok("store", f"{name}, {engine.store.size() / 1e6:.1f} MB")
            yield from _check_training(engine, needs_shared)
            yield from _daemons_troubles(engine)
    except NbfilterdError as cause:
        backend = engine.store.backend
        mend = "check [store] db" if backend.own_files() else "check [store] db and that the server is running"
        yield fault("store", str(cause), f"{mend}; {_RESTORE.format(backend.backup_folder)}")


def _check_training(engine: Engine, needs_shared: bool) -> Iterator[Finding]:
    if is_outdated(engine):
        text = "the models were built with other [text] options, or by another release, and await a rebuild"
        yield fault("text", text, "reload or restart the daemon, or run `nbfilterd db rebuild`")
    if needs_shared:
        shared = status(engine, SHARED)
        if shared.is_trained:
            yield ok("training", f"the shared model has {shared.spam} spam and {shared.ham} ham")
        for warning in shared.warnings:
            yield (note if shared.is_trained else fault)("training", f"shared model: {warning}", _how_to_train(engine))
    yield from _check_balance(engine)
    for account in engine.config.imap:
        user = engine.config.users.name(account.name)
        own = status(engine, user)
        if own.is_trained:
            yield ok("training", f"{user} has {own.spam} spam and {own.ham} ham of their own")
        for warning in own.warnings:
            yield note("training", f"{user}: {warning}", f"move mail into or out of Spam, or {_TRAIN} with `--user`")


def _how_to_train(engine: Engine) -> str:
    config = engine.config
    if config.users.share and (config.maildir or config.imap_master):
        return f"give the running daemon two minutes to read the mailboxes. If they hold too little mail, {_TRAIN}"
    return _TRAIN


def _check_balance(engine: Engine) -> Iterator[Finding]:
    """Many users only ever report spam, which does no harm while the model that judges their mail has ham."""
    users = one_sided_users(engine, ONE_SIDED_LESSONS)
    more = f" (one of {len(users)} such users)" if len(users) > _MAX_USERS_NAMED else ""
    for user, spam, ham, is_made_up_for in users[:_MAX_USERS_NAMED]:
        text = f"{user} has {spam} spam lessons and {ham or 'no'} ham{more}"
        if is_made_up_for:
            yield note("training", f"{text}; the shared model's ham makes up for that")
        else:
            mend = f"run `nbfilterd train-from-folder --user {shlex.quote(user)} --ham SOURCE` on good mail of theirs"
            yield (note if ham else fault)("training", text, mend)


def _daemons_troubles(engine: Engine) -> Iterator[Finding]:
    """Its logins may fail where ours do not, as in its sandbox. The record may be stale, so it is no fault."""
    names = {login.name for login in (*engine.config.imap, engine.config.imap_master) if login}
    for state in accounts(engine, SHARED):
        if state.account in names and state.cause:
            text = f"the daemon last reported: {state.cause}"
            yield note(f"imap {state.account}", text, "restart the daemon once the cause is gone")
