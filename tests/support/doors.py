"""Run one door in this process, with a judge whose verdicts and pace a test dictates."""

import asyncio
import re
import smtplib
import threading
from contextlib import AsyncExitStack, contextmanager

import msgspec
import uvloop

from nbfilterd.common.domain import FAILED, Judgement, Overloaded, Reason, Verdict
from nbfilterd.common.usage import Usage
from nbfilterd.config import Config
from nbfilterd.doors import milter, smtp, spamd
from nbfilterd.doors.listen import bound
from nbfilterd.engine.deliveries.record import copies_of, summarise
from nbfilterd.engine.judging.recipients import judged_as
from nbfilterd.mailbox.folders import with_folder
from tests.support.servers import free_ports

DOORS = {"milter": milter.serve, "lmtp": smtp.serve_lmtp, "smtp": smtp.serve_smtp, "spamd": spamd.serve}
JUDGEMENTS = {
    "spam": Judgement(Verdict.SPAM, Reason.SCORE, 0.99, 0.98),
    "ham": Judgement(Verdict.HAM, Reason.SCORE, 0.01, 0.02),
    "unsure": Judgement(Verdict.UNSURE, Reason.SCORE, 0.6, 0.6),
    "untrained": Judgement(Verdict.UNSURE, Reason.UNTRAINED),
    "error": FAILED,
}


def message(subject="ham", body=b"Hello.\r\n", extra=b""):
    """The subject names the judgement. "slow" holds it back until the test sets `release`."""
    return b"From: sender@client.test\r\n%bSubject: %b\r\n\r\n%b" % (extra, subject.encode(), body)


def without_stamp(raw):
    return re.sub(rb"\AX-Nbfilterd: .*\n(X-Spam-Flag: YES\r?\n)?", b"", raw)


class ScriptedService:
    """A user named "strict" takes everything for spam."""

    def __init__(self, config):
        self.config, self.judged, self.release = config, [], threading.Event()
        self.recorded = []
        self.usage, self.listening, self.rows = Usage(), None, []

    def listener(self, door):
        return self.listening.dup()

    def write_later(self, writer, row):
        self.rows.append(row)

    async def judge_copies(self, raw, envelope, door):
        judgements = await self.judge(raw, envelope, door)
        return copies_of(summarise(raw, None, self.config), envelope, door, judgements, self.config)

    def record(self, copies):
        self.recorded += copies

    async def judge(self, raw, envelope, door):
        self.envelope, names = envelope, judged_as(envelope, self.config.users)
        self.judged += [(user, raw) for user in dict.fromkeys(names) if user is not None]
        subject = re.search(rb"Subject: (\w+)|\Z", raw)[1] or b"ham"
        if subject == b"slow":
            await asyncio.to_thread(self.release.wait, 30)
        if subject == b"busy":
            raise Overloaded("a test")
        usual = with_folder(JUDGEMENTS.get(subject.decode(), JUDGEMENTS["ham"]), self.config.folders)
        return [{None: None, "strict": JUDGEMENTS["spam"]}.get(user, usual) for user in names]


class RunningDoor:
    def __init__(self, name, config):
        self.name, self.service, self.address = name, ScriptedService(config), getattr(config, name).address
        self.loop, self.entered = uvloop.new_event_loop(), AsyncExitStack()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def client(self):
        kind = smtplib.LMTP if self.name == "lmtp" else smtplib.SMTP
        client = kind(*self.address, local_hostname="client.test", timeout=30)
        client.ehlo()
        return client

    def send(self, raw, *recipients):
        with self.client() as client:
            return send(client, raw, *recipients)


def send(client, raw, *recipients, sender="sender@client.test"):
    """Each recipient's reply code: for RCPT if that was refused, else for the message."""
    client.command_encoding = "utf-8"
    client.docmd(f"MAIL FROM:<{sender}> BODY=8BITMIME SMTPUTF8")
    codes = [client.docmd(f"RCPT TO:<{recipient}>")[0] for recipient in recipients]
    if 250 not in codes:
        client.rset()
        return codes
    first, more = client.data(raw)[0], codes.count(250) - 1
    rest = [client.getreply()[0] for _ in range(more)] if isinstance(client, smtplib.LMTP) else [first] * more
    outcomes = iter([first, *rest])
    return [next(outcomes) if code == 250 else code for code in codes]


@contextmanager
def door(name, settings=None, **tables):
    settings = {"listen": f"127.0.0.1:{free_ports(1)[0]}", **(settings or {})}
    config = msgspec.convert({"users": {"default_domain": "example.test"}, name: settings, **tables}, Config)
    running = RunningDoor(name, config)
    running.service.listening = running.entered.enter_context(bound(getattr(config, name)))
    thread = threading.Thread(target=running.loop.run_forever)
    thread.start()
    try:
        running.run(running.entered.enter_async_context(DOORS[name](getattr(config, name), running.service))).result()
        yield running
    finally:
        running.service.release.set()
        running.run(running.entered.aclose()).result()
        running.loop.call_soon_threadsafe(running.loop.stop)
        thread.join()
        running.loop.close()
