"""What `init` and `doctor` learn about the site's servers from its own mail."""

import pytest

from nbfilterd.config import load_config
from tests.support import mail
from tests.support.dovecot import PASSWORD

LMTP = "Received: from mx.example.test by imap.example.test with LMTP\n"
OURS = "Received: from out.sender.test (out.sender.test [192.0.2.1])\n\tby mx.example.test (Postfix) with ESMTP\n"
THEIRS = "Received: from laptop by out.sender.test with ESMTPSA\n"


def results(server, text="dkim=pass header.d=sender.test"):
    return f"Authentication-Results: {server};\n\t{text}\n"


def init(site, *headers):
    """With a message for each of these in the inbox. Returns the config and what was said."""
    inbox = site.home / "mail/ada/cur"
    inbox.mkdir(parents=True)
    (inbox.parent / "new").mkdir()
    for number, fields in enumerate(headers):
        (inbox / f"{number}:2,S").write_bytes(fields.encode() + mail.ham(number))
    site.config_path.unlink()
    said = site.run("init", "--door", "milter", "--domain", "example.test", "--maildirs", f"{site.home}/mail/{{local}}")
    return load_config(site.config_path), said.stdout


@pytest.mark.parametrize(
    ("fields", "host"),
    [
        (LMTP + results("mx.example.test") + OURS + results("relay.sender.test") + THEIRS, "mx.example.test"),
        (LMTP + OURS + results("MX.example.test/4XkQ1r") + THEIRS, "mx.example.test"),
        (LMTP + results("3f9c2ab1") + OURS + THEIRS, "3f9c2ab1"),
        (
            results("dkim.example.test") + results("spf.example.test", "spf=pass") + OURS,
            ["dkim.example.test", "spf.example.test"],
        ),
        (LMTP + OURS + results("relay.sender.test") + THEIRS, ""),
        (LMTP + OURS + THEIRS + results("mx.example.test"), ""),
    ],
)
def test_it_finds_the_server_that_checks_senders_and_no_other(site, fields, host):
    config, said = init(site, *[fields] * 3)
    assert config.text.authentication_host == (tuple(host) if isinstance(host, list) else host)
    assert "forged" not in said


def test_a_few_senders_cannot_name_it(site):
    config, _ = init(site, *[OURS + results("mx.example.test")] * 2, *[OURS] * 3)
    assert not config.text.authentication_host


@pytest.mark.parametrize("forged", [results("mx.example.test"), THEIRS + results("mx.example.test", "dmarc=pass")])
def test_it_says_so_if_forged_results_get_through(site, forged):
    checked = results("mx.example.test", "dkim=none") + OURS
    _, said = init(site, checked, checked, checked + forged)
    assert "lets forged Authentication-Results through: 1 of" in said
    assert "lets forged" in site.run("doctor", expect=None).stdout


def test_doctor_notices_a_wrong_name(site):
    init(site, *[results("mx.example.test") + OURS] * 2)
    site.configure(site.config_path.read_text().replace('"mx.example.test"', '"example.test"'))
    assert 'set authentication_host = "mx.example.test"' in site.run("doctor", expect=1).stdout


@pytest.mark.parametrize(
    ("field", "name"),
    [("X-Spamd-Result: default: False [0.1 / 15.0]\n", "rspamd"), ("X-Spam-Status: No, score=0.1\n", "spamassassin")],
)
def test_doctor_notices_an_upstream_filter(site, field, name):
    init(site, *[field + OURS] * 2, OURS)
    assert f'set upstream_filter = "{name}"' in site.run("doctor", expect=None).stdout
    site.configure(site.config_path.read_text().replace("\n[text]\n", f'\n[text]\nupstream_filter = "{name}"\n'))
    assert "its verdict is heeded" in site.run("doctor", expect=None).stdout
    for path in (site.home / "mail/ada/cur").iterdir():
        path.write_bytes(mail.ham())
    assert "senders can write its fields" in site.run("doctor", expect=None).stdout


def test_doctor_finds_a_providers_name_over_imap(site, local_dovecot):
    with local_dovecot() as server, server.login("ada") as client:
        for number in range(2):
            client.append("INBOX", (results("mx.example.test") + OURS).encode() + mail.ham(number))
        login = f'name = "ada"\nhost = "127.0.0.1"\nport = {server.imap_port}\ntls = "none"'
        site.configure(f'[[imap]]\n{login}\npassword_command = "echo {PASSWORD}"\n')
        assert 'authentication_host = "mx.example.test"' in site.run("doctor", "--dovecot", "none").stdout
