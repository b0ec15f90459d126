"""The check before Postfix is pointed at a door: the daemon answers, and mail for a real user would not bounce."""

import smtplib
import socket
from collections.abc import Iterator
from pathlib import Path

from nbfilterd.admin.findings import Finding, fault, ok
from nbfilterd.admin.plan import doors_of
from nbfilterd.admin.survey import Survey
from nbfilterd.config import Config
from nbfilterd.config.address import Address
from nbfilterd.config.doors import Lmtp

ANSWER_SECONDS = 20
_ADDRESSES_TRIED = 3


def check_ready(config: Config, survey: Survey) -> Iterator[Finding]:
    for name, door in doors_of(config).items():
        try:
            _knock(door.address)
            yield _check_recipients(door, config, survey) if isinstance(door, Lmtp) else ok(name, "the daemon answers")
        except OSError as cause:
            text = f"the daemon does not answer on {door.listen}: {cause.strerror or cause}"
            yield fault(name, text, "start it, as the steps of `nbfilterd init --dry-run` show, or read its log")


def _knock(address: Address) -> None:
    if isinstance(address, Path):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(address))
    else:
        socket.create_connection(address, ANSWER_SECONDS).close()


def connect(address: Address, is_lmtp: bool) -> smtplib.SMTP:
    client = smtplib.LMTP if is_lmtp or isinstance(address, Path) else smtplib.SMTP  # only that one knows sockets
    host, port = (str(address), 0) if isinstance(address, Path) else address
    link = client(host, port, local_hostname=socket.getfqdn(), timeout=ANSWER_SECONDS)
    link.ehlo_msg = "lhlo" if is_lmtp else "ehlo"
    link.ehlo_or_helo_if_needed()
    return link


def _check_recipients(door: Lmtp, config: Config, survey: Survey) -> Finding:
    """The door puts each recipient to its next hop, so this asks as Postfix will. No message is sent."""
    known = survey.addresses(config)[:_ADDRESSES_TRIED]
    domain = config.users.default_domain or next(iter(survey.domains), "localhost")
    with connect(door.address, is_lmtp=True) as link:
        link.mail("")
        for address in known or [f"postmaster@{domain}"]:
            code, text = link.rcpt(address)
            if code < 300:
                return ok("lmtp", f"the daemon answers, and would take mail for {address}")
    answer, postfix = f"mail for {address} would get: {code} {text.decode(errors='replace')}", survey.servers.postfix
    if code < 500:
        return fault("lmtp", answer, f"see that {door.deliver} is up (dovecot-lmtpd); `nbfilterd doctor` says more")
    if not known and (postfix is None or postfix.lmtp_hop):  # no name to try, and the next hop stays the same
        return ok("lmtp", "the daemon and its next hop answer")
    mend = "make one user's mailbox, and have Dovecot's LMTP know users by address (auth_username_format)"
    return fault("lmtp", answer, mend)
