"""Lists a bank's drafts, and corrects, splits, merges and deletes them."""

from typing import Annotated

from fastapi import Form, Response

from wenda_bank import drafts
from wenda_bank.formats.field_parsers import format_concepts
from wenda_console.banks.item_editor import QuestionForm
from wenda_console.banks.removal import convert_unused_item_to_draft
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import MultiValueField, TextField
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}/drafts")
async def list_drafts(context: AuthorizedContext, bank: str, page: PageNumber = 1) -> Response:
    rows = await context.run_query(drafts.list_drafts, bank, get_page_slice(page))
    return context.render_page("teaching/drafts.html", bank=bank, page=Page(page, rows))


@router.post("/banks/{bank:name}/drafts")
async def merge_drafts(context: AuthorizedContext, bank: str, selected: MultiValueField) -> Response:
    draft_id = await context.run_transaction(drafts.merge_drafts, bank, selected)
    return context.build_redirect(build_url("banks", bank, "drafts", draft_id))


@router.get("/banks/{bank:name}/drafts/{draft_id:name}")
async def show_draft(context: AuthorizedContext, bank: str, draft_id: str) -> Response:
    draft = await context.run_query(drafts.get_draft, bank, draft_id)
    concepts = format_concepts(draft.item.concepts)
    return context.render_page("teaching/draft.html", bank=bank, draft=draft, concepts=concepts)


@router.post("/banks/{bank:name}/drafts/{draft_id:name}")
async def correct_draft(
    context: AuthorizedContext, bank: str, draft_id: str, form: Annotated[QuestionForm, Form()]
) -> Response:
    correction = drafts.DraftCorrection.model_validate(form.model_dump())
    await context.run_transaction(drafts.correct_draft, bank, draft_id, correction)
    return await _redirect_to_drafts(context, bank, _("The question is now in the bank."))


@router.post("/banks/{bank:name}/drafts/{draft_id:name}/split")
async def split_draft(context: AuthorizedContext, bank: str, draft_id: str, before: TextField) -> Response:
    await context.run_transaction(drafts.split_draft, bank, draft_id, before)
    return context.build_redirect(build_url("banks", bank, "drafts"), _("Split into two drafts."))


@router.post("/banks/{bank:name}/drafts/{draft_id:name}/delete")
async def delete_draft(context: AuthorizedContext, bank: str, draft_id: str) -> Response:
    await context.run_transaction(drafts.delete_drafts, bank, [draft_id])
    return await _redirect_to_drafts(context, bank, _("Deleted."))


@router.post("/banks/{bank:name}/items/{item_id:name}/draft")
async def convert_item_to_draft(context: AuthorizedContext, bank: str, item_id: str) -> Response:
    await context.run_transaction(convert_unused_item_to_draft, bank, item_id)
    return context.build_redirect(build_url("banks", bank, "drafts", item_id))


async def _redirect_to_drafts(context: RequestContext, bank: str, message_id: str) -> Response:
    """Redirect to the list of drafts or, if none is left, to the bank."""
    has_drafts = await context.run_query(drafts.count_drafts, bank)
    return context.build_redirect(
        build_url("banks", bank, "drafts") if has_drafts else build_url("banks", bank), message_id
    )
