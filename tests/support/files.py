"""Make the files that mail carries: PDFs and invitations."""

import zlib


def pdf(content, link="", fonts=b"/F1 << /Subtype /Type1 >>", *more):
    """One page with these drawing commands. Further objects are numbered from 6."""
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 /Resources << /Font << %b >> >> >>" % fonts,
        b"<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Annots [5 0 R] >>",
        stream(content),
        b"<< /Subtype /Link /A << /S /URI /URI (%b) >> >>" % link.encode(),
        *more,
    ]
    return b"%PDF-1.5\n" + b"".join(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1)) + b"%%EOF\n"


def stream(data, entries=b""):
    return b"<< %b /Filter /FlateDecode >>\nstream\n%b\nendstream" % (entries, zlib.compress(data))


def invitation(description):
    line = f"DESCRIPTION;LANGUAGE=en:{description}".encode()
    folded = b"\n ".join(line[at : at + 25] for at in range(0, len(line), 25))
    return b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\n%b\nEND:VEVENT\nEND:VCALENDAR\n" % folded
