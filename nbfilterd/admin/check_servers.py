"""Check that Postfix sends mail to a door, and that Dovecot, of whichever version, is set to file it."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.places import SHIPPED
from nbfilterd.admin.plan import doors_of
from nbfilterd.admin.servers import Servers
from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.servers.postfix import Postfix
from nbfilterd.admin.servers.programs import find_program
from nbfilterd.admin.steps.dovecot import recipe_name
from nbfilterd.admin.steps.postfix import DOORS
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import Config
from nbfilterd.config.doors import NextHop, Relay
from nbfilterd.mail.stamp import FLAG_HEADER, VERDICT_HEADER

_APPLY = "run `nbfilterd init --apply`, or see its steps with `nbfilterd init --dry-run`"


def related(servers: Servers, config: Config, is_system: bool) -> Servers:
    """Those that this config is for. A trial with a config of its own is not faulted for the machine's servers."""
    postfix, dovecot, doors = servers.postfix, servers.dovecot, doors_of(config).values()
    is_wired = postfix is not None and any(postfix.sends_to(door.address) for door in doors)
    hops = [door.destination for door in doors if isinstance(door, Relay)]
    is_next_hop = dovecot and any(isinstance(hop, NextHop) and dovecot.listens_on(hop.address) for hop in hops)
    has_our_recipe = dovecot and "nbfilterd" in dovecot.error
    keeps_postfix = postfix and (is_system or is_wired or postfix.named_folder)
    keeps_dovecot = dovecot and (is_system or is_next_hop or has_our_recipe or dovecot.named_config)
    is_same_machine = is_wired and postfix and not postfix.named_folder and "MAIL_CONFIG" not in os.environ
    return servers._replace(
        postfix=postfix if keeps_postfix else None, dovecot=dovecot if keeps_dovecot or is_same_machine else None
    )


def check_postfix(postfix: Postfix, config: Config) -> Iterator[Finding]:
    doors = {name: door for name, door in doors_of(config).items() if name in DOORS}
    if not doors:
        return
    if postfix.error:
        yield _unreadable("postfix", postfix.error, "correct that; `postfix check` shows it too")
    elif wired := [name for name, door in doors.items() if postfix.sends_to(door.address)]:
        yield ok("postfix", f"{postfix['mail_version']} sends mail to the {' and '.join(wired)} door")
    else:
        may_serve_others = any(door.allow for door in doors.values())
        yield (note if may_serve_others else fault)("postfix", "it sends no mail to the filter", _APPLY)


def check_dovecot(dovecot: Dovecot, postfix: Postfix | None, config: Config, is_filing: bool) -> Iterator[Finding]:
    """`is_filing`: spam does reach its folder, be it by users' own rules."""
    if dovecot.error:
        yield _unreadable("dovecot", f"{dovecot.version} cannot start: {dovecot.error}", _mend_config(dovecot))
        return
    doors = [door for name, door in doors_of(config).items() if name in DOORS]
    if all(isinstance(door, Relay) and not isinstance(door.destination, NextHop) for door in doors):
        return  # we file it ourselves, or take no mail from Postfix
    command = postfix.delivery_command if postfix and not config.lmtp else ""
    if command and "dovecot" not in command:
        return
    is_harmless = is_filing or config.scoring.observe
    if postfix and not (postfix.error or config.lmtp or command or postfix.lmtp_hop):
        text = "the Sieve rule files nothing, as Postfix delivers mail itself and not through Dovecot"
        yield (note if is_harmless else fault)("dovecot", text, "use the lmtp door, or deliver by Dovecot's LMTP")
    elif cause := _why_sieve_is_idle(dovecot, "lda" if command else "lmtp"):
        text = f"{dovecot.version} files nothing by a Sieve rule of the site's: {cause}"
        yield (note if is_harmless else fault)("dovecot", text, _APPLY)
    else:
        yield ok("dovecot", f"{dovecot.version} runs the Sieve rule at delivery")


def _unreadable(subject: str, cause: str, mend: str) -> Finding:
    if os.geteuid() != 0 and "permission denied" in cause.lower():
        return note(subject, "only root can read its config", "run doctor as root")
    return fault(subject, cause, mend)


def _mend_config(dovecot: Dovecot) -> str:
    for installed in sorted(dovecot.config_path.parent.glob("conf.d/*-nbfilterd*.conf")):
        if installed.name in dovecot.error and (right := SHIPPED / recipe_name(dovecot, installed.name)).exists():
            return f"use the recipe for this version: `{shlex.join(['cp', str(right), str(installed)])}`"
    return "correct that; `doveconf -n` shows it too"


def _why_sieve_is_idle(dovecot: Dovecot, protocol: str) -> str | None:
    if "sieve" not in dovecot.plugins(protocol):
        return f"sieve is not among the mail_plugins of {protocol}"
    if not find_program("sievec"):
        return "dovecot-sieve is not installed"
    scripts = dovecot.sieve_scripts(protocol)
    if missing := [script for script in scripts if "nbfilterd" in script.name and not script.exists()]:
        return f"there is no file {missing[0]}"
    ours = [script for script in scripts if _reads_our_headers(script)]
    for script in ours:
        if script.stat().st_uid == script.stat().st_gid == 0 and not script.stat().st_mode & stat.S_IROTH:
            return f"only root can read {script}"
        try:
            dovecot.run("sievec", "-d", script)  # compiles it, and writes no file
        except NbfilterdError as cause:
            return f"{script} does not compile: {cause}"
    return None if ours else f"no script that runs at delivery reads {VERDICT_HEADER}"


def _reads_our_headers(script: Path) -> bool:
    with suppress(OSError):
        text = script.read_text(errors="replace").lower()
        return VERDICT_HEADER.lower() in text or FLAG_HEADER.lower() in text
    return False
