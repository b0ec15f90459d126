"""A private Postfix on loopback, chrooted as Debian's is. It delivers the test domain by LMTP, and nothing else."""

import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest

from tests.support.servers import DOMAIN, SmtpServer, free_ports, require, temporary_home

QUEUES = "active bounce corrupt defer deferred flush hold incoming private public saved trace"
RECEIVER = "smtp inet n - y - - smtpd"
SERVICES = """
cleanup unix       n - y -   0 cleanup
qmgr    unix       n - n 300 1 qmgr
rewrite unix       - - y -   - trivial-rewrite
bounce  unix       - - y -   0 bounce
defer   unix       - - y -   0 bounce
trace   unix       - - y -   0 bounce
error   unix       - - y -   - error
retry   unix       - - y -   - error
lmtp    unix       - - y -   - lmtp
scache  unix       - - y -   1 scache
postlog unix-dgram n - n -   1 postlogd
"""
SETTINGS = """
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
maillog_file = {home}/log
maillog_file_prefixes = {home}
myhostname = mx.{domain}
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
mydestination =
relay_domains =
alias_maps =
local_recipient_maps =
notify_classes =
local_header_rewrite_clients =
smtpd_relay_restrictions = reject_unauth_destination
smtpd_authorized_xclient_hosts = 127.0.0.1
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
in_flow_delay = 0
virtual_mailbox_domains = {domain}
virtual_transport = lmtp:inet:[127.0.0.1]:{lmtp_port}
default_transport = error:only the test domain is delivered
relay_transport = $default_transport
local_transport = $default_transport
"""


@contextmanager
def postfix(lmtp_port, *, main="", master=RECEIVER):
    """`main` is added to main.cf. `master` holds master.cf's "smtp inet" service, which is moved to a free port."""
    if os.geteuid() != 0:
        pytest.skip("Postfix starts only as root")
    with temporary_home("postfix-") as home:
        server = SmtpServer(home, [require("/usr/lib/postfix/sbin/master", "postfix"), "-c", str(home)], *free_ports(1))
        (home / "queue/pid").mkdir(parents=True)
        for folder in (home / "data", *(home / "queue" / name for name in QUEUES.split())):
            folder.mkdir(0o700)
            shutil.chown(folder, "postfix")
        master, moved = re.subn(r"(?m)^smtp +inet", f"127.0.0.1:{server.smtp_port} inet", master)
        assert moved == 1
        settings = SETTINGS.format(home=home, domain=DOMAIN, lmtp_port=lmtp_port)
        for name, text in {"main.cf": f"{settings}{main}\n", "master.cf": master + SERVICES}.items():
            (home / name).write_text(text)
            os.utime(home / name, (time.time() - 60,) * 2)  # Postfix waits for a new file to settle
        with server:
            yield server
