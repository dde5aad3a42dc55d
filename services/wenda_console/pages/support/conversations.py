"""The page of one conversation, and an agent's actions on it."""

from collections.abc import Awaitable, Container, Sequence
from typing import Annotated, Any, Literal

from fastapi import Form, Response, UploadFile
from pydantic import BaseModel

from wenda_console.auth.users import list_users
from wenda_console.pages.faq.entries import EntryForm, load_entries_by_id
from wenda_console.pages.support.viewers import record_heartbeat
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import sanitize_file_name
from wenda_console.web.form_fields import CheckboxField, TextField, TrimmedText
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url
from wenda_mail import api as mail
from wenda_runtime.errors import InvalidInputError, NotFoundError

router = create_page_router(Role.AGENT)

MAX_HISTORY_CONVERSATIONS = 8

RevisionField = Annotated[int, Form()]


class ReplyForm(BaseModel):
    revision: int
    suggestion: str = ""  # The id of a suggested entry, to send unchanged.
    entry: str = ""
    text: TrimmedText = ""
    files: list[UploadFile] = []
    next_page: Literal["inbox", "entry"] = "inbox"

    async def read_attachments(self) -> list[tuple[str, bytes]]:
        return [
            (sanitize_file_name(file.filename), await file.read()) for file in self.files if file.filename
        ]

    def require_empty_text(self) -> None:
        """Reject a prepared reply while the text box is in use.

        An agent who has edited a suggestion may press the button of the original by mistake.
        """
        if self.text:
            raise InvalidInputError("console.reply_text_not_empty")


@router.get("/conversations/{conversation_id}")
async def show_conversation(context: AuthorizedContext, conversation_id: str) -> Response:
    variables = await _load_timeline_variables(context, conversation_id)
    detail: mail.ConversationDetail = variables["detail"]
    history: Sequence[object] = ()
    if detail.customer:
        address = detail.customer.address
        _customer, history = await context.run_query(mail.load_customer, address, MAX_HISTORY_CONVERSATIONS)
    return context.render_page(
        "support/conversation.html",
        **variables,
        suggestions=_list_suggestions(detail, variables["entries"]),
        history=history,
        agents=await context.run_query(list_users, Role.AGENT),
        max_attachments_mib=mail.MAX_ATTACHMENTS_MIB,
    )


@router.post("/conversations/{conversation_id}/presence")
async def update_presence(
    context: AuthorizedContext,
    conversation_id: str,
    revision: RevisionField,
    is_writing: CheckboxField = False,
) -> Response:
    conversation = (await context.run_query(mail.load_conversation, conversation_id)).conversation
    viewers = await context.run_transaction(record_heartbeat, context.user.name, conversation.id, is_writing)
    return context.render_page(
        "support/viewers.html", other_viewers=viewers, has_changed=conversation.revision != revision
    )


@router.post("/conversations/{conversation_id}/answer")
async def answer_conversation(
    context: AuthorizedContext, conversation_id: str, form: Annotated[ReplyForm, Form()]
) -> Response:
    if form.suggestion:
        form.require_empty_text()
    entry_id = form.suggestion or form.entry
    update = context.run_transaction(
        mail.send_agent_reply,
        context.settings,
        conversation_id,
        entries=[entry_id] if entry_id else [],
        text=form.text,
        files=await form.read_attachments(),
        author=context.user.name,
        expected_revision=form.revision,
    )
    next_url = build_url("conversations", conversation_id, "entry") if form.next_page == "entry" else "/inbox"
    return await _apply_update(context, conversation_id, update, next_url, _("The reply is on its way."))


@router.post("/conversations/{conversation_id}/approve")
async def approve_draft(
    context: AuthorizedContext, conversation_id: str, form: Annotated[ReplyForm, Form()]
) -> Response:
    form.require_empty_text()
    update = context.run_transaction(
        mail.approve_draft,
        conversation_id,
        files=await form.read_attachments(),
        author=context.user.name,
        expected_revision=form.revision,
    )
    return await _apply_update(context, conversation_id, update, "/inbox", _("The reply is on its way."))


