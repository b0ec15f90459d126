"""The spamd door: answer spamc, Exim and other SpamAssassin clients."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nbfilterd.config.doors import Spamd
from nbfilterd.doors.listen import accepting
from nbfilterd.doors.spamd.connection import Connection
from nbfilterd.engine.service import Service


@asynccontextmanager
async def serve(settings: Spamd, service: Service) -> AsyncIterator[None]:
    async with accepting("spamd", settings, service, lambda clients: Connection(settings, service, clients)):
        yield
