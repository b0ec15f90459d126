"""Every door and command gives the same mail the same verdict."""

import json
import re
import smtplib
from pathlib import Path

import pytest

from nbfilterd.common.domain import Envelope
from nbfilterd.config.users import Users
from nbfilterd.engine.judging.recipients import judged_as
from nbfilterd.mail.stamp import read_stamp
from tests.support import mail
from tests.support.milter_client import MilterClient, inserted
from tests.support.senders import write
from tests.support.servers import free_ports
from tests.support.spamd import Door

REPLY = b"In-Reply-To: <asked@example.test>\n" + mail.spam(7)


def test_every_door_and_command_agrees(site, tmp_path):
    ports = dict(zip(("milter", "lmtp", "smtp"), free_ports(3), strict=True))
    config = "".join(
        f'[{name}]\nlisten = "127.0.0.1:{port}"\n' + (f'deliver = "maildir:{tmp_path}/{name}"\n' * (name != "milter"))
        for name, port in ports.items()
    )
    spamd = Door(site.train(), f'{config}[users]\nopted_out = ["eve"]')
    site.run("learn", "--spam", "--user=ada", input=mail.unfamiliar())
    write(site.engine(), "ada", "", "<asked@example.test>")

    def delivered(name, client, raw):
        with client("127.0.0.1", ports[name]) as server:
            server.sendmail("a@example.test", ["ada"], raw)
        (path,) = Path(tmp_path, name).glob("**/new/*")
        stamp = read_stamp(path.read_bytes())
        path.unlink()
        return stamp.verdict, stamp.reason

    def stamped(text):
        return re.search(r"(\w+); score=.*reason=([\w-]+)", text).groups()

    found = []
    with site.serving(), MilterClient(("127.0.0.1", ports["milter"])) as milter:
        for raw in (mail.spam(), mail.ham(), mail.unfamiliar(), REPLY):
            wire = raw.replace(b"\n", b"\r\n")
            reports = [
                site.run(command, "--json", "--user=ada", input=raw).stdout for command in ("classify", "explain")
            ]
            verdicts = {
                *((report["verdict"], report["reason"]) for report in map(json.loads, reports)),
                stamped(site.run("filter", "--user=ada", input=raw).stdout),
                stamped(inserted(milter.send(wire, ["ada", "eve"]))["X-Nbfilterd"])[:1] + spamd.ask(raw)[1:],
                stamped(inserted(milter.send(wire, ["ada"]))["X-Nbfilterd"]),
                delivered("lmtp", smtplib.LMTP, wire),
                delivered("smtp", smtplib.SMTP, wire),
                spamd.ask(raw),
            }
            (agreed,) = verdicts
            found.append(agreed)
    assert [verdict for verdict, _ in found] == ["spam", "ham", "spam", "unsure"]
    assert found[-1][1] == "reply"


@pytest.mark.parametrize(
    ("recipients", "one_copy", "own_copies"),
    [
        ((), [""], [""]),
        (("Ada", "ada+news"), ["ada", "ada"], ["ada", "ada"]),
        (("ada", "eve"), ["ada", None], ["ada", None]),
        (("ada", "bob", "eve"), ["", "", None], ["ada", "bob", None]),
    ],
)
def test_whose_model_judges(recipients, one_copy, own_copies):
    users = Users(opted_out=("eve",))
    assert judged_as(Envelope(recipients, is_one_copy=True), users) == one_copy
    assert judged_as(Envelope(recipients), users) == own_copies
