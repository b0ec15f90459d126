"""The one policy for whose model judges each recipient's copy."""

from nbfilterd.common.domain import SHARED, Envelope
from nbfilterd.config.users import Users


def judged_as(envelope: Envelope, users: Users) -> list[str | None]:
    """The user for each recipient, or None if they opted out. One copy for several users is the shared model's."""
    names = [None if users.is_opted_out(name) else name for name in map(users.name, envelope.recipients or (SHARED,))]
    if envelope.is_one_copy and len(set(names) - {None}) > 1:
        return [None if name is None else SHARED for name in names]
    return names
