"""People whom the user knows, and mail that only pretends to be from them."""

import pytest

from nbfilterd.mail.raw import MAX_HEADER_BYTES
from nbfilterd.senders.lookalikes import imitates, shows_name
from tests.support import mail
from tests.support.senders import results, write

REPLY = "In-Reply-To: <asked@example.test>\n"
FAILED = ("dkim=fail header.d=example.org", "dmarc=fail (p=reject) header.from=example.org")
LIST = "List-Id: Talk <talk.lists.example>\nList-Post: <mailto:talk@lists.example>\n"


@pytest.mark.parametrize(
    ("sender", "proof", "headers", "reason"),
    [
        ("Friend@far.example", None, "", "correspondent"),
        ("other@far.example", None, REPLY, "reply"),
        ("bob@hq.example.org", "pass", "", "internal"),
    ],
)
def test_known_people_move_one_step(office, sender, proof, headers, reason):
    write(office.engine, "ada")
    found = [office.judge(sender, raw, proof, headers) for raw in (mail.spam(), mail.unfamiliar(), mail.ham())]
    assert found == [f"unsure {reason}", f"ham {reason}", "ham score"]
    assert office.judge(sender, mail.spam(), "fail", headers).startswith("spam")
    assert office.judge(sender, mail.spam(), None, headers, user="bob") == "spam score"


@pytest.mark.parametrize(
    "headers",
    [
        "Auto-Submitted: auto-replied\n",
        "Precedence: bulk\n",
        "Return-Path: <>\n",
        "Content-Type: multipart/report; report-type=disposition-notification\n",
    ],
)
def test_an_automatic_reply_makes_no_correspondent(office, headers):
    write(office.engine, "ada", headers=headers)
    assert office.judge("friend@far.example", mail.spam(), None, REPLY) == "spam score"


def test_a_note_to_oneself_vouches_for_nobody(office):
    write(office.engine, "ada", "ada@example.org", headers='Auto-Submitted: no\nCc: "Doe, Jo" <jo@far.example>\n')
    assert office.judge("ada@example.org", mail.spam()) == "spam score"
    assert office.judge("jo@far.example", mail.spam()) == "unsure correspondent"


@pytest.mark.parametrize(
    ("expected", "headers"),
    [
        ("spam forged", results(*FAILED, "spf=pass smtp.mailfrom=evil.example")),
        ("spam forged", results(*FAILED, "spf=pass smtp.mailfrom=evil.example") + LIST),
        ("spam forged", results(*FAILED, "arc=pass") + "ARC-Authentication-Results: i=1; x.example; dmarc=fail\n"),
        ("ham score", results(*FAILED, "arc=pass") + "ARC-Authentication-Results: i=1; x.example; dmarc=pass\n"),
        ("ham score", results(*FAILED, "spf=pass smtp.mailfrom=talk-bounces@lists.example") + LIST),
        ("ham score", results(*FAILED, "spf=pass smtp.mailfrom=SRS0=a=b=example.org=bob@alumni.example")),
        ("ham score", results(*FAILED, "spf=pass smtp.mailfrom=jo+SRS=a=b=example.org=bob@alumni.example")),
        ("ham score", results(*FAILED, "spf=pass smtp.mailfrom=jo+caf_=ada=example.org@gmail.com")),
        ("spam forged", results(*FAILED, "spf=pass smtp.mailfrom=srsmith@evil.example")),
        ("ham score", results("spf=fail smtp.mailfrom=example.org")),
        ("ham score", ""),
    ],
)
def test_the_sites_own_domain(office, expected, headers):
    assert office.judge("bob@example.org", mail.ham(), None, headers) == expected


@pytest.mark.parametrize(
    ("sender", "reason"), [("Dana Whitfield <dw1@gmail.com>", "impostor"), ("it@examp1e.org", "lookalike")]
)
def test_an_imitation_stays_out_of_the_inbox_until_it_is_allowed_or_known(office, sender, reason):
    write(office.engine, "ada")
    assert office.judge(sender, mail.ham(), "pass", REPLY + LIST) == f"unsure {reason}"
    assert office.judge(sender, mail.spam(), "pass") == f"spam {reason}"
    write(office.engine, "ada", sender)
    office.site.run("allow", sender, "--user=bob")
    found = [office.judge(sender, mail.ham(), "pass", user=user) for user in ("ada", "bob", "cy")]
    assert found == ["ham score", "ham allowed", f"unsure {reason}"]


@pytest.mark.parametrize("sender", ["Dana Whitfield <dw1@gmail.com>", "it@examp1e.org"])
def test_an_imitation_that_was_junked_goes_to_spam_like_any_other_sender(office, sender):
    office.correct("spam", sender, mail.spam(), "pass")
    assert office.judge(sender, mail.ham(), "pass") == "spam reputation"


def test_junking_spam_that_posed_as_a_colleague_does_not_hide_their_good_mail(office):
    office.correct("spam", "bob@example.org", mail.spam())
    assert office.judge("bob@example.org", mail.ham()) == "ham score"


def test_padding_does_not_hide_the_sender(office):
    padding = f"X-Pad: {'x' * 900}\n" * (MAX_HEADER_BYTES // 900)
    assert office.judge("bob@example.org", mail.ham(), "fail", padding) == "spam forged"


def test_the_real_person_is_not_harmed(office):
    assert office.judge("Dana Whitfield <dana@example.org>", mail.ham()) == "ham score"
    assert office.judge("Dana Whitfield via Talk <talk@lists.example>", mail.ham(), "pass", LIST) == "ham score"
    bulk = "List-Id: <news.evil.example>\n"
    assert office.judge("Dana Whitfield <dw@evil.example>", mail.ham(), "pass", bulk) == "unsure impostor"
    assert office.judge("dana.whitfield@gmail.com", mail.ham()) == "unsure impostor"


def test_names():
    same = ["WHITFIELD, Dana", "Dr. Dana M. Whitfield (CEO)", "Dаnа Whіtfіеld", "Dána Whitfie1d", "𝐃𝐚𝐧𝐚 𝐖𝐡𝐢𝐭𝐟𝐢𝐞𝐥𝐝"]
    same += [
        "DanaWhitfield",
        "D a n a W h i t f i e l d",
        "Dana Whit\u200bfield|CEO",
        "D@na VVhitfieId",
        "ДDANА Dana Whitfield",
    ]
    assert [name for name in same if not shows_name(name, ("Dana Whitfield",))] == []
    others = ["Dana White", "Sam Whitfield", "Adana Whitfields", "", "Dana"]
    assert [name for name in others if shows_name(name, ("Dana Whitfield",))] == []


def test_domains():
    own = ("example.org", "acme.com")
    fakes = "examp1e.org exarnple.org mail.exampel.org exmple.org ex-ample.org xn--xample-2of.org example-org.com"
    fakes += " example.org.evil.net examp1e.com acrne.com acme.co"
    assert [host for host in fakes.split() if not imitates(host, own)] == []
    others = "example.com example.net example.org.uk sample.org acne.com acme.de gmail.com example.zendesk.com xn--.org"
    assert [host for host in others.split() if imitates(host, own)] == []
