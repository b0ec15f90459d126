"""Every check of an installation, in order. One that cannot be finished is a fault, and the rest go on."""

import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from nbfilterd.admin import check_store
from nbfilterd.admin.check_accounts import check_account, check_master, check_secret
from nbfilterd.admin.check_doors import check_delivery, check_listener
from nbfilterd.admin.check_mailboxes import check_filing, check_learning
from nbfilterd.admin.check_program import check_program
from nbfilterd.admin.check_ready import check_ready
from nbfilterd.admin.check_senders import check_senders
from nbfilterd.admin.check_sending import check_sending
from nbfilterd.admin.check_servers import check_dovecot, check_postfix, related
from nbfilterd.admin.findings import Finding, Level, fault, note, ok
from nbfilterd.admin.places import BACKUP_UNIT, UNIT, user_config
from nbfilterd.admin.plan import doors_of, holds_password
from nbfilterd.admin.run_as import RunAs, Unit, installed_unit, nearest
from nbfilterd.admin.servers import Servers
from nbfilterd.admin.survey import Survey
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import Config, load_config
from nbfilterd.config.doors import Relay
from nbfilterd.config.load import SYSTEM_CONFIG
from nbfilterd.config.site import SERVICE_STATE
from nbfilterd.engine.core import Engine
from nbfilterd.engine.upkeep.rebuild import wanted_tokenizer


def examine(
    path: Path | None, db: str | None, servers: Servers, send_to: str | None = None, only_ready: bool = False
) -> Iterator[Finding]:
    path = path.absolute() if path else SYSTEM_CONFIG if SYSTEM_CONFIG.exists() else None
    try:
        engine = Engine(load_config(path, db))
        wanted_tokenizer(engine)
    except NbfilterdError as cause:
        is_missing = path and not os.path.lexists(path)
        mend = "run `nbfilterd init`" if is_missing else "correct that; docs/configuration.md lists the keys"
        yield fault("config", str(cause), mend)
        return
    survey = Survey(related(servers, engine.config, path == SYSTEM_CONFIG))
    if only_ready:
        yield from check_ready(engine.config, survey)
        return
    unit = installed_unit(UNIT) if path == SYSTEM_CONFIG else None
    try:
        run_as = _run_as(unit, engine)
    except NbfilterdError as cause:
        yield fault(
            "service", str(cause), "install systemd/sysusers.conf and run systemd-sysusers, or mend the drop-in"
        )
        return
    if os.geteuid() not in (0, run_as.uid):
        yield fault("service", f"it runs as {run_as.name}, whose access only root can check", "run doctor as root")
        return
    config, doors = engine.config, doors_of(engine.config)
    checks: list[tuple[str, Iterable[Finding]]] = [("config", _check_config(path, config, run_as))]
    if unit:
        checks.append(("service", _check_service(unit, config, run_as)))
    elif path == user_config() and (own_unit := installed_unit(UNIT, "--user")):
        checks.append(("service", [_running(own_unit, " --user")]))
    checks.append(("store", check_store.check_files(engine, run_as)))
    checks.append(("store", check_store.check_contents(engine, needs_shared=bool(doors.keys() - {"web"}))))
    for name, door in doors.items():
        checks.append((name, check_listener(name, door, run_as)))
        if isinstance(door, Relay):
            checks.append((name, check_delivery(name, door, run_as)))
    if send_to:  # ahead of the look at the mailboxes, which then sees what became of it
        checks.append(("send", check_sending(send_to, config, survey, path == SYSTEM_CONFIG)))
    checks.append(("maildir", _check_site(config, run_as, survey)))
    checks += [(f"imap {each.name}", check_account(each, config.folders, run_as)) for each in config.imap]
    if config.imap_master:
        checks.append(("imap_master", check_master(config.imap_master, config.folders, run_as)))
    with closing(engine.store):
        for subject, check in checks:
            try:
                yield from check
            except OSError as cause:
                text = f"cannot look at {cause.filename or 'it'}: {cause.strerror}"
                yield fault(subject, text, "correct the path, or run doctor as root")


def _run_as(unit: Unit | None, engine: Engine) -> RunAs:
    """The unit's account. Without one, it is whoever asks or, when root asks, the owner of the store's folder."""
    if unit:
        return RunAs.of_unit(unit)
    if os.geteuid() != 0:
        return RunAs.of_uid(os.geteuid(), os.getegid())
    folder = nearest(engine.store.backend.cache_folder.parent).stat()
    return RunAs.of_uid(folder.st_uid, folder.st_gid)


def _check_site(config: Config, run_as: RunAs, survey: Survey) -> Iterator[Finding]:
    """The mail servers and the mailboxes."""
    postfix, dovecot, _ = survey.servers
    samples = survey.samples(config)
    filing = check_filing(samples) if doors_of(config).keys() - {"web"} else None
    if postfix:
        yield from check_postfix(postfix, config)
    if dovecot:
        yield from check_dovecot(dovecot, postfix, config, is_filing=bool(filing and filing.level is Level.OK))
    if filing and not config.scoring.observe:
        yield filing
    yield from check_learning(config, run_as, survey, samples)
    yield from check_senders(config, survey, samples)


def _check_config(path: Path | None, config: Config, run_as: RunAs) -> Iterator[Finding]:
    if path is None:
        mend = f"set NBFILTERD_CONFIG={user_config()}" if user_config().exists() else "run `nbfilterd init`"
        yield note("config", "none is named, so the built-in defaults apply", mend)
        return
    yield ok("config", f"{path}; access is checked for the account {run_as.name}")
    for needed in filter(None, (path, config.text.stop_words_file, config.text.synonyms_file)):
        if barred := run_as.cannot_read("config", needed):
            yield barred
    if holds_password(load_config(path).store.db or ""):
        yield from check_secret("config", path)
    elif path.stat().st_mode & 0o002:
        yield fault("config", f"everybody can change {path}", f"run `chmod o-w {shlex.quote(str(path))}`")
    if config.scoring.observe:
        yield note(
            "config", "observe is on, so mail is neither flagged nor moved; `nbfilterd compare` shows how it does"
        )


def _check_service(unit: Unit, config: Config, run_as: RunAs) -> Iterator[Finding]:
    if config.store.db is None:
        mend = f'set db = "{SERVICE_STATE}/store.db" under [store]'
        yield fault("service", "the config names no store, so the service and your commands each use their own", mend)
    running = _running(unit)
    yield running
    if running.level is Level.FAULT and (hidden := check_program(unit)):  # one that runs may be another install
        yield hidden
    backup = installed_unit(BACKUP_UNIT)
    if backup and backup.get("User") != unit.get("User"):
        mend = f"copy the drop-in that sets User= to {BACKUP_UNIT}.d/, and run `systemctl daemon-reload`"
        yield fault("service", f"{BACKUP_UNIT} does not run as {run_as.name}, so cannot read the store", mend)
    elif backup and backup["Result"] != "success":
        mend = f"read `journalctl -u {BACKUP_UNIT}`, then run `systemctl start {BACKUP_UNIT}`"
        yield fault("service", "the last backup failed", mend)


def _running(unit: Unit, option: str = "") -> Finding:
    if unit["ActiveState"] == "active":
        return ok("service", f"{UNIT} is running")
    if unit["SubState"] == "start" and unit["NRestarts"] == "0":
        return note("service", f"{UNIT} is starting, which takes a while if it rebuilds the models")
    mend = f"read `journalctl{option} -u {UNIT}`, then run `systemctl{option} enable --now {UNIT}`"
    return fault("service", f"{UNIT} is not running ({unit['SubState']})", mend)
