"""The Why page: for a listed message, pasted text or an upload."""

from http import HTTPStatus

from aiohttp import web

from nbfilterd.doors.web.context import RequestContext, RequestError, as_mail
from nbfilterd.doors.web.explaining import explain
from nbfilterd.doors.web.marking import notice_in_address
from nbfilterd.doors.web.render import page, url_for
from nbfilterd.engine.review import items
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.raw import header_values


async def listed(context: RequestContext) -> web.Response:
    if not context.text("message"):
        return await _form(context)
    key = context.item_key(f"{context.text('message')}:{context.text('owner') or context.login.user}")
    if not (found := await context.run(items.find, context.engine, [key])):
        raise RequestError(HTTPStatus.NOT_FOUND, "This message is no longer kept.")
    why, item = await context.run(explain, context, found[0], None, True)
    return await page(context, "why", why=why, item=item, is_given=False, notice=await notice_in_address(context))


async def given(context: RequestContext) -> web.Response:
    form = await context.request.post()
    upload, pasted = form.get("file"), form.get("text")
    pasted = pasted.strip() if isinstance(pasted, str) else ""
    content: bytes | Excerpt = pasted.encode(errors="replace")
    if isinstance(upload, web.FileField):
        try:
            content, pasted = as_mail(upload.filename, await context.run(upload.file.read)), ""
        except RequestError as error:
            return await _form(context, pasted, str(error))
    elif not pasted:
        return await _form(context, mistake="Paste some text, or choose a file.")
    elif not header_values(pasted.encode(errors="replace"), "From", "Subject", "Content-Type"):
        content = await context.run(Excerpt.of_text, pasted)
    why, item = await context.run(explain, context, content, None, True)
    here = url_for(context, "why", message=item and item.identity.hex(), owner=item and item.user)
    return await page(context, "why", why=why, item=item, is_given=True, pasted=pasted, mistake="", here=here)


async def _form(context: RequestContext, pasted: str = "", mistake: str = "") -> web.Response:
    response = await page(context, "why", why=None, item=None, is_given=True, pasted=pasted, mistake=mistake)
    response.set_status(HTTPStatus.BAD_REQUEST if mistake else HTTPStatus.OK)
    return response
