"""Every table. A change here needs a revision in migrations/; a test compares the two.

Times are seconds since the epoch. A table with a `user` column is emptied of that user by `forget --all`.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
    false,
)

metadata = MetaData()


def _routing() -> list[Column[Any]]:
    """Of a lesson; store/lessons.py says what they mean."""
    names = ("in_own", "in_shared", "is_trusted", "is_contrary")
    flags = [Column(name, Boolean, nullable=False, server_default=false()) for name in names]
    return [*flags, Column("first_rank", Double)]


settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

lessons = Table(
    "lessons",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("label", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("learned_at", Double, nullable=False),
    *_routing(),
    Column("own_coefficient", BigInteger),
    Column("shared_coefficient", BigInteger),
    Column("excerpt", LargeBinary, nullable=False),
    Index("lessons_by_time", "user", "learned_at", "label", "origin"),
    Index("lessons_by_message", "identity"),
    Index("shared_lessons_by_time", "in_shared", "learned_at", "label", "origin", "user", "first_rank"),
)


@event.listens_for(Index("shared_margin_by_time", lessons.c.in_shared, lessons.c.learned_at), "before_create")
def _only_in_the_margin(index: Index, connection: Connection, **_: object) -> None:
    """Set so late, as naming PostgreSQL's dialect here would have every command import it."""
    index.dialect_options[connection.dialect.name]["where"] = lessons.c.shared_coefficient.is_not(None)


# A model's token counts and weights are the sum of its rows here. Each transaction that teaches adds one.
changes = Table(
    "changes",
    metadata,
    Column("user", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),  # random: tells two histories apart, as after a restore
    Column("size", BigInteger, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

# Labels that a later lesson replaced, for `undo` to put back.
replaced = Table(
    "replaced",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("learned_at", Double, primary_key=True),
    Column("label", Text, nullable=False),
    Column("origin", Text, nullable=False),
    *_routing(),
)

# Lessons that were undone or expired, so that the same folders do not teach them again.
withdrawn = Table(
    "withdrawn",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("label", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)

# Hashes of the Message-IDs in users' Sent folders.
sent = Table(
    "sent",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

# Hashes of the addresses that users have written to.
correspondents = Table(
    "correspondents",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

# Reputation: each lesson under the hashes of its address, domain and list. Made from `lessons`.
lesson_senders = Table(
    "lesson_senders",
    metadata,
    Column("sender", BigInteger, primary_key=True, autoincrement=False),
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("label", Text, nullable=False),
    Column("is_heard", Boolean, nullable=False),  # it counts for the site
    Column("learned_at", Double),  # only of a correction
    Index("lesson_senders_by_identity", "identity"),
    sqlite_with_rowid=False,
)

# Whose mail is allowed or blocked: an address, or @domain.
sender_rules = Table(
    "sender_rules",
    metadata,
    Column("sender", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("action", Text, nullable=False),
    Column("added_at", Double, nullable=False),
    Index("sender_rules_by_user", "user", "sender"),
)

# The latest changes to the tables that daemons keep in memory: see lookups.py.
lookup_changes = Table(
    "lookup_changes",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),  # random, as in `changes`
    Column("table_name", Text, nullable=False),
    Column("changed_keys", LargeBinary),
)

# Verdicts and corrections, counted by day.
activity = Table(
    "activity",
    metadata,
    Column("user", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, primary_key=True),
    Column("messages", BigInteger, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("until", Double, nullable=False),
)

# Where each of a user's messages was last seen, and who put it there.
placements = Table(
    "placements",
    metadata,
    Column("identity", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("delivery", LargeBinary, primary_key=True),
    Column("role", Text, nullable=False),
    Column("placer", Text, nullable=False),
    Column("verdict", Text),
    Column("keywords", Integer, nullable=False),
    Column("former_role", Text),
    Column("bound_for", Text),
    Column("seen_at", Double, nullable=False),
    Index("placements_by_time", "user", "seen_at"),
)

# What a watcher must know again after a restart.
marks = Table(
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

# Recent verdicts, for the review page.
reviews = Table(
    "reviews",
    metadata,
    Column("identity", LargeBinary, primary_key=True),  # first, or a user's lists would be read by this key
    Column("user", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("host", Text, nullable=False),  # of the daemon that kept it
    Column("searched", Text, nullable=False),  # sender and subject, without case or accents
    Column("excerpt", LargeBinary, nullable=False),
    # Counts, searches and the order of a page need no more than these, so they never read the large rows.
    Index("reviews_by_time", "seen_at", "verdict", "reason", "score", "user", "identity", "searched"),
    Index("reviews_by_verdict", "verdict", "seen_at", "user", "identity"),
    Index("reviews_by_user", "user", "seen_at", "verdict", "reason", "score", "identity"),
)

# Sign-ins that were ended: hashes of a token's name, or of the user whose tokens all went.
revocations = Table(
    "revocations",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("times", Integer, nullable=False),
    Column("until", Double),  # when the token expires anyway
)

# What the doors did with each recent copy, for `trace`. No subject and no text.
deliveries = Table(
    "deliveries",
    metadata,
    Column("identity", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("seen_at", Double, primary_key=True),
    Column("fate", Text, nullable=False),
    Column("verdict", Text),  # none for a user who opted out
    Column("reason", Text),
    Column("score", Double),
    Column("folder", Text, nullable=False),  # where it was sent
    Column("door", Text, nullable=False),
    Column("queue_id", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("sender_name", Text, nullable=False),  # without case or accents, for searches
    Column("envelope_sender", Text, nullable=False),
    Column("is_observed", Boolean, nullable=False, server_default=false()),
    Column("other_verdict", Text),  # in observe mode: what another filter had written into it
    Index("deliveries_by_time", "seen_at"),
)

# Each time that a recent copy lay in a folder. Those without an end say where mail is now.
stays = Table(
    "stays",
    metadata,
    Column("identity", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("seen_at", Double, primary_key=True),
    Column("spot", Text, primary_key=True),  # in the folder: a UID, or a file's unique name
    Column("mailbox", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("delivery", LargeBinary, nullable=False),
    Column("mover", Text, nullable=False),
    Column("left_at", Double),
    Index("stays_by_folder", "user", "left_at", "mailbox", "folder"),
)

# Moves that were asked for, until they are made.
move_requests = Table(
    "move_requests",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("role", Text, nullable=False),
    Column("back_to", Double),  # set: out of `role`, to where it lay at this moment
    Column("mover", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("cause", Text, nullable=False),  # of the last failure
)

# The verdict that each corrected message had got. It was a mistake for as long as its lesson says otherwise.
answered = Table(
    "answered",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("verdict", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)

# Lessons that were undone on the review page, so that the undo can be reversed.
undone = Table(
    "undone",
    metadata,
    Column("user", Text, primary_key=True),
    Column("identity", LargeBinary, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("label", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("excerpt", LargeBinary, nullable=False),
)

# What users chose for themselves, where it is not the default.
preferences = Table(
    "preferences",
    metadata,
    Column("name", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The last week's corrections, as sketches of their wording. Near copies that several users have junked are a wave.
reports = Table(
    "reports",
    metadata,
    Column("identity", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("label", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("sketch", LargeBinary, nullable=False),
    Column("wave", Text),
    Index("reports_by_time", "seen_at", "wave"),
)

# Unread copies that a wave has moved to Spam, so that undoing it can put them back.
pulled = Table(
    "pulled",
    metadata,
    Column("identity", LargeBinary, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("wave", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)
