"""A customer's record, and the contents and attachments of mails."""

import asyncio

from fastapi import Response
from pydantic_core import to_json

from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_download
from wenda_console.web.form_fields import IntegerId
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url
from wenda_mail import api as mail
from wenda_runtime.errors import NotFoundError

agent_router = create_page_router(Role.AGENT)
lead_router = create_page_router(Role.LEAD)

MAX_HISTORY_CONVERSATIONS = 200
MAX_NAMED_ENTRIES = 20  # The message travels in a cookie.


@agent_router.get("/customers/{address:name}")
async def show_customer(context: AuthorizedContext, address: str) -> Response:
    customer, history = await context.run_query(mail.load_customer, address, MAX_HISTORY_CONVERSATIONS)
    entries = (
        await context.run_query(mail.find_derived_entries, address)
        if context.user.has_role(Role.LEAD)
        else []
    )
    return context.render_page(
        "support/customer.html", customer=customer, history=history, derived_entries=entries
    )


@agent_router.post("/customers/{address:name}/unblock")
async def unblock_address(context: AuthorizedContext, address: str) -> Response:
    await context.run_transaction(mail.unblock_address, address)
    return context.build_redirect(build_url("customers", address), _("Saved."))


@lead_router.get("/customers/{address:name}/export")
async def export_customer(context: AuthorizedContext, address: str) -> Response:
    return build_download(f"{address}.json", to_json(await context.run_query(mail.export_customer, address)))


@lead_router.post("/customers/{address:name}/erase")
async def erase_customer(context: AuthorizedContext, address: str) -> Response:
    erasure = await context.run_transaction(mail.erase_customer, address)
    if erasure.entry_ids:
        message_id = _(
            "Erased. These entries still contain this person's words, so edit or delete them: {entries}"
        )
        entries = ", ".join(erasure.entry_ids[:MAX_NAMED_ENTRIES])
        return context.build_redirect("/faq", message_id, entries=entries)
    return context.build_redirect("/inbox", _("Deleted."))


@agent_router.get("/mails/{mail_id}/contents")
async def show_mail_contents(context: AuthorizedContext, mail_id: str) -> Response:
    contents = await _load_contents(context, mail_id)
    return context.render_page("support/mail_contents.html", mail_id=mail_id, contents=contents)


@agent_router.get("/mails/{mail_id}/original")
async def download_raw_message(context: AuthorizedContext, mail_id: str) -> Response:
    return build_download(f"{mail_id}.eml", await context.run_query(mail.load_raw_message, mail_id))


@agent_router.get("/mails/{mail_id}/attachments/{index}")
async def download_attachment(context: AuthorizedContext, mail_id: str, index: IntegerId) -> Response:
    attachments = (await _load_contents(context, mail_id)).attachments
    if index >= len(attachments):
        raise NotFoundError("console.attachment_not_found", mail_id=mail_id, index=index)
    return build_download(attachments[index].name, attachments[index].content)


@agent_router.get("/sent-files/{file_id}")
async def download_reply_file(context: AuthorizedContext, file_id: IntegerId) -> Response:
    file = await context.run_query(mail.load_reply_file, file_id)
    return build_download(file.name, file.content)


async def _load_contents(context: RequestContext, mail_id: str) -> mail.MessageContents:
    raw_message = await context.run_query(mail.load_raw_message, mail_id)
    return await asyncio.to_thread(mail.parse_contents, raw_message)
