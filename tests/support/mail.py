"""Sample mail, made from small vocabularies: the same number always gives the same message."""

import random

SPAM_WORDS = (  # noqa: SIM905
    "winner prize claim lottery million bitcoin urgent offer discount pills casino jackpot bonus guaranteed cheap "
    "exclusive unsubscribe refinance miracle inheritance wire beneficiary voucher limited congratulations"
).split()
HAM_WORDS = (  # noqa: SIM905
    "meeting agenda minutes review draft schedule lunch garden report patch release budget library weekend recipe "
    "chapter rehearsal timetable thanks notes attached question holiday kitchen workshop"
).split()
COMMON_WORDS = "the a and of to you your for this with is we it on please today here now".split()  # noqa: SIM905


def message(subject="Hello", body="Hello.", sender="someone@example.test", headers="", message_id=None):
    """`headers` holds further whole lines."""
    message_id = message_id or f"<{random.Random(subject + body + sender).getrandbits(64):x}@example.test>"
    return (
        f"From: {sender}\nTo: user@example.test\nSubject: {subject}\nDate: Mon, 04 Jan 2027 10:00:00 +0000\n"
        f"Message-ID: {message_id}\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n{headers}\n{body}\n"
    ).encode()


def _sample(kind, number, words, domain, headers):
    chance = random.Random(f"{kind} {number}")
    lines = [" ".join(chance.choices(words * 2 + COMMON_WORDS, k=10)) for _ in range(5)]
    sender = f"{chance.choice(words)}@{domain}"
    subject = " ".join(chance.sample(words, 3))
    return message(subject, "\n".join(lines), sender, headers, f"<{kind}-{number}@{domain}>")


def spam(number=0, headers=""):
    return _sample("s", number, SPAM_WORDS, "offers.example", headers)


def ham(number=0, headers=""):
    return _sample("h", number, HAM_WORDS, "colleagues.example", headers)


def unfamiliar(number=0, headers=""):
    """Like neither kind: a model trained on the samples has no opinion of it."""
    words = [f"{stem}{end}" for stem in ("zor", "quil", "vex", "mub", "trel") for end in ("an", "ith", "oo", "ux")]
    chance = random.Random(f"u {number}")
    body = " ".join(chance.choices(words, k=50))
    return message(" ".join(chance.sample(words, 3)), body, "zoran@far.invalid", headers, f"<u-{number}@far.invalid>")


def write_folder(folder, messages):
    folder.mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (folder / f"{number:05}.eml").write_bytes(raw)
    return folder


def write_mbox(path, messages):
    entries = (
        b"From sender@example.test Mon Jan  4 10:00:00 2027\n" + raw.replace(b"\nFrom ", b"\n>From ")
        for raw in messages
    )
    path.write_bytes(b"\n".join(entries) + b"\n")
    return path


def train(engine, user="", count=40):
    """Teach an engine the samples from 1000 on, which leaves the low numbers fresh."""
    from nbfilterd.common.domain import Label, Origin

    with engine.teaching(user) as session:
        for number in range(1000, 1000 + count):
            session.learn(engine.prepare(spam(number)), Label.SPAM, Origin.TRAINED)
            session.learn(engine.prepare(ham(number)), Label.HAM, Origin.TRAINED)
    return engine
