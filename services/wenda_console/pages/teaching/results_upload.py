"""Uploads results: first a preview of what the file means and replaces, and then the confirmed import."""

from typing import Annotated

from fastapi import Form, Response

from wenda_calibration import api as calibration
from wenda_console.banks.results_upload import ResultsUpload, read_results_upload
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)


@router.post("/banks/{bank:name}/sittings")
async def upload_results(
    context: AuthorizedContext, bank: str, upload: Annotated[ResultsUpload, Form()]
) -> Response:
    """Show the mapping of columns to items. Once the teacher confirms it, store the results."""
    preview = await read_results_upload(context, bank, upload)
    if not upload.confirmed:
        return context.render_page("teaching/column_mapping.html", preview=preview)
    allow_replace = upload.replace == preview.prepared.consent_token
    request_id = await context.run_transaction(calibration.store_upload, preview.prepared, allow_replace)
    status, hold = await calibration.wait_for_calibration(context.database, request_id)
    sitting_url = build_url("banks", bank, "sittings", upload.sitting_id or upload.exam_id)
    if hold:
        return context.build_redirect(sitting_url, _("Stored, but the bank is unchanged until you decide."))
    if status == "calibrated":
        return context.build_redirect(sitting_url, _("The bank is up to date."))
    return context.build_redirect(build_url("banks", bank, "sittings"), _("Stored. Calibration will follow."))
