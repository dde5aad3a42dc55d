"""Shows the calibration of each sitting."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from wenda_assembly import api as assembly
from wenda_bank.repository import load_items
from wenda_calibration import api as calibration
from wenda_console.banks.downloads import render_report
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_download
from wenda_console.web.form_fields import TextField
from wenda_console.web.i18n import _
from wenda_console.web.middleware import CSP_HEADER, FILE_CSP
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}/sittings")
async def list_sittings(
    context: AuthorizedContext, bank: str, exam_id: str = "", sitting_id: str = "", page: PageNumber = 1
) -> Response:
    sittings = await context.run_query(calibration.list_sittings, bank, get_page_slice(page).stop)
    return context.render_page(
        "teaching/sittings.html",
        bank=bank,
        exam_id=exam_id,
        sitting_id="" if sitting_id == exam_id else sitting_id,
        page=Page.from_leading_rows(page, sittings),
        exams=await context.run_query(assembly.list_exams, bank),
    )


@router.get("/banks/{bank:name}/sittings/{sitting_id:name}")
async def show_sitting(context: AuthorizedContext, bank: str, sitting_id: str) -> Response:
    result = await context.run_query(calibration.load_sitting_result, bank, sitting_id)
    exam = await context.run_query(assembly.find_issued_exam, bank, result.exam_id)
    labels = await asyncio.to_thread(calibration.QuestionLabels, exam)
    compared_ids = [item.id for item in result.items] if result.hold else []
    return context.render_page(
        "teaching/sitting.html",
        bank=bank,
        result=result,
        labels=labels,
        findings=labels.sort_findings(result.items),
        notes=labels.list_notes(result),
        bank_items=await context.run_query(load_items, bank, compared_ids),
    )


@router.get("/banks/{bank:name}/sittings/{sitting_id:name}/report")
async def get_report(
    context: AuthorizedContext,
    bank: str,
    sitting_id: str,
    file_format: Annotated[Literal["html", "xlsx"], Query(alias="format")] = "html",
) -> Response:
    content = await render_report(context, bank, sitting_id, f".{file_format}")
    if file_format == "html":
        return HTMLResponse(content, headers={CSP_HEADER: FILE_CSP})
    return build_download(f"{sitting_id}.{file_format}", content)


@router.post("/banks/{bank:name}/sittings/{sitting_id:name}/close")
async def close_sitting(context: AuthorizedContext, bank: str, sitting_id: str) -> Response:
    await context.run_transaction(calibration.close_sitting, bank, sitting_id)
    return context.build_redirect(build_url("banks", bank, "sittings"), _("Stored. Calibration will follow."))


@router.post("/banks/{bank:name}/sittings/{sitting_id:name}/accept")
async def accept_sitting(context: AuthorizedContext, bank: str, sitting_id: str) -> Response:
    """Let a held sitting update the bank."""
    request_id = await context.run_transaction(calibration.accept_sitting, bank, sitting_id)
    return await _redirect_when_calibrated(
        context, bank, sitting_id, request_id, _("The bank is up to date.")
    )


@router.post("/banks/{bank:name}/sittings/{sitting_id:name}/rescore")
async def rescore_sitting(
    context: AuthorizedContext, bank: str, sitting_id: str, item_id: TextField
) -> Response:
    """Rescore one item by its corrected key. While other sittings need that too, return to the offer."""
    request_id = await context.run_transaction(calibration.rescore_sitting, bank, sitting_id, item_id)
    if await context.run_query(calibration.list_rescorable_sittings, bank, item_id):
        return context.build_redirect(build_url("banks", bank, "items", item_id), _("Rescored."))
    return await _redirect_when_calibrated(context, bank, sitting_id, request_id, _("Rescored."))


@router.post("/banks/{bank:name}/sittings/{sitting_id:name}/withdraw")
async def withdraw_sitting(context: AuthorizedContext, bank: str, sitting_id: str) -> Response:
    await context.run_transaction(calibration.withdraw_sitting, bank, sitting_id)
    return context.build_redirect(
        build_url("banks", bank, "sittings"), _("Withdrawn. The bank will be as if it had never come.")
    )


async def _redirect_when_calibrated(
    context: RequestContext, bank: str, sitting_id: str, request_id: str, flash_message_id: str
) -> Response:
    """Redirect to the sitting's new result, or to the list. An open sitting has no `request_id`."""
    if request_id:
        status, _hold = await calibration.wait_for_calibration(context.database, request_id)
        if status in ("calibrated", "held"):
            return context.build_redirect(build_url("banks", bank, "sittings", sitting_id), flash_message_id)
    return context.build_redirect(build_url("banks", bank, "sittings"), _("Stored. Calibration will follow."))
