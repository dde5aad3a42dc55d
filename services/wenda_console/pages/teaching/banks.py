"""Lists and exports banks."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Response

from wenda_bank.formats.templates import build_template
from wenda_bank.formats.writers import export_questions
from wenda_bank.images import find_image_names
from wenda_bank.removal import list_archived_banks
from wenda_bank.repository import load_bank, load_images
from wenda_console.auth import bank_access
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_download, build_download_from_files, sanitize_file_name
from wenda_console.web.request_context import AuthorizedContext
from wenda_runtime.i18n import Language

router = create_page_router(Role.TEACHER)


@router.get("/banks")
async def list_banks(context: AuthorizedContext) -> Response:
    banks = await context.run_query(bank_access.list_granted_banks, context.user.principal)
    archived_names = await context.run_query(list_archived_banks)
    return context.render_page(
        "teaching/banks.html",
        banks=[bank for bank in banks if bank[0] not in archived_names],
        archived_banks=[bank for bank in banks if bank[0] in archived_names],
    )


@router.get("/import/template")
async def download_template(
    language: Language = "en", file_format: Annotated[Literal["xlsx", "docx"], Query(alias="format")] = "xlsx"
) -> Response:
    return build_download(f"bank.{file_format}", build_template("bank", f".{file_format}", language))


@router.get("/banks/{bank:name}/export")
async def export_bank(
    context: AuthorizedContext,
    bank: str,
    file_format: Annotated[
        Literal["xlsx", "csv", "xml", "gift", "canvas.zip", "zip"], Query(alias="format")
    ] = "xlsx",
) -> Response:
    stored_bank = await context.run_query(load_bank, bank)
    items = await asyncio.to_thread(stored_bank.parse_items)
    images = await context.run_query(load_images, bank, find_image_names(items))
    name = sanitize_file_name(f"{bank}.{file_format}")
    return await build_download_from_files(name, lambda: export_questions(name, items, images).items())
