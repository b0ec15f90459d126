"""How much spam is still caught with padding, with other filters' marks, and through a list.

usage: python -m benchmarks.tricks CORPUS [TABLE...]

CORPUS is a folder with an `index`, as for benchmarks.accuracy. Every other message is learned, and the rest of the
spam is judged. The tables are: padding, marks.
"""

import json
import random
import re
import sys
import tempfile
from base64 import encodebytes
from email import message_from_bytes
from html import escape
from pathlib import Path

from benchmarks.accuracy import heading, nbfilterd, read_corpus, row
from nbfilterd.mail.reader import read_excerpt

PADDING = 10_000  # characters
MOST_JUDGED = 200
LIST_POSTS = 60
HIDING_STYLES = [
    "display:none",
    "color:snow;background:#fff",
    "font-size:0.01em",
    "transform:scale(0)",
    "clip-path:circle(0)",
    "filter:opacity(0)",
    "height:1px;overflow:clip",
    "position:absolute;right:200vw",
]
LIST_HEADERS = b"""Received: from lists.garden.example (lists.garden.example [192.0.2.9]) by mx.example.org; 4 Jan 2027
Received: from localhost by lists.garden.example (Mailman) with ESMTP; 4 Jan 2027
Sender: growers-bounces@lists.garden.example
Errors-To: growers-bounces@lists.garden.example
To: growers@lists.garden.example
Reply-To: Vegetable growers <growers@lists.garden.example>
Precedence: list
X-BeenThere: growers@lists.garden.example
X-Mailman-Version: 2.1.39
List-Id: Vegetable growers <growers.lists.garden.example>
List-Post: <mailto:growers@lists.garden.example>
List-Help: <mailto:growers-request@lists.garden.example?subject=help>
List-Archive: <https://lists.garden.example/pipermail/growers/>
List-Subscribe: <https://lists.garden.example/mailman/listinfo/growers>
List-Unsubscribe: <https://lists.garden.example/mailman/options/growers>
"""
LIST_FOOTER = (
    f"{'_' * 47}\nGrowers mailing list\ngrowers@lists.garden.example\n"
    "https://lists.garden.example/mailman/listinfo/growers\n"
)
REPORT = """Spam detection software, running on the system "mx.example.org", has identified this incoming email as
possible spam. The original message has been attached to this so you can view it or label similar future email.

Content preview: {} [...]

Content analysis details: (9.1 points, 5.0 required)

 pts rule name              description
---- ---------------------- --------------------------------------------------
 3.5 BAYES_99               BODY: Bayes spam probability is 99 to 100%
 5.6 RCVD_IN_XBL            RBL: Received via a relay in a blocklist
"""


def fields(raw, keep):
    head = re.split(rb"\r?\n\r?\n", raw, maxsplit=1)[0].replace(b"\r", b"") + b"\n"
    return b"".join(
        found[0] for found in re.finditer(rb"(?m)^([!-9;-~]+):.*\n(?:[ \t].*\n)*", head) if keep(found[1].lower())
    )


def part(content, kind="text/html", more=""):
    head = f"Content-Type: {kind}; charset=utf-8\n{more}Content-Transfer-Encoding: base64\n\n"
    return head.encode() + encodebytes(content.encode(errors="replace"))


def multipart(*parts, boundary=b"trick", preamble=b""):
    inside = b"".join(b"--%b\n%b\n" % (boundary, each) for each in parts)
    return b"Content-Type: multipart/mixed; boundary=%b\n\n%b%b--%b--\n" % (boundary, preamble, inside, boundary)


def taken_apart(raw):
    """Its header without the content's fields, and its page. Plain text is made into one."""
    texts = {}
    for each in message_from_bytes(raw).walk():
        if each.get_content_maintype() == "text":
            texts.setdefault(each.get_content_subtype(), each.get_payload(decode=True).decode(errors="replace"))
    page = texts.get("html") or escape(texts.get("plain", "")).replace("\n", "<br>")
    return fields(raw, lambda name: not name.startswith(b"content-t")), page


def before(page, markup):
    start = re.search(r"(?i)<body[^>]*>", page)
    return page[: start.end()] + markup + page[start.end() :] if start else markup + page


def nested(inner, depth):
    for level in range(depth):
        inner = multipart(inner, boundary=b"level%d." % level)
    return inner


TRICKS = {
    **{
        f"Before it, `{css}`": lambda page, pad, css=css: part(before(page, f'<div style="{css}">{pad}</div>'))
        for css in HIDING_STYLES
    },
    "Hidden by a later sheet": lambda page, pad: part(
        before(page, f"<div class=zq><p>{pad}</p></div>") + "<style>@media screen{.zq>p{opacity:0}}</style>"
    ),
    "In plain sight, 60 lines below": lambda page, pad: part(f"{page}{'<br>' * 60}<p>{pad}"),
    "In plain sight, right below": lambda page, pad: part(f"{page}<p>{pad}"),
    "In an attached file": lambda page, pad: multipart(
        part(page), part(pad, "text/plain", "Content-Disposition: attachment\n")
    ),
    "In a fake wrapper's original": lambda page, pad: multipart(
        part(page), b"Content-Type: message/rfc822; x-spam-type=original\n\nSubject: Notes\n" + part(pad, "text/plain")
    ),
    "500 false delimiters": lambda page, pad: multipart(part(page), preamble=b"--tricky\n" * 500),
    "1,000 empty parts": lambda page, pad: multipart(*[b"\n"] * 1000, part(page)),
    "30 levels of parts": lambda page, pad: nested(part(page), 30),
    "4,000 empty tags": lambda page, pad: part(before(page, "<b></b>" * 4000)),
    "20,000 empty tags": lambda page, pad: part(before(page, "<b></b>" * 20_000)),
    "A comment of 3 MB": lambda page, pad: part(before(page, f"<!--{pad * 300}-->")),
}


