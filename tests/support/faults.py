"""A real daemon in which chosen messages are slow to read, never end, or kill the process that reads them.

It logs the size of each batch.
"""

_PATCH = """
import os, re, time
from nbfilterd.engine.judging import pipeline

def read(mails, tokenizer, usual=pipeline.read):
    os.write(2, b"batch of %d\\n" % len(mails))
    for mail in mails:
        if found := re.search(rb"X-Fault: (hang|crash|raise|[0-9.]+)", mail.content):
            if found[1] == b"crash":
                os.kill(os.getpid(), 9)
            until = time.thread_time() + float(found[1].replace(b"hang", b"inf"))
            while time.thread_time() < until:
                pass
    return usual(mails, tokenizer)

pipeline.read = read
"""


def faulty(site):
    """The environment for `site.serving`."""
    (site.home / "sitecustomize.py").write_text(_PATCH)
    return {"PYTHONPATH": str(site.home)}


def with_fault(fault, raw):
    """`fault` is hang, crash, raise, or the seconds of CPU that reading is to take."""
    return f"X-Fault: {fault}\n".encode() + raw
