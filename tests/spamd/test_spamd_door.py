import subprocess
from types import SimpleNamespace

import pytest

from nbfilterd.common.domain import StoreUnavailable
from tests.support.doors import door, message, without_stamp
from tests.support.servers import require

SPAM_STAMP = b"spam; score=0.9900; robinson=0.9800; reason=score"
FAILED = (74, b"")  # how spamc reports any refusal of TELL


def spamc(running, raw, *options):
    """The exit code and the output. With -x, spamc does not hide a refusal."""
    host, port = running.address
    command = [require("spamc", "spamc"), "-F", "/dev/null", "-d", host, "-p", str(port), "-s", "9999999", *options]
    run = subprocess.run(command, input=raw, capture_output=True, timeout=30)
    return run.returncode, run.stdout


@pytest.fixture(scope="module")
def spamd():
    with door("spamd", {"max_message_mb": 2}, scoring={"ham_cutoff": 0.2, "spam_cutoff": 0.9}) as running:
        yield running


@pytest.mark.parametrize(
    ("subject", "option", "result"),
    [
        ("spam", "-c", (1, b"9.5/5.0\n")),
        ("unsure", "-c", (0, b"2.8/5.0\n")),
        ("ham", "-c", (0, b"-4.8/5.0\n")),
        ("untrained", "-c", (0, b"0.0/5.0\n")),
        ("error", "-c", (0, b"0.0/5.0\n")),
        ("spam", "-y", (0, b"NBFILTERD_SPAM,NBFILTERD_REASON_SCORE")),
        ("spam", "-R", (0, b"9.5/5.0\n" + SPAM_STAMP + b"\n")),
        ("spam", "-r", (0, b"9.5/5.0\n" + SPAM_STAMP + b"\n")),
        ("ham", "-r", (0, b"")),
        ("ham", "-K", (0, b"SPAMD/1.5 0\n")),
    ],
)
def test_spamc_understands_each_answer(spamd, subject, option, result):
    assert spamc(spamd, message(subject), "-x", option) == result


@pytest.mark.parametrize("options", [(), ("--headers",)])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_only_the_stamp_changes(spamd, options, newline):
    body = b"\xe9 large\r\n\r\n" * 100_000
    forged, clean = (message("spam", body, extra).replace(b"\r\n", newline) for extra in (b"x-spam-flag: NO\r\n", b""))
    _, stamped = spamc(spamd, forged, "-x", *options)
    assert stamped.startswith(b"X-Nbfilterd: " + SPAM_STAMP + newline + b"X-Spam-Flag: YES" + newline)
    assert without_stamp(stamped) == clean


def test_a_list_of_users_shares_one_verdict_which_is_advice_if_one_opted_out():
    with door("spamd", users={"opted_out": ["out"]}) as spamd:
        assert spamc(spamd, message(), "-c", "-u", "strict, ada")[0] == 0
        assert spamc(spamd, message(), "-R", "-u", "out, strict")[1].endswith(b"reason=observe\n")


def test_the_named_user_decides(spamd):
    assert spamc(spamd, message(), "-c", "-u", "Strict+x@example.test")[0] == 1


def test_a_message_over_the_limit_passes_as_it_came(spamd):
    raw = message("spam", b"x" * 2**21)
    assert spamc(spamd, raw) == (0, raw)


def test_observe_mode_calls_nothing_spam():
    with door("spamd", scoring={"observe": True}) as spamd:
        assert spamc(spamd, message("spam"), "-x", "-c") == (0, b"0.0/5.0\n")
        assert spamc(spamd, message("spam")) == (
            0,
            b"X-Nbfilterd: " + SPAM_STAMP.replace(b"=score", b"=observe") + b"\r\n" + message("spam"),
        )


def test_a_user_who_opted_out_is_neither_judged_nor_taught():
    with door("spamd", {"allow_tell": True}, users={"opted_out": ["olga"]}) as spamd:
        assert spamc(spamd, message("spam"), "-x", "-u", "olga") == (0, message("spam"))
        assert spamc(spamd, message("spam"), "-x", "-u", "olga", "-L", "spam") == FAILED
        assert spamd.service.judged == []


def test_tell_is_refused_over_tcp(spamd):
    assert spamc(spamd, message(), "-x", "-L", "spam") == FAILED


def test_tell_fails_as_temporary_while_the_store_is_away():
    def learn(*_):
        raise StoreUnavailable("locked")

    with door("spamd", {"allow_tell": True}) as spamd:
        spamd.service.engine = SimpleNamespace(learn=learn)
        assert spamc(spamd, message(), "-x", "-L", "spam") == FAILED
