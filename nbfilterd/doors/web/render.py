"""Fill the templates. Everything is escaped, so text from mail stays text.

Every address in a page is relative and one level deep, so a proxy may serve the pages under any path.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode
from zlib import crc32

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from nbfilterd.common.domain import DAY
from nbfilterd.doors.web import words
from nbfilterd.doors.web.context import RequestContext, item_key
from nbfilterd.engine.reports.users import notice_about
from nbfilterd.engine.review.items import ReviewItem
from nbfilterd.engine.review.listing import MAX_WAITING_COUNTED
from nbfilterd.engine.review.why import Why

_TYPES = {"style.css": "text/css", "keys.js": "text/javascript", "icon.svg": "image/svg+xml"}
_ASSETS = {name: (files("nbfilterd.doors.web") / "static" / name).read_bytes() for name in _TYPES}


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _sender(message: ReviewItem | Why) -> tuple[str, str]:
    """Name and address. The address is the one that the filter goes by: one inside the name may be a decoy."""
    field, address = message.excerpt.header("from"), message.sender.address
    name = field.rpartition("<")[0].strip(' "') if "<" in field else "" if field.lower() == address else field
    return (name, address) if address else ("", field)


def waiting_words(count: int) -> str:
    return f"{count:,}{'+' * (count >= MAX_WAITING_COUNTED)}"


_templates = Environment(
    loader=PackageLoader("nbfilterd.doors.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(assets_version=f"{crc32(b''.join(_ASSETS.values())):x}")
_templates.filters.update(
    age=_age,
    waiting_words=waiting_words,
    sender=_sender,
    key=item_key,
    label_words=words.label_words,
    lesson_words=words.lesson_words,
    reach=words.reach,
    place=words.place,
    move_trouble=words.move_trouble,
    sentences=words.sentences,
    marked=words.marked,
    side=words.side,
    total=Counter.total,
    log1p=math.log1p,
    number="{:,}".format,
    percent="{:.2%}".format,
    moment=lambda moment: datetime.fromtimestamp(moment).astimezone().isoformat(" ", "seconds"),
)


def url_for(context: RequestContext, path: str, **query: object) -> str:
    """It keeps the user whom the administrator is looking at."""
    query = {"user": context.user if context.login.is_admin else "", **query}
    return f"{path}?{urlencode({key: value for key, value in query.items() if value})}"


async def page(context: RequestContext, name: str, **shown: object) -> web.Response:
    def fill() -> str:
        user_notice = ""
        if context.login.is_admin:
            user_notice = notice_about(context.engine, context.user) if context.user else ""
        elif context.engine.config.users.is_opted_out(context.user):
            user_notice = "You have opted out, so the filter neither judges your mail nor learns from it."
        return _templates.get_template(f"{name}.html").render(
            _common(context, name) | {"user_notice": user_notice} | shown
        )

    return web.Response(text=await context.run(fill), content_type="text/html")


async def rows(context: RequestContext, items: Sequence[ReviewItem], back: str) -> dict[str, str]:
    """Each message's row in the list at `back`, by its key."""

    def fill() -> dict[str, str]:
        parts: Any = _templates.get_template("parts.html").make_module(
            _common(context, back.partition("?")[0]) | {"here": back}
        )
        return {item_key(item): str(parts.row(item)) for item in items}

    return await context.run(fill)


def plain_page(template: str, status: HTTPStatus, **shown: object) -> web.Response:
    """One that needs no sign-in."""
    html = _templates.get_template(f"{template}.html").render(status=status, **shown)
    return web.Response(status=status, text=html, content_type="text/html")


def _common(context: RequestContext, name: str) -> dict[str, object]:
    url = partial(url_for, context)
    return {
        "context": context,
        "settings": context.door.settings,
        "page": name,
        "url": url,
        "here": url(name, message=context.text("message"), owner=context.text("owner")),
        "mark_url": url("mark"),
        "notice": None,
    }


def asset_routes() -> list[web.RouteDef]:
    """The same bytes for everybody, so they need no sign-in: the page that asks for one uses them."""

    async def asset(request: web.Request) -> web.Response:
        name, lasting = request.path.rpartition("/")[2], {"Cache-Control": "max-age=31536000, immutable"}
        return web.Response(body=_ASSETS[name], content_type=_TYPES[name], charset="utf-8", headers=lasting)

    return [web.get(f"/{name}", asset) for name in _ASSETS]
