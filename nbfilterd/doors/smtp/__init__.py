"""The LMTP and SMTP doors: stamp mail and hand it to the one next hop, or write it into Maildirs.

There is no queue. The client hears 250 only once the next hop or the disk has the message.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing

from nbfilterd.config.doors import NextHop, Relay
from nbfilterd.doors.listen import accepting
from nbfilterd.doors.smtp.connection import Connection, LmtpConnection, SmtpConnection
from nbfilterd.doors.smtp.envelope import Destination
from nbfilterd.doors.smtp.maildir_delivery import Maildirs
from nbfilterd.doors.smtp.relay import Relayer
from nbfilterd.engine.service import Service


def serve_lmtp(settings: Relay, service: Service) -> AbstractAsyncContextManager[None]:
    return _serve(LmtpConnection, settings, service)


def serve_smtp(settings: Relay, service: Service) -> AbstractAsyncContextManager[None]:
    return _serve(SmtpConnection, settings, service)


@asynccontextmanager
async def _serve(kind: type[Connection], settings: Relay, service: Service) -> AsyncIterator[None]:
    logging.getLogger("mail.log").disabled = True  # aiosmtpd logs a client's text unquoted
    place = settings.destination
    destination: Destination = (
        Relayer(place, settings.waits) if isinstance(place, NextHop) else Maildirs(place, service)
    )
    with closing(destination):
        async with accepting(
            kind.door, settings, service, lambda clients: kind(settings, service, clients, destination)
        ):
            yield
