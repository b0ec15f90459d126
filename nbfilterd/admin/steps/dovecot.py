"""The steps that have Dovecot file mail: the recipe for its version, fitted to the site and checked before a reload."""

import itertools
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nbfilterd.admin.places import SHIPPED
from nbfilterd.admin.servers.dovecot import USUAL_CONFIG, Dovecot
from nbfilterd.admin.servers.programs import find_program
from nbfilterd.admin.steps.step import Actor, Step, shipped_text
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.textfile import read_text

FILING_RECIPE = "95-nbfilterd.conf"
_SCRIPTS = ("nbfilterd.sieve", "nbfilterd-after.sieve")
_PREFIXES_THAT_SCRIPTS_FIND = ("", "INBOX.", "INBOX/")


def recipe_name(dovecot: Dovecot, name: str) -> str:
    return f"config/dovecot/{'2.4/' if dovecot.is_24 else ''}{name}"


def filing(dovecot: Dovecot | None) -> Iterator[Step]:
    if dovecot is None or not dovecot.version:
        yield _by_hand()
        return
    if not find_program("sievec"):
        yield Step("Install Dovecot's Sieve plugin", ["apt-get install dovecot-sieve"], Actor.ADMIN_FIRST)
    step = Step(f"Have Dovecot {dovecot.version} file mail by its verdict")
    scripts = [dovecot.config_path.parent / "sieve" / name for name in _SCRIPTS]
    for script in scripts:
        step.put_file(script, _fitted_script(dovecot, script.name), f"config/dovecot/{script.name}")
    # Without -c, sievec would ask the running server, which has the old config.
    compilations = [shlex.join(["sievec", "-c", str(dovecot.config_path), str(script)]) for script in scripts]
    step.back.append(shlex.join(["rm", "-f", *(str(script.with_suffix(".svbin")) for script in scripts)]))
    add_recipe(step, dovecot, FILING_RECIPE, _fitted_filing(dovecot), *compilations)
    yield step


def add_recipe(step: Step, dovecot: Dovecot, name: str, text: str, *checks: str) -> None:
    """Add the commands that put a file into the config, and reload it if it passes. Else the file goes again."""
    target = dovecot.config_path.parent / "conf.d" / name
    step.put_file(target, text, recipe_name(dovecot, name))
    check = f"{dovecot.command('doveconf', '-n')} >/dev/null"
    removal = f"rm -f {shlex.quote(str(target))}"
    if not _includes(dovecot, target):
        line, main = f"!include_try {target}", shlex.quote(str(dovecot.config_path))
        step.lines.append(f"printf '\\n%s\\n' {shlex.quote(line)} >>{main}")
        step.back.append(f"sed -i --follow-symlinks {shlex.quote(f'/^!include_try .*{name}$/d')} {main}")
    if not step.lines:  # all is in place
        return
    # A bad file that is left there would stop the server at its next restart.
    step.lines += [f"{check} || {{ {removal}; false; }}", *checks, dovecot.command("doveadm", "reload")]
    step.back.append(f"{check} && {dovecot.command('doveadm', 'reload')} || true")


def fitted_paths(dovecot: Dovecot, text: str) -> str:
    return text.replace(f"{USUAL_CONFIG.parent}/", f"{dovecot.config_path.parent}/")


def _fitted_script(dovecot: Dovecot, name: str) -> str:
    text, prefix = shipped_text(f"config/dovecot/{name}"), dovecot.inbox["prefix"]
    if prefix in _PREFIXES_THAT_SCRIPTS_FIND:
        return text
    quoted = prefix.replace("\\", "\\\\").replace('"', '\\"')
    return text.replace('set "prefix" "";', f'set "prefix" "{quoted}";')


def _fitted_filing(dovecot: Dovecot) -> str:
    text = fitted_paths(dovecot, shipped_text(recipe_name(dovecot, FILING_RECIPE)))
    taken = dovecot.sieve_settings("lmtp")

    def beside_the_sites(setting: re.Match[str]) -> str:
        """In 2.3, a key that is set twice loses its first value."""
        key, value = setting[1], setting[2]
        if key.endswith("_extensions"):
            return f"{key} = {' '.join(dict.fromkeys([*taken.get(key, '').split(), *value.split()]))}"
        numbered = (f"{key}{number if number > 1 else ''}" for number in itertools.count(1))
        return f"{next(name for name in numbered if taken.get(name, '') in ('', value))} = {value}"

    return re.sub(r"(?m)(?<=^  )(sieve_before|sieve_after|sieve_\w+_extensions) = (.*)", beside_the_sites, text)


def _includes(dovecot: Dovecot, path: Path) -> bool:
    """Debian's config includes conf.d/*.conf, but many sites keep all of theirs in one file."""
    with suppress(NbfilterdError):
        patterns = re.findall(r"(?m)^\s*!include(?:_try)?\s+(\S+)", read_text(dovecot.config_path))
        return any(path.match(str(dovecot.config_path.parent / pattern)) for pattern in patterns)
    return True


def _by_hand() -> Step:
    folder, recipes = USUAL_CONFIG.parent, shlex.quote(str(SHIPPED / "config/dovecot"))
    lines = [
        *(f"install -D -m 644 {recipes}/{name} {folder}/sieve/{name}" for name in _SCRIPTS),
        f"case $(dovecot --version) in 2.3*) recipes={recipes} ;; *) recipes={recipes}/2.4 ;; esac",
        f'cp "$recipes/{FILING_RECIPE}" {folder}/conf.d/',
        f"doveconf -n >/dev/null && doveadm reload && sievec {folder}/sieve",
    ]
    return Step("Where Dovecot runs, with dovecot-sieve, have it file mail by its verdict", lines, Actor.ADMIN)
