"""Lists of conversations and of ignored mail."""

from typing import Literal

from fastapi import Response

from wenda_console.auth.users import list_users
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import SearchQuery
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url
from wenda_mail import api as mail

router = create_page_router(Role.AGENT)

UNASSIGNED = "-"  # Cannot be a user name.
FILTER_REASONS = ("unsure", "draft", "follow-up", "did-not-help", "wants-a-person", "reply-failed", "spam")


@router.get("/inbox")
async def list_conversations(
    context: AuthorizedContext,
    state: Literal["waiting", "answered", "closed"] = "waiting",
    assignee: str = "",
    reason: str = "",
    q: SearchQuery = "",
    page: PageNumber = 1,
) -> Response:
    """List the conversations that pass the filters. A search ignores the filters."""
    if q := q.strip():
        summaries = await context.run_query(mail.search_conversations, q, get_page_slice(page))
    else:
        summaries = await context.run_query(
            mail.list_conversations,
            mail.ConversationState(state),
            get_page_slice(page),
            assignee="" if assignee == UNASSIGNED else assignee or None,
            reason=reason,
        )
    return context.render_page(
        "support/inbox.html",
        page=Page(page, summaries),
        query={"state": state, "assignee": assignee, "reason": reason, "q": q},
        waiting_count=await context.run_query(mail.count_waiting_conversations),
        agents=await context.run_query(list_users, Role.AGENT),
        reasons=FILTER_REASONS,
    )


@router.get("/ignored")
async def list_ignored_mail(
    context: AuthorizedContext, q: SearchQuery = "", page: PageNumber = 1
) -> Response:
    return context.render_page(
        "support/ignored.html",
        page=Page(page, await context.run_query(mail.list_ignored_mail, q, get_page_slice(page))),
        query={"q": q},
        waiting_count=await context.run_query(mail.count_waiting_conversations),
    )


@router.post("/ignored/{mail_id}/restore")
async def restore_ignored_mail(context: AuthorizedContext, mail_id: str) -> Response:
    await context.run_transaction(mail.restore_ignored_mail, mail_id)
    return context.build_redirect(build_url("conversations", mail_id), _("Restored."))
