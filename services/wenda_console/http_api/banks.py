"""Routes for banks, items, issued exams and sittings."""

from typing import Annotated

from fastapi import Form, Query, Response
from pydantic import BaseModel, Field

from wenda_assembly import api as assembly
from wenda_bank import repository
from wenda_bank.item import Item
from wenda_bank.removal import list_archived_banks
from wenda_calibration import api as calibration
from wenda_console.auth.bank_access import list_granted_banks
from wenda_console.banks.downloads import ExportOptions, export_exam, serve_image
from wenda_console.banks.uploads import BankUpload, ImportReport, import_upload
from wenda_console.web.authorization import create_api_router
from wenda_console.web.form_fields import SearchQuery
from wenda_console.web.rendering import render_item_markup
from wenda_console.web.request_context import AuthorizedContext

router = create_api_router("/api/banks")

MAX_LIMIT = 1000

Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
ItemIds = Annotated[
    list[str], Query(alias="id", default_factory=list, max_length=MAX_LIMIT, description="Only these items")
]


class Bank(BaseModel):
    name: str
    version: int
    items: int
    archived: bool = False


class ItemHtml(BaseModel):
    """An item's texts as sanitized HTML, with formulas in MathML. Image URLs point into this API."""

    passage_text: str
    text: str
    options: list[str]
    pairs: list[tuple[str, str]]
    explanation: str


class ShownItem(Item):
    html: ItemHtml


class Items(BaseModel):
    total: int = Field(description="The number of matching items")
    items: list[ShownItem]


@router.get("")
async def list_banks(context: AuthorizedContext) -> list[Bank]:
    """List the banks that are shared with this token."""
    banks = await context.run_query(list_granted_banks, context.token.principal)
    archived_names = await context.run_query(list_archived_banks)
    return [
        Bank(name=name, version=version, items=item_count, archived=name in archived_names)
        for name, version, item_count in banks
    ]


# The parameter is not called `bank`, because a new bank has no grant to check yet.
@router.post("/{name:name}/items")
async def upload_items(
    context: AuthorizedContext,
    name: str,
    upload: Annotated[BankUpload, Form(media_type="multipart/form-data")],
) -> ImportReport:
    """Add a file's questions to a bank, or update them. A new bank is shared with this token."""
    return await import_upload(context, context.token.principal, name, upload)


@router.get("/{bank:name}/items")
async def list_items(
    context: AuthorizedContext,
    bank: str,
    item_ids: ItemIds,
    q: SearchQuery = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Limit = 100,
) -> Items:
    """List items by id, or else those that contain every word of `q`, in the bank's order."""
    match_count = None
    if not item_ids:
        matches = (await context.search_indexes.get_index(bank)).search_items(q)
        item_ids, match_count = [entry.id for entry in matches[offset : offset + limit]], len(matches)
    items = await context.run_query(repository.load_items, bank, item_ids)
    return Items(
        total=match_count or len(items),
        items=[_render_item(items[item_id], bank) for item_id in item_ids if item_id in items],
    )


@router.get("/{bank:name}/items/{item_id:name}")
async def get_item(context: AuthorizedContext, bank: str, item_id: str) -> ShownItem:
    """Get the current edition of an item, with its key and statistics."""
    return _render_item(await context.run_query(repository.get_item, bank, item_id), bank)


@router.get("/{bank:name}/pictures/{name}", response_class=Response)
async def get_picture(context: AuthorizedContext, bank: str, name: str) -> Response:
    """Get an image that an item refers to."""
    return await serve_image(context, bank, name)


@router.get("/{bank:name}/exams")
async def list_exams(
    context: AuthorizedContext, bank: str, limit: Limit = 100, archived: bool = False
) -> list[assembly.ExamSummary]:
    """List the current or the archived exams, the newest first."""
    return await context.run_query(assembly.list_exams, bank, limit, archived=archived)


@router.get("/{bank:name}/exams/{exam_id:name}")
async def get_exam(context: AuthorizedContext, bank: str, exam_id: str) -> assembly.ExamAssembled:
    """Get the data of an exam's `exam.assembled`."""
    return (await context.run_query(assembly.load_exam, bank, exam_id)).outcome


@router.get("/{bank:name}/exams/{exam_id:name}/items")
async def get_exam_items(context: AuthorizedContext, bank: str, exam_id: str) -> list[ShownItem]:
    """List an exam's items as they were issued, regardless of later changes to the bank."""
    exam = await context.run_query(assembly.load_exam, bank, exam_id)
    return [_render_item(item, bank) for item in exam.items.values()]


@router.get("/{bank:name}/exams/{exam_id:name}/export", response_class=Response)
async def export_papers(
    context: AuthorizedContext, bank: str, exam_id: str, options: Annotated[ExportOptions, Query()]
) -> Response:
    """Export an exam's papers as a file. Several files come in a zip archive."""
    return await export_exam(context, bank, exam_id, options)


@router.get("/{bank:name}/sittings/{sitting_id:name}")
async def get_calibration(
    context: AuthorizedContext, bank: str, sitting_id: str
) -> calibration.ItemsCalibrated:
    """Get the data of a sitting's latest `items.calibrated`."""
    return await context.run_query(calibration.load_sitting_result, bank, sitting_id)


def _render_item(item: Item, bank: str) -> ShownItem:
    def render_field(text: str) -> str:
        return text and str(render_item_markup(text, item, bank, url_prefix="/api"))

    html = ItemHtml(
        passage_text=render_field(item.passage_text),
        text=render_field(item.text),
        options=list(map(render_field, item.options)),
        pairs=[(render_field(prompt), render_field(match)) for prompt, match in item.pairs],
        explanation=render_field(item.explanation),
    )
    return ShownItem(**dict(item), html=html)
