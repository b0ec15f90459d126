"""A private Dovecot with IMAP and LMTP on loopback. Every user exists, and has the password PASSWORD."""

import grp
import os
import pwd
import re
import smtplib
import socket
import subprocess
from contextlib import contextmanager

from imapclient import IMAPClient

from tests.support.servers import DOMAIN, Server, free_ports
from tests.support.systems import Debian13, Host

PASSWORD = "pass-w0rd"
SYSTEMS = {"2.3": Host(), "2.4": Debian13()}

# A semicolon stands for the line break that Dovecot needs after every brace.
SETTINGS_OF_VERSION = {
    "2.3": """
disable_plaintext_auth = no; auth_username_format = %Ln; mail_location = maildir:~/Maildir
passdb {{; driver = static; args = password={password}; mechanisms = plain login; }}
userdb {{; driver = static; args = uid={uid} gid={gid} home={home}/mail/%u allow_all_users=yes; }}
""",
    "2.4": """dovecot_config_version = 2.4.0; dovecot_storage_version = 2.4.0
auth_allow_cleartext = yes; auth_username_format = %{{user | username | lower}}
mail_driver = maildir; mail_path = ~/Maildir
passdb static {{; password = {password}; mechanisms_filter = plain login; }}
userdb static {{; allow_all_users = yes; fields {{; uid = {uid}; gid = {gid}; home = {home}/mail/%{{user}}; }}; }}
""",
}
SETTINGS = """
base_dir = {home}/run; state_dir = {home}/state; log_path = {home}/log; mail_temp_dir = {home}/mail
protocols = imap lmtp; listen = 127.0.0.1; hostname = imap.{domain}; ssl = no
auth_mechanisms = plain login; auth_failure_delay = 0
default_internal_user = {user}; default_internal_group = {group}; default_login_user = {user}
first_valid_uid = 1; mail_fsync = never
sendmail_path = /bin/false; postmaster_address = postmaster@{domain}
namespace inbox {{; inbox = yes; separator = {separator}; prefix = {prefix}; {mailboxes}; }}
service anvil {{; chroot =; unix_listener anvil-auth-penalty {{; mode = 0; }}; }}
service imap-login {{; chroot =; inet_listener imap {{; port = {imap_port}; }}; inet_listener imaps {{; port = 0; }}; }}
service lmtp {{; inet_listener lmtp {{; port = {lmtp_port}; }}; }}
"""
USUAL_MAILBOXES = {"Junk": r"\Junk", "Trash": r"\Trash"}


class ImapServer(Server):
    def __init__(self, home, command):
        self.imap_port, self.lmtp_port = free_ports(2)
        super().__init__(home, command, self.imap_port)

    def login(self, user):
        """A mail client, to be used in a `with`."""
        client = IMAPClient("127.0.0.1", self.imap_port, ssl=False, timeout=30)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.login(user, PASSWORD)
        return client

    def deliver(self, user, *messages):
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, local_hostname=DOMAIN, timeout=30) as lmtp:
            for raw in messages:
                lmtp.sendmail(f"sender@{DOMAIN}", f"{user}@{DOMAIN}", re.sub(rb"\r?\n", b"\r\n", raw))

    def messages(self, user, folder="INBOX"):
        """The folder's messages, oldest first, as IMAP serves them; none if there is no such folder."""
        with self.login(user) as client:
            if not client.folder_exists(folder):
                return []
            client.select_folder(folder, readonly=True)
            fetched = client.fetch(client.search(), ["BODY.PEEK[]"])
            return [fetched[uid][b"BODY[]"] for uid in sorted(fetched)]


class Dovecot(ImapServer):
    def __init__(self, home, version):
        self.version, self._system = version, SYSTEMS[version]
        command = self._system.command("/usr/sbin/dovecot", "dovecot-imapd")
        super().__init__(home, [*command, "-F", "-c", str(home / "dovecot.conf")])

    def compile(self, script):
        sievec = self._system.command("/usr/bin/sievec", "dovecot-sieve")
        subprocess.run([*sievec, "-c", self.home / "dovecot.conf", script], check=True)

    def maildir(self, user):
        """Exists after the first login or delivery. "Bob" and "bob@example.test" are one user."""
        return self.home / "mail" / user.partition("@")[0].lower() / "Maildir"


@contextmanager
def dovecot(*, version="2.3", prefix="", separator=".", mailboxes=USUAL_MAILBOXES, extra=""):
    """`mailboxes` gives each user folders with these special uses.

    In `extra` settings, HOME is the server's folder and ";" ends a line. They may be given for each version, in a dict.
    """
    system = SYSTEMS[version]
    system.command("/usr/lib/dovecot/imap", "dovecot-imapd")
    system.command("/usr/lib/dovecot/lmtp", "dovecot-lmtpd")
    owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with system.home("dovecot-") as home:
        server = Dovecot(home, version)
        (home / "mail").mkdir()
        os.chown(home / "mail", owner.pw_uid, owner.pw_gid)
        settings = (SETTINGS_OF_VERSION[version] + SETTINGS).format(
            home=home,
            domain=DOMAIN,
            password=PASSWORD,
            prefix=prefix,
            separator=separator,
            mailboxes=";".join(
                f'mailbox "{name}" {{; auto = subscribe; special_use = {use}; }}' for name, use in mailboxes.items()
            ),
            user=owner.pw_name,
            group=grp.getgrgid(owner.pw_gid).gr_name,
            uid=owner.pw_uid,
            gid=owner.pw_gid,
            imap_port=server.imap_port,
            lmtp_port=server.lmtp_port,
        )
        extra = extra if isinstance(extra, str) else extra[version]
        (home / "dovecot.conf").write_text((settings + extra.replace("HOME", str(home)) + "\n").replace(";", "\n"))
        with server:
            yield server
