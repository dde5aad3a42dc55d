"""Tells a teacher what an LMS format loses of a bank or an exam, before it is downloaded."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import Query, Response

from wenda_assembly.api import load_exam
from wenda_bank.formats.exams.protocols import list_forms
from wenda_bank.formats.export_losses import find_export_losses
from wenda_bank.item import Item
from wenda_bank.repository import load_bank
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)

type _FileFormat = Annotated[Literal["xml", "gift", "canvas.zip", "zip"], Query(alias="format")]


@router.get("/banks/{bank:name}/export/review")
async def review_bank_export(context: AuthorizedContext, bank: str, file_format: _FileFormat) -> Response:
    stored_bank = await context.run_query(load_bank, bank)
    items = await asyncio.to_thread(stored_bank.parse_items)
    return await _render_review(context, bank, (), file_format, items)


@router.get("/banks/{bank:name}/exams/{exam_id:name}/export/review")
async def review_exam_export(
    context: AuthorizedContext, bank: str, exam_id: str, file_format: _FileFormat
) -> Response:
    exam = await context.run_query(load_exam, bank, exam_id)
    items = (item for form in list_forms(exam) for item in form.items)
    return await _render_review(context, bank, ("exams", exam_id), file_format, items)


async def _render_review(
    context: AuthorizedContext,
    bank: str,
    path_segments: tuple[str, ...],
    file_format: str,
    items: Iterable[Item],
) -> Response:
    """Render the losses of the export below `path_segments`, or start its download if it has none."""
    is_exam = bool(path_segments)
    is_canvas_exam = is_exam and file_format == "canvas.zip"  # An exam has the options of the HTTP API.
    query = {"format": "zip", "dialect": "canvas"} if is_canvas_exam else {"format": file_format}
    download_url = build_url("banks", bank, *path_segments, "export", **query)
    items = await asyncio.to_thread(list, items)
    losses = await asyncio.to_thread(find_export_losses, f"export.{file_format}", items)
    if not losses:
        return context.build_redirect(download_url)
    return context.render_page(
        "teaching/export_review.html",
        bank=bank,
        is_exam=is_exam,
        file_format=file_format,
        losses=[(context.render_text(loss.description), loss.item_ids) for loss in losses],
        items={item.id: item for item in items},
        download_url=download_url,
        back_url=build_url("banks", bank, *path_segments),
    )
