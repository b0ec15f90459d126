import subprocess
import time

import pytest

from tests.support.doors import door, message
from tests.support.milter_client import MilterClient, inserted, packet, packets
from tests.support.servers import require, temporary_home

FORGED = b"x-spam-flag: NO\r\nX-NBFILTERD: ham\r\nX-Spam-FLAG: YES\r\n"
OPTED_OUT = {"opted_out": ["olga"], "default_domain": "example.test"}


def answer(raw, *args, settings=None, tables=None, **kwargs):
    with door("milter", settings, **(tables or {})) as milter, MilterClient(milter.address) as client:
        return client.send(raw, *args, **kwargs)


def deleted(answers):
    return [(each[5:-2].decode(), int.from_bytes(each[1:5])) for each in answers if each[:1] == b"m"]


def test_copies_are_deleted_from_the_last_to_the_first_before_ours_are_inserted():
    answers = answer(message("spam", extra=FORGED))
    assert deleted(answers[:3]) == [("X-Nbfilterd", 1), ("X-Spam-Flag", 2), ("X-Spam-Flag", 1)]
    assert inserted(answers) == {
        "X-Nbfilterd": "spam; score=0.9900; robinson=0.9800; reason=score",
        "X-Spam-Flag": "YES",
    }
    assert answers[-1] == b"c"


@pytest.mark.parametrize(
    ("recipients", "user"),
    [(["Ada+news@example.test"], "ada"), (["ada", "ADA@example.test"], "ada"), (["ada", "bob"], ""), ([], "")],
)
def test_one_user_has_their_own_model_and_several_the_shared_one(recipients, user):
    with door("milter") as milter, MilterClient(milter.address) as client:
        client.send(message(), recipients)
        assert milter.service.judged == [(user, message())]


@pytest.mark.parametrize(
    ("family", "given", "client"),
    [(b"4", b"192.0.2.7", "192.0.2.7"), (b"6", b"IPv6:2001:db8::7", "2001:db8::7"), (b"L", b"/run/x", "")],
)
def test_every_message_of_a_session_has_its_envelope(family, given, client):
    with door("milter") as milter, MilterClient(milter.address) as server:
        server.link.sendall(packet(b"C", b"mx.client.test\0%b\0\x19%b\0" % (family, given)) + packet(b"H", b"mx\0"))
        for recipient in ("ada", "bob"):
            server.send(message(), [recipient])
            assert milter.service.envelope[:6] == (
                (f"<{recipient}>",),
                "sender@client.test",
                client,
                "mx",
                "QUEUE1",
                True,
            )


@pytest.mark.parametrize(
    ("subject", "limit", "is_refused"),
    [("spam", 0.95, True), ("spam", 0.995, False), ("unsure", 0.1, False), ("error", 0.1, False)],
)
def test_only_spam_above_the_limit_is_refused(subject, limit, is_refused):
    assert answer(message(subject), settings={"reject_above": limit})[-1].startswith(b"y550 5.7.1") == is_refused


def test_observe_mode_neither_flags_nor_unflags_nor_refuses():
    answers = answer(
        message("spam", extra=FORGED), settings={"reject_above": 0.9}, tables={"scoring": {"observe": True}}
    )
    assert (deleted(answers), list(inserted(answers)), answers[-1]) == ([("X-Nbfilterd", 1)], ["X-Nbfilterd"], b"c")


def test_authenticated_mail_is_not_stamped_and_the_next_message_is():
    with door("milter") as milter, MilterClient(milter.address) as client:
        assert inserted(client.send(message("spam"), login=b"ada")) == {}
        assert "X-Spam-Flag" in inserted(client.send(message("spam")))


def test_mail_for_a_user_who_opted_out_is_untouched():
    assert answer(message("spam", extra=FORGED), ["Olga@example.test"], tables={"users": OPTED_OUT}) == [b"c"]


def test_a_copy_shared_with_a_user_who_opted_out_is_neither_flagged_nor_refused():
    answers = answer(message("spam"), ["olga", "ada"], settings={"reject_above": 0.9}, tables={"users": OPTED_OUT})
    assert (list(inserted(answers)), answers[-1]) == (["X-Nbfilterd"], b"c")


def test_packets_may_come_one_by_one_or_ahead_of_their_turn():
    with door("milter") as milter, MilterClient(milter.address) as client:
        for each in packets(message("spam")):
            client.link.sendall(each)
            time.sleep(0.0005)
        assert "X-Spam-Flag" in inserted(client.answer())
        ahead = [*packets(message("ham")), *packets(message("spam"), login=b"ada"), *packets(message("spam"))]
        client.link.sendall(b"".join(ahead))
        assert [len(inserted(client.answer())) for _ in range(3)] == [1, 0, 2]


def test_a_fault_of_ours_lets_the_message_pass():
    with door("milter") as milter, MilterClient(milter.address) as client:
        milter.service.judge = None
        answers = client.send(message("spam"))
    assert (inserted(answers)["X-Nbfilterd"].endswith("reason=error"), answers[-1]) == (True, b"c")


SCRIPT = """
conn = mt.connect(address)
assert(mt.conninfo(conn, "client.test", "192.0.2.7") == nil)
assert(mt.helo(conn, "client.test") == nil)
assert(mt.mailfrom(conn, "<sender@client.test>") == nil)
assert(mt.rcptto(conn, "<ada@example.test>") == nil)
assert(mt.header(conn, "Subject", "spam") == nil)
assert(mt.header(conn, "x-nbfilterd", "ham") == nil)
assert(mt.eoh(conn) == nil)
assert(mt.bodystring(conn, "Hello.\\r\\n") == nil)
assert(mt.eom(conn) == nil)
assert(mt.getreply(conn) == SMFIR_CONTINUE)
assert(mt.eom_check(conn, MT_HDRDELETE, "X-Nbfilterd"))
mt.echo(mt.getheader(conn, "X-Nbfilterd", 0) .. mt.getheader(conn, "X-Spam-Flag", 0))
mt.disconnect(conn)
"""


def test_with_miltertest():
    with temporary_home("milter-") as home, door("milter", {"listen": f"unix:{home}/milter"}):
        command = [require("miltertest", "miltertest"), "-D", f"address=unix:{home}/milter"]
        run = subprocess.run(command, input=SCRIPT, capture_output=True, text=True, timeout=30)
    assert run.stdout.strip() == "spam; score=0.9900; robinson=0.9800; reason=score YES", run.stderr
