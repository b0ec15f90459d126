"""The milter door: stamp mail while Postfix or Sendmail is receiving it."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nbfilterd.config.address import HostPort
from nbfilterd.config.doors import Milter
from nbfilterd.doors.listen import accepting
from nbfilterd.doors.milter.connection import Connection
from nbfilterd.engine.service import Service


@asynccontextmanager
async def serve(settings: Milter, service: Service) -> AsyncIterator[None]:
    can_hurry_acks = isinstance(settings.address, HostPort) and hasattr(socket, "TCP_QUICKACK")
    async with accepting(
        "milter", settings, service, lambda clients: Connection(settings, service, clients, can_hurry_acks)
    ):
        yield