def verdicts(lessons, groups):
    """Those of each group of messages, after the lessons."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for kind in ("spam", "ham"):
            (home / kind).mkdir()
        for number, (label, raw) in enumerate(lessons):
            (home / label / f"{number}.eml").write_bytes(raw)
        nbfilterd(home, "", "train-from-folder", "--spam", home / "spam", "--ham", home / "ham")
        (home / "fresh").mkdir()
        for group in groups:
            for number, raw in enumerate(group):
                (home / "fresh" / f"{number}.eml").write_bytes(raw)
            found = map(json.loads, nbfilterd(home, "", "classify", "--json", home / "fresh").splitlines())
            yield {Path(it["source"]).stem: it["verdict"] for it in found}


def padding(lessons, spam, ham):
    texts, chance = [read_excerpt(raw).text for raw in ham], random.Random(0)
    messages = [(*taken_apart(raw), escape(" ".join(chance.choices(texts, k=100))[:PADDING])) for raw in spam]
    tricks = {name: lambda head, page, pad, trick=trick: head + trick(page, pad) for name, trick in TRICKS.items()}
    tricks["270 KB of headers"] = lambda head, page, pad: (
        "".join(f"X-Note-{number}: {pad[number:][:60]}\n" for number in range(3600)).encode() + head + part(page)
    )
    makers = [lambda head, page, pad: head + part(page), *tricks.values()]
    results = verdicts(lessons, ((make(*message) for message in messages) for make in makers))
    caught = [number for number, verdict in next(results).items() if verdict == "spam"]
    heading("Trick", [], f"Still caught, of {len(caught)}")
    for name, found in zip(tricks, results, strict=True):
        row(name, [f"{sum(found[number] == 'spam' for number in caught) / len(caught):.0%}"])


def marked(raw, label):
    """By a provider whose names nobody has listed, above and below the sender's fields."""
    folder, score = ("Junk", "9.4") if label == "spam" else ("INBOX", "0.2")
    top = f"X-Acme-MoveToFolder: {folder}\nX-Acme-Action: {folder}/filed\n" + "X-Acme-Bulk: yes\n" * (label == "spam")
    end = re.search(rb"\n\r?\n|\Z", raw).start()
    return top.encode() + raw[:end] + f"\nX-Acme-Score: {score}\nX-Acme-Category: {label}".encode() + raw[end:]


def wrapped(raw):
    head = b"Received: from localhost by mx.example.org with SpamAssassin (version 4.0.1); 4 Jan 2027\n"
    head += fields(raw, (b"from", b"to", b"subject", b"date", b"message-id").__contains__) + b"X-Spam-Flag: YES\n"
    report = b"Content-Type: text/plain; charset=utf-8\n\n" + REPORT.format(read_excerpt(raw).text[:200]).encode()
    return head + multipart(report, b"Content-Type: message/rfc822; x-spam-type=original\n\n" + raw)


def posted(raw):
    head, page = taken_apart(raw)
    head = fields(head + b"\n", lambda name: not re.match(rb"to$|reply-to|sender|errors-to|precedence|list-", name))
    head = re.sub(rb"(?im)^subject: ?", b"Subject: [Growers] ", head)
    return LIST_HEADERS + head + multipart(part(page), part(LIST_FOOTER, "text/plain"))


def marks(lessons, spam, ham):
    posts = ham[:LIST_POSTS]
    trials = {
        "None": (lessons, spam),
        "Spam was learned in SpamAssassin's wrappers": (
            [(it, wrapped(raw) if it == "spam" else raw) for it, raw in lessons],
            spam,
        ),
        "A provider marks all mail, and passed this spam": (
            [(label, marked(raw, label)) for label, raw in lessons],
            [marked(raw, "ham") for raw in spam],
        ),
        f"None, after {len(posts)} more ham": (lessons + [("ham", raw) for raw in posts], spam),
        "Those were a list's posts, and the spam comes through it": (
            lessons + [("ham", posted(raw)) for raw in posts],
            list(map(posted, spam)),
        ),
    }
    heading("Marks", [], f"Of {len(spam)} spams, in the inbox", "In Spam")
    for name, (taught, fresh) in trials.items():
        (found,) = (list(each.values()) for each in verdicts(taught, [fresh]))
        row(name, [found.count("ham"), found.count("spam")])


TABLES = {table.__name__: table for table in (padding, marks)}

if __name__ == "__main__":
    if not sys.argv[1:] or not TABLES.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    stream = [(str(label), path.read_bytes()) for label, path in read_corpus(Path(sys.argv[1], "index"))]
    spam, ham = ([raw for label, raw in stream[1::2] if label == kind] for kind in ("spam", "ham"))
    for chosen in sys.argv[2:] or TABLES:
        TABLES[chosen](stream[::2], spam[:: 1 + len(spam) // MOST_JUDGED], ham)
