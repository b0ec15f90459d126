"""The steps that give Dovecot a master user, through whom the daemon learns from mailboxes that only Dovecot reads."""

import getpass
import os
import shlex
from collections.abc import Iterator

from nbfilterd.admin.places import SERVICE_GROUP, UNIT
from nbfilterd.admin.run_as import has_systemd
from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.steps.dovecot import add_recipe, fitted_paths, recipe_name
from nbfilterd.admin.steps.step import Actor, Step, shipped_text
from nbfilterd.config.mailboxes import ImapMaster

_RECIPE = "97-nbfilterd-master.conf"


def list_of_users(master: ImapMaster) -> Iterator[Step]:
    if master.users_file and not os.path.lexists(master.users_file):
        title = "Dovecot cannot list its users, so list them here, one login on each line"
        yield Step(title, [f"editor {shlex.quote(str(master.users_file))}"], Actor.ADMIN_FIRST)


def master_user(dovecot: Dovecot, master: ImapMaster, is_system: bool) -> Iterator[Step]:
    passwords = dovecot.config_path.parent / "nbfilterd-master"
    if master.password_file is None or os.path.lexists(passwords):  # the administrator has seen to it
        return
    step = Step("Let the daemon open every mailbox as Dovecot's master user, from this machine only")
    file, secret = shlex.quote(str(passwords)), shlex.quote(str(master.password_file))
    group = shlex.quote(dovecot.config["default_internal_group"] or "dovecot")
    entry = f"printf '%s:{{PLAIN}}%s::::::allow_nets=127.0.0.1\\n' {shlex.quote(master.username)} \"$(cat {secret})\""
    step.lines += [f"install -m 640 -g {group} /dev/null {file}", f"{entry} >{file}"]
    step.back.append(f"rm -f {file}")
    text = fitted_paths(dovecot, shipped_text(recipe_name(dovecot, _RECIPE)))
    account = SERVICE_GROUP if is_system else getpass.getuser()
    add_recipe(step, dovecot, _RECIPE, text.replace(f"user = {SERVICE_GROUP}", f"user = {account}"))
    if is_system and has_systemd():
        step.lines.append(f"systemctl restart {UNIT}")  # its first try was refused, and it would wait with the next
    yield step
