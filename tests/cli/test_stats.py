"""`stats` says how each user is doing, and what it does not know."""

from nbfilterd.store import activity
from tests.support import mail


def had_mail(site, counts):
    with site.engine().store.writing() as connection:
        activity.add(connection, counts)


def stamped(raw, verdict):
    return f"X-Nbfilterd: {verdict}; score=0.1000; robinson=0.1000; reason=score\n".encode() + raw


def test_spam_that_nobody_reported_is_not_known_to_be_none(site):
    had_mail(site.train(), {("ada", "ham"): 113, ("ada", "spam"): 5, ("bob", "spam"): 9, ("bob", "ham"): 9})
    site.run("learn", "--ham", "--user", "bob", input=stamped(mail.ham(), "spam"))
    text = site.run("stats").stdout
    assert "spam left in the inbox: not known" in text
    assert "ham sent to Spam: 0.81% or more (1 reported)" in text
    assert "ada: 113 ham, 0 unsure, 5 spam; 0 corrected, 0 learned; has corrected nothing" in text
    assert site.stats()["spam_in_inbox_rate"] is site.stats("ada")["spam_in_inbox_rate"] is None
    assert [(each["name"], each["corrections"]) for each in site.stats()["users"]] == [("ada", 0), ("bob", 1)]


def test_a_mistake_counts_for_as_long_as_its_lesson_stands(any_site):
    raw = stamped(mail.spam(), "ham")
    for label, expected in (
        ("ham", {}),
        ("spam", {"spam_judged_ham": 1}),
        ("ham", {}),
        ("spam", {"spam_judged_ham": 1}),
    ):
        any_site.run("learn", f"--{label}", "--user", "ada", input=raw)
        assert any_site.stats("ada")["corrections"] == expected
    any_site.run("undo", "--user", "ada", "--since", "1h")
    assert any_site.stats()["corrections"] == {}


def test_a_mistyped_or_opted_out_user_is_named_as_such(site):
    site.configure("[users]\nopted_out = ['hermit']")
    had_mail(site.train(), {("dana@example.org", "ham"): 1})
    for typed in ("dana", "dnaa@example.org"):
        assert "did you mean dana@example.org?" in site.run("stats", "--user", typed).stdout
    assert "unknown user zed" in site.stats("zed")["warnings"][0]
    assert "hermit has opted out" in site.run("stats", "--user", "hermit").stdout
    assert site.stats("dana@example.org")["warnings"] == []


def test_an_untrained_shared_model_does_not_hide_that_users_own_models_sort(site):
    site.configure("[users]\nshare = false")
    assert "sorts nothing" in site.train("ada", 3).stats()["warnings"][0]
    assert (
        "sorts only the mail of users with enough lessons of their own (1)" in site.train("bob").stats()["warnings"][0]
    )


def test_a_long_list_of_users_is_cut_unless_all_are_asked_for(site):
    had_mail(site, {(f"user{number}", "ham"): 1 for number in range(30)})
    assert (site.run("stats").stdout.count("  user"), site.run("stats", "--all-users").stdout.count("  user")) == (
        20,
        30,
    )