@router.post("/conversations/{conversation_id}/close")
async def close_conversation(
    context: AuthorizedContext, conversation_id: str, revision: RevisionField
) -> Response:
    update = context.run_transaction(mail.close_conversation, conversation_id, revision)
    return await _apply_update(context, conversation_id, update, "/inbox", _("Closed."))


@router.post("/conversations/{conversation_id}/reopen")
async def reopen_conversation(context: AuthorizedContext, conversation_id: str) -> Response:
    await context.run_transaction(mail.reopen_conversation, conversation_id)
    return context.build_redirect(build_url("conversations", conversation_id))


@router.post("/conversations/{conversation_id}/assign")
async def assign_conversation(
    context: AuthorizedContext, conversation_id: str, assignee: TextField = ""
) -> Response:
    if assignee and assignee not in [user.name for user in await context.run_query(list_users, Role.AGENT)]:
        raise NotFoundError("console.agent_not_found", name=assignee)
    await context.run_transaction(mail.assign_conversation, conversation_id, assignee or None)
    return context.render_page("flash_message.html", message=_("Saved."))


@router.post("/conversations/{conversation_id}/notes")
async def add_note(context: AuthorizedContext, conversation_id: str, note: TextField = "") -> Response:
    await context.run_transaction(mail.add_note, conversation_id, context.user.name, note)
    variables = await _load_timeline_variables(context, conversation_id)
    return context.render_page("support/timeline.html", **variables)


@router.get("/conversations/{conversation_id}/entry")
async def show_entry_form(context: AuthorizedContext, conversation_id: str) -> Response:
    """Show a form for a new FAQ entry, filled in with the latest question and the latest agent's reply."""
    detail = await context.run_query(mail.load_conversation, conversation_id)
    answer = next(
        (reply.text for reply in reversed(detail.replies) if reply.kind == mail.ReplyKind.AGENT), ""
    )
    phrasing = " ".join(detail.latest_customer_mail.question.split())
    return context.render_page(
        "faq/entry.html",
        entry=mail.FaqEntry("", answer, (phrasing,)),
        form_url=build_url("conversations", conversation_id, "entry"),
        is_from_conversation=True,
    )


@router.post("/conversations/{conversation_id}/entry")
async def create_entry(
    context: AuthorizedContext, conversation_id: str, form: Annotated[EntryForm, Form()]
) -> Response:
    entry = form.to_entry(context.time_zone)
    await context.run_transaction(mail.create_entry_from_conversation, conversation_id, entry)
    return context.build_redirect(build_url("conversations", conversation_id), _("Saved."))


async def _apply_update(
    context: RequestContext, conversation_id: str, update: Awaitable[object], next_url: str, message_id: str
) -> Response:
    """Await `update` and redirect. On a revision conflict, refresh the timeline and keep the form."""
    try:
        await update
    except mail.RevisionConflictError:
        variables = await _load_timeline_variables(context, conversation_id)
        return context.render_page("support/revision_conflict.html", 409, **variables)
    return context.build_redirect(next_url, message_id)


def _list_suggestions(detail: mail.ConversationDetail, entry_ids: Container[str]) -> list[dict[str, Any]]:
    """Return the best matches for a waiting conversation, without those whose entries have been deleted."""
    if detail.conversation.state != mail.ConversationState.WAITING:
        return []
    matches = (detail.latest_customer_mail.match_result or {}).get("matches", ())
    return [match for match in matches if match["faq_id"] in entry_ids]


async def _load_timeline_variables(context: RequestContext, conversation_id: str) -> dict[str, Any]:
    detail = await context.run_query(mail.load_conversation, conversation_id)
    return {
        "detail": detail,
        "entries": await context.run_query(load_entries_by_id),
        "file_names": await context.run_query(mail.load_reply_file_names, detail),
    }
