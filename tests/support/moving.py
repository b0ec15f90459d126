"""Ask for a move and carry it out at once, as a daemon would."""

from nbfilterd.daemon.mailboxes import Mailboxes
from nbfilterd.engine.deliveries import Mover, moves
from nbfilterd.mail.identity import identity
from nbfilterd.store import move_requests


def refile(engine, user, raw, role, mover=Mover.PAGE, back_to=None, mailboxes=None):
    """The cause of its failure, or None."""
    with engine.store.writing() as connection:
        moves.ask(connection, user, [identity(raw)], role, mover, back_to)
    moves.carry_out(engine, user, mailboxes or Mailboxes(engine).of(user))
    with engine.store.reading() as connection:
        return next((each.cause for each in move_requests.find(connection, user, [identity(raw)]).values()), None)
