"""/metrics and /healthz. They need no sign-in, so they say nothing of any message or user."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from nbfilterd.engine.reports.review import ReviewService

PATHS = METRICS, HEALTH = "/metrics", "/healthz"


def routes(service: ReviewService) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await service.metrics_text(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        trouble = await service.trouble()
        return web.Response(status=503 if trouble else 200, text=f"{trouble or 'ok'}\n")

    return [web.get(METRICS, metrics), web.get(HEALTH, health)]
