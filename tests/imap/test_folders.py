"""The role of a folder, from its name, its flags and the config."""

import pytest

from nbfilterd.config.mailboxes import Folders
from nbfilterd.mailbox.folders import path_of, role_of

USES = {
    "inbox": ["INBOX", "Inbox"],
    "spam": ["Junk", "INBOX/junk", "Junk-E-Mail", "Junk Email", "[Gmail]/Spam", "Courrier indésirable", "迷惑メール"],
    "unsure": ["Unsure"],
    "trash": ["Deleted Items", "Gelöschte Elemente", "Корзина", "[Google Mail]/Bin", "Trash/Junk", "Trash/Projects"],
    "sent": ["Sent Messages", "Éléments envoyés", "Sent/2020"],
    "archive": ["Archive", "Archives/2020"],
    "ignored": ["Drafts", "[Gmail]/All Mail", "Virtual/Unread", "EXPUNGED/INBOX", "Junk/Not spam", "Archive/Spam"],
    "ordinary": ["Lists", "INBOX/Lists/Python", "Spam research", "Junkyard", "Bulk", "🙂", "Old/INBOX"],
}


@pytest.mark.parametrize("use", USES)
def test_usual_names(use):
    assert {name: role_of(path_of(name), Folders()) for name in USES[use]} == dict.fromkeys(USES[use], use)


def test_flags_outrank_names_and_the_config_outranks_both():
    assert role_of(("Odd",), Folders(), (r"\Junk",)) == "spam"
    assert role_of(("Archive",), Folders(), (r"\All",)) == "ignored"
    settings = Folders(spam="Filter/Bad", also_spam=("INBOX.Ads",), ordinary=("bin",), ignored=("Work",))
    names = ["Filter/Bad", "Ads", "Junk", "Bin", "Work/Deep"]
    assert [role_of(path_of(name), settings) for name in names] == ["spam", "spam", "spam", "ordinary", "ignored"]
    assert role_of(("Bin",), settings, (r"\Junk",)) == "ordinary"


@pytest.mark.parametrize("keys", [{"spam": ""}, {"unsure": "a\r\nb"}, {"trash": ("a//b",)}, {"ham": "spam"}])
def test_bad_names_are_refused(keys):
    with pytest.raises(ValueError, match="folder"):
        Folders(**keys)
