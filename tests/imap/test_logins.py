"""TLS, the sources of secrets, and OAuth2 against a stand-in provider that Dovecot asks about each token."""

import base64
import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import load_config
from nbfilterd.config.mailboxes import ImapServer
from nbfilterd.doors import imap
from nbfilterd.doors.imap import oauth
from nbfilterd.doors.imap.connect import is_password
from tests.support.dovecot import PASSWORD, SYSTEMS, dovecot
from tests.support.imap_proxy import ImapProxy
from tests.support.servers import free_ports


class Provider(BaseHTTPRequestHandler):
    """It replaces the refresh token at each use, as Microsoft does."""

    refresh_token, access_token, challenge, issued = "", "", "", 0

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=")
        is_signed_in = form.get("code") == "the-code" and proof.decode() == self.challenge
        if (form.get("client_id"), form.get("client_secret")) != ("app", "app-secret"):
            return self.answer(401, {"error": "invalid_client"})
        if not is_signed_in and form.get("refresh_token") != self.refresh_token:
            return self.answer(400, {"error": "invalid_grant"})
        Provider.issued += 1
        Provider.refresh_token, Provider.access_token = f"refresh-{self.issued}", f"access-{self.issued}"
        tokens = {"access_token": self.access_token, "refresh_token": self.refresh_token}
        return self.answer(200, {**tokens, "token_type": "Bearer", "expires_in": 3600})

    def do_GET(self):
        is_good = self.path == f"/info?token={self.access_token}"
        self.answer(*(200, {"email": "ada"}) if is_good else (401, {"error": "invalid_token"}))

    def answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def secure(dovecot_version):
    with SYSTEMS[dovecot_version].home("tls-") as home, ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.05,), daemon=True).start()
        authority, url, (tls_port,) = trustme.CA(), f"http://127.0.0.1:{provider.server_port}", free_ports(1)
        authority.cert_pem.write_to_path(home / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(home / "key.pem")
        (home / "oauth").write_text(f"tokeninfo_url = {url}/info?token=\nusername_attribute = email\n")
        (home / "users").write_text('odd:{PLAIN}pä "ß\\ word\n')
        of_version = {
            "2.3": f"""ssl_cert = <{home}/key.pem; ssl_key = <{home}/key.pem
                passdb {{; driver = passwd-file; args = {home}/users; mechanisms = plain login; }}
                passdb {{; driver = oauth2; args = {home}/oauth; mechanisms = xoauth2 oauthbearer; }}""",
            "2.4": f"""ssl_server_cert_file = {home}/key.pem; ssl_server_key_file = {home}/key.pem
                passdb passwd-file {{; passwd_file_path = {home}/users; }}
                oauth2 {{; introspection_mode = auth; !include {home}/oauth; }}""",
        }
        settings = f"""ssl = yes; auth_mechanisms = plain login xoauth2 oauthbearer; {of_version[dovecot_version]}
            service imap-login {{; inet_listener imaps {{; port = {tls_port}; }}; }}"""
        with dovecot(version=dovecot_version, extra=settings) as server:
            server.tls_port, server.ca_file, server.provider = tls_port, home / "ca.pem", url
            yield server
        provider.shutdown()


def check(site, keys, password=PASSWORD + "\n", host="127.0.0.1"):
    (site.home / "password").write_bytes(password.encode())
    site.configure(f'[[imap]]\nname = "ada"\nhost = "{host}"\n{keys}')
    config = load_config(site.config_path)
    imap.check(config.imap[0], config.folders)


@pytest.mark.parametrize("tls", ["implicit", "starttls"])
def test_tls_is_verified(site, secure, tls):
    port = secure.tls_port if tls == "implicit" else secure.imap_port
    keys = f'password_file = "password"\ntls = "{tls}"\nport = {port}\n'
    check(site, f'{keys}ca_file = "{secure.ca_file}"')
    with pytest.raises(NbfilterdError, match="certificate is not trusted"):
        check(site, keys)
    with pytest.raises(NbfilterdError, match="Hostname mismatch"):
        check(site, f'{keys}ca_file = "{secure.ca_file}"', host="localhost")


def test_no_password_is_sent_when_starttls_is_stripped(site, secure):
    with ImapProxy(secure.imap_port, ["STARTTLS"]) as proxy, pytest.raises(NbfilterdError, match="STARTTLS"):
        check(site, f'password_file = "password"\ntls = "starttls"\nport = {proxy.port}')
    assert not proxy.sent("LOGIN|AUTHENTICATE")


def test_plain_text_is_only_for_loopback(site):
    site.configure('[[imap]]\nname = "ada"\nhost = "mail.example.test"\ntls = "none"\npassword_file = "password"')
    with pytest.raises(NbfilterdError, match="only for loopback"):
        load_config(site.config_path)


@pytest.mark.parametrize(
    "source", ['password_file = "password"', 'password_command = "cat {}/password"', 'password_credential = "password"']
)
def test_each_source_gives_the_password_as_editors_save_it(site, secure, source, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(site.home))
    keys = f'tls = "none"\nport = {secure.imap_port}\nusername = "odd"\n{source.format(site.home)}'
    check(site, keys, password='\ufeffpä "ß\\ word\r\nnotes\r\n')


def test_login_is_used_where_plain_is_not_offered(site, secure):
    with ImapProxy(secure.imap_port, ["AUTH=PLAIN"]) as proxy:
        check(site, f'tls = "none"\nport = {proxy.port}\npassword_file = "password"')
    assert proxy.sent("LOGIN")


@pytest.mark.parametrize("refusal", ["NO [AUTHENTICATIONFAILED] Authentication failed", "BAD Parse error"])
def test_login_is_used_where_plain_is_offered_and_refused(site, secure, refusal):
    with ImapProxy(secure.imap_port) as proxy:
        proxy.refused, proxy.refusal = "AUTHENTICATE", refusal
        check(site, f'tls = "none"\nport = {proxy.port}\npassword_file = "password"')
    assert proxy.sent("LOGIN")


def test_a_password_is_checked_and_cannot_carry_a_command(secure):
    with ImapProxy(secure.imap_port, ["AUTH=PLAIN"]) as proxy:
        server = ImapServer(host="127.0.0.1", port=proxy.port, tls="none")
        assert is_password(server, "ada", PASSWORD)
        assert not is_password(server, "ada", "wrong")
        assert not is_password(server, f'ada "{PASSWORD}"\r\nx NOOP', "wrong")
        assert not is_password(server, f"ada {PASSWORD}", "wrong")
    with pytest.raises(NbfilterdError, match="refused"):
        is_password(server, "ada", PASSWORD)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('password_file = "password"', "refused the login of ada"),
        ('password_command = ["sh", "-c", "echo hunter2; exit 3"]', "sh exited with 3"),
        ('password_command = "no-such-program hunter2"', "cannot run no-such-program"),
        ('password_command = "true"', "holds no secret"),
        ('password_credential = "password"', "LoadCredential"),
        ("", "exactly one of"),
    ],
)
def test_a_bad_secret_is_named_and_never_shown(site, secure, source, cause):
    with pytest.raises(NbfilterdError, match=cause) as raised:
        check(site, f'tls = "none"\nport = {secure.imap_port}\n{source}', password="hunter2")
    assert "hunter2" not in str(raised.value)


