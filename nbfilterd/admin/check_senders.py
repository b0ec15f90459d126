"""Check the config against the site's own mail: the server that checks senders, and a filter that runs before us."""

import json
from collections.abc import Iterator

from nbfilterd.admin import traces
from nbfilterd.admin.findings import Finding, fault, note, ok
from nbfilterd.admin.samples import Samples
from nbfilterd.admin.survey import Survey
from nbfilterd.common.domain import Role
from nbfilterd.config import Config
from nbfilterd.mail.authentication import server_names
from nbfilterd.mail.upstream import FIELDS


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
    yield from _check_upstream(config, survey, samples)


def _upstream_of(survey: Survey, samples: Samples) -> str | None:
    """As `[text] upstream_filter` would name it."""
    configured = [name.lower() for name in survey.servers.postfix.filters] if survey.servers.postfix else []
    return traces.upstream_filter(samples) or next((name for name in configured if name in FIELDS), None)


def _check_upstream(config: Config, survey: Survey, samples: Samples) -> Iterator[Finding]:
    named, seen = config.text.upstream_filter, _upstream_of(survey, samples)
    if seen and seen == named:
        yield ok("upstream", f"{seen} filters your mail first, and its verdict is heeded")
    elif seen and not config.scoring.observe:
        mend = f'set upstream_filter = "{seen}" under [text], with the recipe in docs/senders.md'
        yield note("upstream", f"{seen} filters your mail first, but what it calls spam may reach the inbox", mend)
    elif named and not seen and any(sample.role is Role.INBOX for sample in samples.messages):
        text = f"the config trusts {named}, but it has not marked your newest mail, so senders can write its fields"
        yield note("upstream", text, "see its recipe in docs/senders.md, or remove [text] upstream_filter")
