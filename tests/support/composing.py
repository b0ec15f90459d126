"""Compose messages byte by byte, and read back their tokens."""

import base64

from nbfilterd.config.text import Text
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.tokens.spec import TokenizerSpec
from nbfilterd.tokens.tokenizer import Tokenizer

HEAD = b"From: Ada <ada@example.org>\nTo: bob@example.net\nSubject: Hello\n"
REPORT = "Spam detection software has identified this. Content preview: {} [...] Content analysis details: 9 points"


def part(content, kind="text/plain; charset=utf-8", *headers):
    content = content.encode() if isinstance(content, str) else content
    return "".join(f"{line}\n" for line in (f"Content-Type: {kind}", *headers)).encode() + b"\n" + content


def html(markup):
    return part(markup, "text/html; charset=utf-8")


def attachment(content, kind, name):
    disposition = f'Content-Disposition: attachment; filename="{name}"'
    return part(base64.encodebytes(content), kind, disposition, "Content-Transfer-Encoding: base64")


def multipart(subtype, *parts, boundary="cut"):
    delimiter = f"--{boundary}".encode()
    content = b"".join(b"%b\n%b\n" % (delimiter, each) for each in parts) + delimiter + b"--\n"
    return part(content, f'multipart/{subtype}; boundary="{boundary}"')


def wrapped(raw, report=REPORT):
    head = raw[: raw.index(b"MIME-Version")].replace(b"Subject: ", b"Subject: *****SPAM***** ")
    return head + multipart("mixed", part(report), part(raw, "message/rfc822; x-spam-type=original"))


def clues(raw, **options):
    tokenizer = Tokenizer(TokenizerSpec.from_settings(Text(**options)))
    return set(tokenizer.spell(read_excerpt(raw)).clues.values())


def words(source, **options):
    """The words of a message or of bare text, in order."""
    excerpt = Excerpt.of_text(source) if isinstance(source, str) else read_excerpt(source)
    tokenizer = Tokenizer(TokenizerSpec.from_settings(Text(**options)))
    spellings = tokenizer.spell(excerpt).clues
    return [spellings[key] for key in tokenizer.tokenize(excerpt).words.tolist()]
