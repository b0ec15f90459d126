"""Private Exim, Sendmail and Cyrus from Debian 13, on loopback. They deliver only locally, and use no DNS."""

import subprocess
from contextlib import contextmanager

from tests.support.dovecot import PASSWORD, ImapServer
from tests.support.servers import DOMAIN, SmtpServer, free_ports
from tests.support.systems import Debian13

DEBIAN = Debian13("tests/debian13.sh --mail-servers")

EXIM = """
primary_hostname = mx.{domain}
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
disable_ipv6
spool_directory = {home}/spool
log_file_path = {home}/spool/%slog
pid_file_path = {home}/spool/pid
notifier_socket =
keep_environment =
tls_advertise_hosts =
host_lookup =
rfc1413_hosts =
spamd_address = 127.0.0.1 {spamd_port}
acl_smtp_rcpt = check_recipient
acl_smtp_data = check_data

begin acl
check_recipient:
accept  domains = {domain}
        control = dkim_disable_verify
check_data:
{acl}
accept

begin routers
mailboxes:
  driver = accept
  domains = {domain}
  transport = lmtp

begin transports
lmtp:
  driver = lmtp
  socket = {lmtp_socket}
  batch_max = 100

begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_condition = yes
"""

SENDMAIL = """
include(`/usr/share/sendmail/cf/m4/cf.m4')
OSTYPE(`linux')
define(`confDOMAIN_NAME', `mx.{domain}')
define(`QUEUE_DIR', `{home}/queue')
define(`confPID_FILE', `{home}/pid')
define(`STATUS_FILE', `')
define(`ALIAS_FILE', `')
define(`HELP_FILE', `')
define(`confCW_FILE', `-o {home}/none')
define(`confSERVICE_SWITCH_FILE', `{home}/switch')
define(`confTO_IDENT', `0')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confDONT_BLAME_SENDMAIL', `GroupReadableSASLDBFile,GroupWritableSASLDBFile')
define(`confQUEUE_LA', `1000')
define(`confREFUSE_LA', `1000')
define(`confLOCAL_MAILER', `cyrusv2')
define(`SMART_HOST', `cyrusv2:localhost')
MODIFY_MAILER_FLAGS(`CYRUSV2', `-A')
define(`CYRUSV2_MAILER_ARGS', `TCP [127.0.0.1] {lmtp_port}')
define(`confAUTH_MECHANISMS', `PLAIN')
FEATURE(`no_default_msa')
FEATURE(`nocanonify')
FEATURE(`nouucp', `reject')
FEATURE(`accept_unresolvable_domains')
DAEMON_OPTIONS(`Addr=127.0.0.1, Port={port}')
{settings}
MAILER(`cyrusv2')
LOCAL_CONFIG
Cw{domain}
"""

CYRUS = """
servername: imap.{domain}
configdirectory: {home}/state
partition-default: {home}/mail
sievedir: {home}/state/sieve
altnamespace: {is_modern}
unixhierarchysep: {is_modern}
virtdomains: off
defaultdomain: {domain}
allowplaintext: yes
sasl_pwcheck_method: alwaystrue
sasl_mech_list: PLAIN LOGIN
lmtp_downcase_rcpt: yes
duplicatesuppression: no
munge8bit: no
imapidlepoll: 1
autocreate_quota: 0
autocreate_post: yes
autocreate_inbox_folders: Junk | Trash
autocreate_subscribe_folders: Junk | Trash
xlist-junk: Junk
xlist-trash: Trash
"""
CYRUS_SERVICES = """
SERVICES {{
  imap cmd="{imapd} -C {home}/imapd.conf" listen="127.0.0.1:{imap_port}" proto="tcp4"
  lmtp cmd="/usr/lib/cyrus/bin/lmtpd -a -C {home}/imapd.conf" listen="127.0.0.1:{lmtp_port}" proto="tcp4"
}}
"""


def _give(user, *folders):
    for folder in folders:
        folder.mkdir(parents=True)
    subprocess.run([*DEBIAN.command("/usr/bin/chown", "coreutils"), f"{user}:", *folders], check=True)


@contextmanager
def exim(lmtp_socket, spamd_port, acl):
    """`acl` goes into the DATA ACL. Any login is accepted."""
    program, (port,) = DEBIAN.command("/usr/sbin/exim4", "Exim"), free_ports(1)
    with DEBIAN.home("exim-") as home:
        _give("Debian-exim", home / "spool")
        settings = {"lmtp_socket": lmtp_socket, "spamd_port": spamd_port, "acl": acl}
        (home / "exim.conf").write_text(EXIM.format(home=home, domain=DOMAIN, port=port, **settings))
        with SmtpServer(home, [*program, "-C", home / "exim.conf", "-bdf"], port) as server:
            yield server


@contextmanager
def sendmail(lmtp_port, settings):
    """`settings` go into sendmail.mc. "bob@example.test" can log in."""
    program, (port,) = DEBIAN.command("/opt/sendmail-bin/usr/libexec/sendmail/sendmail", "Sendmail"), free_ports(1)
    with DEBIAN.home("sendmail-") as home:
        (home / "queue").mkdir(0o700)
        (home / "switch").write_text("hosts files\n")
        add_login = [*DEBIAN.command("/usr/sbin/saslpasswd2", "SASL"), "-p", f"bob@{DOMAIN}"]
        subprocess.run(add_login, input=PASSWORD.encode(), check=True)
        source = SENDMAIL.format(home=home, domain=DOMAIN, port=port, lmtp_port=lmtp_port, settings=settings)
        compiled = subprocess.check_output(DEBIAN.command("/usr/bin/m4", "m4"), input=source.encode())
        (home / "sendmail.cf").write_bytes(compiled)
        with SmtpServer(home, [*program, "-C", home / "sendmail.cf", "-bD"], port) as server:
            yield server


@contextmanager
def cyrus(prefix):
    """With the prefix "INBOX.", as Debian sets it up; with none, as upstream does, and with slashes."""
    imapd = DEBIAN.command("/opt/cyrus-imapd/usr/lib/cyrus/bin/imapd", "Cyrus")[-1]
    master = DEBIAN.command("/usr/lib/cyrus/bin/master", "Cyrus")
    with DEBIAN.home("cyrus-") as home:
        _give("cyrus", home / "mail", *(home / "state" / name for name in ("", "db", "socket", "sieve")))
        files = ["-C", home / "imapd.conf", "-M", home / "cyrus.conf", "-p", home / "state/pid"]
        server = ImapServer(home, [*master, *files])
        (home / "imapd.conf").write_text(CYRUS.format(home=home, domain=DOMAIN, is_modern="no" if prefix else "yes"))
        ports = {"imap_port": server.imap_port, "lmtp_port": server.lmtp_port}
        (home / "cyrus.conf").write_text(CYRUS_SERVICES.format(home=home, imapd=imapd, **ports))
        with server:
            yield server
