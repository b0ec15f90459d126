"""The step that sends Postfix's mail to a door: the shipped recipe as postconf commands, checked before a reload."""

import re

from nbfilterd.admin.servers import Servers
from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.admin.servers.postfix import Postfix, parse_services, parse_settings
from nbfilterd.admin.steps.step import Actor, Step, shipped_text
from nbfilterd.config.address import HostPort
from nbfilterd.config.doors import Door, NextHop, Smtp

_RECIPES = {  # the file, where it goes, and the address that it has for the door
    "lmtp": ("lmtp.cf", "Put in /etc/postfix/main.cf, in place of any line for the same key", "[127.0.0.1]:7624"),
    "milter": ("milter.cf", "Add to /etc/postfix/main.cf", "127.0.0.1:7623"),
    "smtp": ("smtp-master.cf", "Merge into /etc/postfix/master.cf", "[127.0.0.1]:7625"),
}
DOORS = tuple(_RECIPES)
_LISTS = ("smtpd_milters", "mailbox_transport_maps")  # ours joins the entries that are there
_USUAL_WAY_BACK = "127.0.0.1:10026"


def switch_over(servers: Servers, name: str, door: Door) -> Step:
    postfix, recipe = servers.postfix, _fitted_recipe(name, door)
    if postfix and postfix.sends_to(door.address):
        return _bring_up_to_date(postfix, recipe if name == "lmtp" else "")
    if postfix is None or postfix.error or not _is_plain(postfix, door):
        title = f"{_RECIPES[name][1]}, then run `postfix check && postfix reload`"
        return Step(title, recipe.splitlines(), Actor.ADMIN)
    step = Step("Have Postfix send mail to the filter")
    if name == "smtp":
        _add_services(step, postfix, recipe)
    else:
        settings = parse_settings(recipe)
        if transport := settings.pop("virtual_transport", None):
            settings = _delivering_by(transport, postfix, servers.dovecot) | settings
        _add_settings(step, postfix, settings)
    if name == "lmtp" and postfix.lmtp_hop is None:
        step.title += ". Postfix's own delivery agent then no longer delivers it"
    _add_reload(step, postfix)
    if (
        name == "smtp"
    ):  # each queued message remembers its content filter. Unless queues are named, held mail is released
        step.back.append(postfix.command("postsuper", "-r", "ALL", "incoming", "active", "deferred"))
    step.back.append(f"{postfix.command('postqueue', '-f')} || true")
    return step


def _bring_up_to_date(postfix: Postfix, recipe: str) -> Step:
    step, settings = Step("Add what is new in Postfix's recipe"), parse_settings(recipe)
    if missing := {key: settings[key] for key in settings.keys() - postfix.written.keys() - {"virtual_transport"}}:
        _add_settings(step, postfix, missing)
        _add_reload(step, postfix)
    return step


def _add_reload(step: Step, postfix: Postfix) -> None:
    check, status, reload = (postfix.command("postfix", verb) for verb in ("check", "status", "reload"))
    step.lines.append(f"{check} && if {status} 2>/dev/null; then {reload}; fi")
    step.back.append(step.lines[-1])


def _fitted_recipe(name: str, door: Door) -> str:
    file, _, usual = _RECIPES[name]
    text, address = shipped_text(f"config/postfix/{file}"), door.address
    if isinstance(door, Smtp) and isinstance(door.destination, NextHop):
        text = text.replace(_USUAL_WAY_BACK, str(door.destination.address))
    if isinstance(address, HostPort):
        return text.replace(usual, f"[{address.host}]:{address.port}" if "[" in usual else str(address))
    return text.replace(f"inet:{usual}", f"unix:{address}")


def _is_plain(postfix: Postfix, door: Door) -> bool:
    """Whether the recipe needs no judgement: it does with a socket in Postfix's chroot, or a second content filter."""
    if not isinstance(door, Smtp):
        return isinstance(door.address, HostPort)
    hop, receiver = door.destination, postfix.services.get(postfix.smtp_service or "", "")
    if not (isinstance(hop, NextHop) and not hop.is_lmtp and isinstance(hop.address, HostPort)):
        return False
    is_free = receiver.split()[7:8] == ["smtpd"] and "content_filter" not in receiver and not postfix["content_filter"]
    return is_free and hop.address.is_loopback and f"{hop.address}/inet" not in postfix.services


def _delivering_by(transport: str, postfix: Postfix, dovecot: Dovecot | None) -> dict[str, str]:
    """Dovecot would refuse the mail of root and its like, so Postfix goes on delivering that, if it does today."""
    is_local = postfix.delivery_keys == ["mailbox_transport"] and not postfix["mailbox_transport"]
    if is_local and postfix.has_inline_patterns and dovecot and (refused := dovecot.refused_accounts):
        names = "|".join(name for name in refused if re.fullmatch(r"[\w-]+", name))
        return {"mailbox_transport_maps": f"regexp:{{ {{!/^({names})$$/ {transport}}} }}"}
    return dict.fromkeys(postfix.delivery_keys, transport)


def _add_settings(step: Step, postfix: Postfix, settings: dict[str, str]) -> None:
    for key, ours in settings.items():
        old = postfix.written.get(key)
        value = f"{old}, {ours}" if old and key in _LISTS else ours
        step.lines.append(postfix.command("postconf", "-e", f"{key} = {value}"))
        step.back.append(postfix.command("postconf", *(("-X", key) if old is None else ("-e", f"{key} = {old}"))))


def _add_services(step: Step, postfix: Postfix, recipe: str) -> None:
    services = parse_services(recipe)
    options = re.findall(r"-o (\S+)", services.pop("smtp/inet"))
    for name, line in services.items():
        step.lines.append(postfix.command("postconf", "-M", f"{name} = {line}"))
        step.back.append(postfix.command("postconf", "-MX", name))
    for option in options:  # the receiver keeps the options that it has
        step.lines.append(postfix.command("postconf", "-P", f"{postfix.smtp_service}/{option}"))
        step.back.insert(0, postfix.command("postconf", "-PX", f"{postfix.smtp_service}/{option.partition('=')[0]}"))
