"""Check the config against the site's own mail: the server that checks senders, and a filter that runs before us."""

import json
from collections.abc import Iterator

from nbfilterd.admin import traces
from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.samples import Samples
from nbfilterd.admin.survey import Survey
from nbfilterd.config import Config
from nbfilterd.mail.authentication import server_names


def check_senders(config: Config, survey: Survey, samples: Samples) -> Iterator[Finding]:
    own_names = survey.own_names(config)
    named, seen = server_names(config.text.authentication_host), traces.authentication_hosts(samples, own_names)
    mend = f"set authentication_host = {json.dumps(seen[0] if len(seen) == 1 else seen)} under [text]"
    if set(seen) & set(named):
        yield ok("senders", f"{', '.join(named)} checks who sent your mail")
    elif seen and named:
        text = f"your mail is checked by {', '.join(seen)}, but the config trusts {', '.join(named)}"
        yield fault("senders", text, mend)
    elif seen and not config.senders.verify:
        yield note("senders", f"{', '.join(seen)} checks who sent your mail, but its results are not used", mend)
    if forged := traces.count_forged(samples, {*named, *seen}, own_names):
        text = f"your server lets forged Authentication-Results through: {forged} of the newest messages have one"
        mend = "have it remove incoming ones that bear its name, or set verify = true under [senders]"
        yield note("senders", text, mend)
