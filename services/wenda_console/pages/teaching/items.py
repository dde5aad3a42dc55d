"""Searches, shows and edits the items of a bank."""

from typing import Annotated

from fastapi import Form, Query, Response

from wenda_assembly import api as assembly
from wenda_bank.drafts import count_drafts
from wenda_bank.formats.field_parsers import format_concepts
from wenda_bank.removal import is_item_archived
from wenda_bank.repository import get_item, load_items
from wenda_calibration import api as calibration
from wenda_console.banks.downloads import serve_image
from wenda_console.banks.item_editor import ItemForm, compute_item_fingerprint, edit_item
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import SearchQuery
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}")
async def list_items(
    context: AuthorizedContext,
    bank: str,
    q: SearchQuery = "",
    item_type: Annotated[str, Query(alias="type")] = "",
    level: str = "",
    concept: str = "",
    attention: bool = False,
    page: PageNumber = 1,
) -> Response:
    index = await context.search_indexes.get_index(bank)
    matches = index.search_items(q, item_type, level, concept, attention)
    item_ids = [entry.id for entry in matches[get_page_slice(page)]]
    items = await context.run_query(load_items, bank, item_ids)
    return context.render_page(
        "teaching/items.html",
        bank=bank,
        index=index,
        match_count=len(matches),
        page=Page(page, [items[item_id] for item_id in item_ids if item_id in items]),
        draft_count=await context.run_query(count_drafts, bank),
        query={"q": q, "type": item_type, "level": level, "concept": concept, "attention": attention},
    )


@router.get("/banks/{bank:name}/items/{item_id:name}")
async def show_item(context: AuthorizedContext, bank: str, item_id: str) -> Response:
    item = await context.run_query(get_item, bank, item_id)
    is_edited = item.edition > 1
    return context.render_page(
        "teaching/item.html",
        is_archived=await context.run_query(is_item_archived, bank, item_id),
        bank=bank,
        item=item,
        rescorable_sittings=await context.run_query(calibration.list_rescorable_sittings, bank, item_id)
        if is_edited
        else [],
        history=await context.run_query(calibration.load_item_history, bank, item_id),
        predictions=await context.run_query(calibration.load_item_predictions, bank, item_id),
    )


@router.get("/banks/{bank:name}/items/{item_id:name}/edit")
async def show_item_editor(context: AuthorizedContext, bank: str, item_id: str) -> Response:
    item = await context.run_query(get_item, bank, item_id, as_authored=True)
    return context.render_page(
        "teaching/item_editor.html",
        bank=bank,
        item=item,
        fingerprint=compute_item_fingerprint(item),
        concepts=format_concepts(item.concepts),
    )


@router.post("/banks/{bank:name}/items/{item_id:name}/edit")
async def save_item(
    context: AuthorizedContext, bank: str, item_id: str, form: Annotated[ItemForm, Form()]
) -> Response:
    async with context.database.write() as uow:
        await edit_item(uow, bank, item_id, form)
        exam_ids = await assembly.correct_exam_keys(
            uow, bank, await get_item(uow, bank, item_id, as_authored=True)
        )
    message_id = (
        _("Saved. The teacher's copy of each exam with this item has the new key.")
        if exam_ids
        else _("Saved.")
    )
    return context.build_redirect(build_url("banks", bank, "items", item_id), message_id)


@router.post("/banks/{bank:name}/items/{item_id:name}/clear")
async def clear_item(context: AuthorizedContext, bank: str, item_id: str) -> Response:
    """Confirm the key of a held item, so that exams may use it again."""
    await context.run_transaction(calibration.clear_item, bank, item_id)
    return context.build_redirect(build_url("banks", bank, "items", item_id), _("Saved."))


@router.get("/banks/{bank:name}/pictures/{name}")
async def get_image(context: AuthorizedContext, bank: str, name: str) -> Response:
    return await serve_image(context, bank, name)
