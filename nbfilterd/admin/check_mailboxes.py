"""Check that there is mail to learn from, and that spam has been reaching its folder."""

import time
from collections.abc import Iterator
from itertools import takewhile

from nbfilterd.admin.check_doors import check_maildirs
from nbfilterd.admin.findings import Finding, Level, fault, note, ok
from nbfilterd.admin.run_as import RunAs
from nbfilterd.admin.samples import Sample, Samples
from nbfilterd.admin.survey import Survey
from nbfilterd.common.domain import DAY, Reason, Role, Verdict
from nbfilterd.config import Config
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.mail.stamp import read_stamp

RECENT_DAYS = 30
_TOO_MANY_FOR_RESCUES = 3
_NOTHING_TO_LEARN = "no mailbox can be learned from"
_USE_MASTER = "set up [imap_master] in place of [maildir] (docs/learning.md)"


def check_learning(config: Config, run_as: RunAs, survey: Survey, samples: Samples) -> Iterator[Finding]:
    has_door = bool(config.lmtp or config.milter or config.smtp)
    if config.maildir is None:
        if has_door and not (config.spamd or config.imap or config.imap_master):
            # Without a Dovecot here it may be a gateway, which has no mailboxes.
            level = fault if survey.servers.dovecot else note
            yield level("maildir", f"{_NOTHING_TO_LEARN}, so users' moves teach nothing", _way_to_learn(survey))
        return
    watch = config.maildir.watch
    path = MaildirPath("watch", watch)
    (access,) = check_maildirs("maildir", path, run_as, to_write=False)
    users = {config.users.name(address) for address, _ in path.existing()}
    if access.level is Level.FAULT:
        yield access
    elif has_door and "{local}" in watch and "{domain}" not in watch and not config.users.default_domain:
        text = 'moves teach the user "ada", but mail is judged for "ada@DOMAIN"'
        yield fault("maildir", text, "set [users] default_domain to your mail domain")
    elif not users:
        yield fault("maildir", f"{_NOTHING_TO_LEARN}: no Maildir matches {watch}", _way_to_learn(survey, watch))
    elif all(map(config.users.is_opted_out, users)):
        yield fault("maildir", f"{_NOTHING_TO_LEARN}: every user is opted out", "correct [users] opted_out")
    elif samples.unreadable:
        cause, count = samples.unreadable.most_common(1)[0]
        text = f"{count} of the newest {samples.unreadable.total() + len(samples.messages)} files are skipped: {cause}"
        if count > len(samples.messages):
            yield fault("maildir", f"{_NOTHING_TO_LEARN}, as {text}", _USE_MASTER)
        else:
            yield from (access, note("maildir", text))
    else:
        yield access


def _way_to_learn(survey: Survey, watch: str | None = None) -> str:
    if survey.needs_imap:
        return f"{_USE_MASTER}, as only Dovecot can read these mailboxes ({survey.format})"
    if survey.maildirs and survey.maildirs != watch:
        return f'set watch = "{survey.maildirs}" under [maildir]'
    if watch:
        return "correct [maildir] watch, or wait until a user has mail. For mdbox or sdbox, see docs/learning.md"
    return "set [maildir] watch, or see docs/learning.md for other ways"


def check_filing(samples: Samples) -> Finding | None:
    """By where the newest spam lies. One in an inbox may be a user's rescue, so it takes more to make a fault."""
    since = time.time() - RECENT_DAYS * DAY
    spam = [sample for sample in samples.messages if sample.received > since and _is_stamped_spam(sample)]
    spam.sort(key=lambda sample: -sample.received)
    unfiled = list(takewhile(lambda sample: sample.role is Role.INBOX, spam))
    unread = sum(not sample.is_read for sample in unfiled)
    is_none_filed = len(unfiled) == len(spam)
    if unread >= _TOO_MANY_FOR_RESCUES or (is_none_filed and (unread or len(unfiled) >= _TOO_MANY_FOR_RESCUES)):
        text = f"the Sieve rule files nothing: the last {len(unfiled)} judged spam went to an inbox"
        mend = "install the rule as `nbfilterd init --dry-run` shows, or read Dovecot's log; then run `doctor --send`"
        return fault("filing", text, mend)
    return None if is_none_filed else ok("filing", "recent spam lies in spam folders")


def _is_stamped_spam(sample: Sample) -> bool:
    stamp = read_stamp(sample.header)
    return stamp is not None and stamp.verdict is Verdict.SPAM and stamp.reason is not Reason.OBSERVE
