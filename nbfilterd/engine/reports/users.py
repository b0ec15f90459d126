"""Who the site's users are."""

from difflib import get_close_matches

from nbfilterd.common.domain import SHARED
from nbfilterd.engine.core import Engine
from nbfilterd.store import people


def notice_about(engine: Engine, user: str) -> str:
    """Why there is nothing to say of this name, if it is mistyped or has opted out. It may name other users."""
    config = engine.config
    if config.users.is_opted_out(user):
        return f"{user} has opted out ([users] opted_out), so their mail is neither judged nor recorded"
    configured = {config.users.name(account.name) for account in config.imap}
    with engine.store.reading() as connection:
        if user == SHARED or user in configured or people.is_known(connection, user):
            return ""
        known = configured | people.names(connection)
    local = user.partition("@")[0]
    likely = sorted(name for name in known if name.partition("@")[0] == local) or get_close_matches(user, known, 1)
    return f"unknown user {user}: the filter has seen no mail and no lesson of theirs" + (
        f"; did you mean {likely[0]}?" if likely else ""
    )