def oauth_keys(secure, mechanism="xoauth2"):
    return f"""tls = "none"\nport = {secure.imap_port}\nmechanism = "{mechanism}"
        [imap.oauth]
        client_id = "app"
        client_secret_file = "password"
        authorize_url = "https://provider.invalid/authorize?access_type=offline"
        token_url = "{secure.provider}/token"
        refresh_token_file = "token"
        scope = "mail offline_access"
    """


@pytest.mark.parametrize("mechanism", ["xoauth2", "oauthbearer"])
def test_oauth_tokens_are_refreshed_reused_and_replaced(site, secure, mechanism):
    token, keys = site.home / "token", oauth_keys(secure, mechanism)
    Provider.refresh_token, issued = "first", Provider.issued
    token.write_text("first\n")
    check(site, keys, "app-secret")
    check(site, keys, "app-secret")
    assert (Provider.issued, token.read_text()) == (issued + 1, Provider.refresh_token + "\n")
    Provider.access_token = "revoked"
    with pytest.raises(NbfilterdError, match="refused the login"):
        check(site, keys, "app-secret")
    check(site, keys, "app-secret")
    token.write_text("stale")
    with pytest.raises(NbfilterdError, match=r"invalid_grant.*nbfilterd authorize"):
        check(site, keys, "app-secret")


def test_authorize_saves_a_private_token(site, secure):
    with pytest.raises(NbfilterdError, match="token: No such file"):
        check(site, oauth_keys(secure), "app-secret")
    with site.spawn("authorize", "ada", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        url = next(line for line in process.stdout if line.startswith("https:"))
        asked = dict(parse_qsl(urlsplit(url.strip()).query))
        Provider.challenge = asked["code_challenge"]
        process.communicate(f"{asked['redirect_uri']}/?state={asked['state']}&code=the-code\n", timeout=60)
    assert (process.returncode, asked["access_type"]) == (0, "offline")
    assert (site.home / "token").stat().st_mode & 0o777 == 0o600
    check(site, oauth_keys(secure), "app-secret")
    foreign = f"{oauth.REDIRECT_URL}/?state=other&code=the-code\n"
    assert "holds no sign-in" in site.run("authorize", "ada", input=foreign, expect=1).stderr


def test_the_oauth_library_is_not_imported_until_it_is_used():
    script = "import sys, nbfilterd.doors.imap, nbfilterd.cli.sort; sys.exit('oauthlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
