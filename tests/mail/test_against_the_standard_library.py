"""On well-formed mail, our MIME parser finds what Python's `email` package finds."""

from email import message_from_bytes, policy
from email.message import EmailMessage

from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilterd.mail.charsets import decode
from nbfilterd.mail.encodings import decode_transfer
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.mime import Tree
from nbfilterd.mail.reader import read_excerpt

WORDS = st.text("abcXYZ019éßЖ中-_=.;'%", min_size=1, max_size=12)
PHRASES = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)
LINES = st.lists(PHRASES | st.sampled_from(["", "--", "--cut", "Content-Type: text/html"]), max_size=6).map("\n".join)


@st.composite
def texts(draw):
    message = EmailMessage()
    subtype, charset = draw(st.sampled_from(["plain", "html"])), draw(st.sampled_from(["utf-8", "gb18030"]))
    encoding = draw(st.sampled_from(["8bit", "base64", "quoted-printable"]))
    message.set_content(draw(LINES) + "ÿ", subtype, charset, encoding)  # in GB18030, never valid UTF-8
    return message


@st.composite
def files(draw):
    message = EmailMessage()
    disposition = draw(st.sampled_from(["inline", "attachment"]))
    message.set_content(draw(st.binary()), "image", "png", disposition=disposition, filename=f"a{draw(PHRASES)}.png")
    return message


@st.composite
def containers(draw, parts):
    message, subtype = EmailMessage(), draw(st.sampled_from(["mixed", "alternative", "related", "rfc822"]))
    if subtype == "rfc822":
        message.set_content(draw(parts))
    else:
        message["Content-Type"] = f"multipart/{subtype}"
        message.preamble, message.epilogue = draw(st.none() | st.just("Before")), draw(st.none() | st.just("After"))
        message.set_payload(draw(st.lists(parts, min_size=1, max_size=3)))
    return message


def ours(raw, entity):
    if entity.children:
        return entity.type, [ours(raw, child) for child in entity.children]
    content = decode_transfer(raw[entity.body : entity.end], entity.encoding)
    content = decode(content, entity.charset) if entity.charset else content
    return entity.type, decode_value(entity.filename), entity.is_attachment, content


def theirs(message):
    if message.is_multipart():
        return message.get_content_type(), [theirs(child) for child in message.get_payload()]
    return message.get_content_type(), message.get_filename(""), message.is_attachment(), message.get_content()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.recursive(texts() | files(), containers, max_leaves=6), PHRASES, st.sampled_from(["\n", "\r\n"]))
def test_the_same_parts_and_subject(message, subject, line_end):
    message["Subject"] = subject
    raw = message.as_bytes(policy=policy.default.clone(linesep=line_end))
    parsed, tree = message_from_bytes(raw, policy=policy.default), Tree(raw)
    assert ours(raw, tree.root) == theirs(parsed)
    assert not tree.flaws
    assert read_excerpt(raw).header("subject") == " ".join(parsed["Subject"].split())
