"""Mail from chosen senders, with chosen proof, and a trained site that judges it."""

import re

from nbfilterd.common.domain import Label
from nbfilterd.engine.senders.correspondents import remember_sent
from nbfilterd.senders.outgoing import outgoing
from tests.support import mail

CONFIG = """
[users]
default_domain = "example.org"
[text]
authentication_host = "mx.example.org"
[senders]
protected_names = ["Dana Whitfield"]
"""


def results(*clauses):
    return f"Authentication-Results: mx.example.org; {'; '.join(clauses)}\n"


def sent_by(sender, raw, proof=None, headers=""):
    """`proof` is "pass", "fail" or None."""
    domain = sender.rpartition("@")[2].strip(">")
    checks = (f"dkim={proof} header.d={domain}", f"spf={proof} smtp.mailfrom={domain}", f"dmarc={proof}")
    headers = (results(*checks) if proof else "") + headers
    return headers.encode() + re.sub(rb"(?m)^From: .*", lambda _: f"From: {sender}".encode(), raw, count=1)


def write(engine, user, to="friend@far.example", message_id="<asked@example.test>", headers=""):
    """The user sends a message."""
    raw = f"From: {user}@example.org\nTo: {to}\nMessage-ID: {message_id}\n{headers}\nHello\n".encode()
    remember_sent(engine, [(user, outgoing(raw))])


class Office:
    def __init__(self, site, config=CONFIG):
        site.configure(config)
        self.site, self.engine = site, mail.train(site.engine())

    def judge(self, sender, raw, proof=None, headers="", user="ada"):
        """Such as "ham score"."""
        judgement = self.engine.classify(sent_by(sender, raw, proof, headers), user)
        return f"{judgement.verdict} {judgement.reason}"

    def correct(self, label, sender, raw, proof=None, headers="", user="ada"):
        self.engine.learn(sent := sent_by(sender, raw, proof, headers), Label(label), user)
        return sent
