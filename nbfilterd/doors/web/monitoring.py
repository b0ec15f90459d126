"""/metrics and /healthz. They need no sign-in, so they say nothing of any message or user."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nbfilterd.common.metrics import REGISTRY
from nbfilterd.engine.service import Service

PATHS = METRICS, HEALTH = "/metrics", "/healthz"


def routes(service: Service) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        if await service.is_healthy():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="scoring fails; the log says why\n")

    return [web.get(METRICS, metrics), web.get(HEALTH, health)]
