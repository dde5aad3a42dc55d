"""Builds the files that teachers and LMSs download: exam papers, images and calibration reports."""

import asyncio
from typing import Literal

from fastapi import Response
from pydantic import BaseModel, Field

from wenda_assembly.api import find_issued_exam, load_exam
from wenda_bank.formats.exams.exporter import ExamExporter, ExportContent
from wenda_bank.formats.lms_export import CANVAS_SUFFIX
from wenda_bank.images import find_image_names
from wenda_bank.repository import load_images
from wenda_calibration.api import load_sitting_result
from wenda_console.web.files import build_download_from_files, build_image_response, sanitize_file_name
from wenda_console.web.request_context import RequestContext
from wenda_runtime.db.database import Database
from wenda_runtime.errors import NotFoundError
from wenda_runtime.i18n import Language
from wenda_runtime.settings import RuntimeSettings


class ExportOptions(BaseModel):
    what: ExportContent = Field(
        "paper", description="The paper, the teacher's copy, a score sheet or the specification table"
    )
    format: Literal["docx", "xml", "gift", "zip", "xlsx", "csv"] = Field("docx", description="zip is QTI 2.1")
    dialect: Literal["canvas"] | None = Field(None, description="With zip: QTI 1.2 for Canvas instead")
    form: str | None = Field(None, description="Only this form: 1 or A")
    candidate: str | None = Field(None, description="Only this candidate's paper")
    against: str | None = Field(
        None, description="The specification table's columns: type, level or an attribute"
    )


async def export_exam(context: RequestContext, bank: str, exam_id: str, options: ExportOptions) -> Response:
    """Return an issued exam as one file, or as a zip archive if it has several papers."""
    exam = await context.run_query(load_exam, bank, exam_id)
    images = await context.run_query(load_images, bank, find_image_names(exam.items.values()))
    suffix = CANVAS_SUFFIX if options.dialect and options.format == "zip" else f".{options.format}"
    name = sanitize_file_name(f"{exam_id}-{options.what}{suffix}")
    exporter = ExamExporter(exam, images, name, options.what, form=options.form, candidate=options.candidate)
    return await build_download_from_files(name, lambda: exporter.iter_files(options.against))


async def serve_image(context: RequestContext, bank: str, name: str) -> Response:
    """Return an image that an item of `bank` refers to."""
    stored_name = f"pictures/{name}"
    images = await context.run_query(load_images, bank, [stored_name])
    if stored_name not in images:
        raise NotFoundError("console.image_not_found", bank=bank, name=name)
    return build_image_response(name, images[stored_name])


async def render_report(context: RequestContext, bank: str, sitting_id: str, suffix: str) -> bytes:
    """Render a sitting's report in the worker process, so that the console loads no numerical code."""
    settings = RuntimeSettings(data_dir=context.settings.data_dir, database_url=context.settings.database_url)
    return await context.worker.run(
        _render_report_in_worker, settings, bank, sitting_id, suffix, context.language
    )


def _render_report_in_worker(
    settings: RuntimeSettings, bank: str, sitting_id: str, suffix: str, language: Language
) -> bytes:
    from wenda_calibration.api import render_sitting_report

    async def connect_and_render() -> bytes:
        database = Database(settings)
        try:
            async with database.read() as session:
                result = await load_sitting_result(session, bank, sitting_id)
                exam = await find_issued_exam(session, bank, result.exam_id)
            return await render_sitting_report(database, bank, sitting_id, suffix, language, exam)
        finally:
            await database.close()

    return asyncio.run(connect_and_render())
