"""Matches a trial question, groups unanswered questions, and lists the learned cases."""

from typing import Annotated

from fastapi import Form, Response

from wenda_console.pages.faq.entries import load_entries_by_id
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import MultiValueField, TextField, TrimmedText
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext
from wenda_mail import api as mail
from wenda_runtime.errors import InvalidInputError

router = create_page_router(Role.LEAD)


@router.get("/faq/try")
async def show_match_form(context: AuthorizedContext) -> Response:
    return context.render_page("faq/match_form.html")


@router.post("/faq/try")
async def match_question(
    context: AuthorizedContext, question: Annotated[TrimmedText, Form(max_length=10_000)] = ""
) -> Response:
    match_result = await context.call_service("mail", mail.request_match, question) if question else None
    entries = await context.run_query(load_entries_by_id)
    return context.render_page("faq/match_result.html", match_result=match_result, entries=entries)


@router.get("/faq/suggested")
async def show_suggestions(context: AuthorizedContext) -> Response:
    return context.render_page("faq/suggestions.html")


@router.post("/faq/suggested")
async def group_unanswered_questions(context: AuthorizedContext) -> Response:
    groups = await context.call_service("mail", mail.request_entry_suggestions)
    entries = await context.run_query(load_entries_by_id)
    return context.render_page("faq/suggestion_groups.html", groups=groups, entries=entries)


@router.post("/faq/suggested/file")
async def label_questions(
    context: AuthorizedContext, mail_ids: MultiValueField, entry: TextField = ""
) -> Response:
    if not (entry and mail_ids):
        raise InvalidInputError("console.label_incomplete")
    await context.run_transaction(mail.label_questions, mail_ids, entry)
    return context.build_redirect("/faq/suggested", _("Saved."))


@router.get("/faq/learnt")
async def list_learned_cases(context: AuthorizedContext, page: PageNumber = 1) -> Response:
    records = await context.run_query(mail.list_learned_feedback, get_page_slice(page).stop)
    entries = await context.run_query(load_entries_by_id)
    return context.render_page(
        "faq/learned_cases.html", page=Page.from_leading_rows(page, records), entries=entries
    )


@router.post("/faq/learnt/undo")
async def undo_learning(context: AuthorizedContext, mail_id: TextField) -> Response:
    await context.run_transaction(mail.undo_learning, [mail_id])
    return context.build_redirect("/faq/learnt", _("Undone."))
