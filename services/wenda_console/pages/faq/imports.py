"""Previews, stores and undoes imports of FAQ files."""

from functools import partial
from typing import Annotated

from fastapi import Form, Response, UploadFile

from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import read_upload, strip_upload_directory
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext
from wenda_mail import api as mail
from wenda_runtime.errors import InputProblems

MAX_PREVIEWED_ENTRIES = 300
RESOLUTION_FIELD_PREFIX = "resolution:"  # Followed by the id of the stored entry.

router = create_page_router(Role.LEAD)

Checkbox = Annotated[bool, Form()]


@router.get("/faq/import")
async def show_import_form(context: AuthorizedContext) -> Response:
    return context.render_page("faq/import.html", imports=await context.run_query(mail.list_faq_imports))


@router.post("/faq/import")
async def import_entries(
    context: AuthorizedContext,
    file: UploadFile,
    dry_run: Checkbox = False,
    skip_invalid: Checkbox = False,
    accept_ambiguities: Checkbox = False,
) -> Response:
    """Preview or store `file`. The preview's fields belong to the same form, so they arrive with the file."""
    problems = InputProblems()
    faq = await read_upload(
        file, partial(mail.read_valid_rows, problems=problems, time_zone=context.time_zone)
    )
    form = await context.request.form()

    def get_resolution(entry_id: str) -> mail.Resolution | None:
        choice = form.get(RESOLUTION_FIELD_PREFIX + entry_id) or form.get("resolution")
        return "replace" if choice == "replace" else "keep" if choice == "keep" else None

    if dry_run:
        changes = await context.run_query(mail.preview_faq_import, faq)
        messages = {
            name: [strip_upload_directory(problem.to_text()) for problem in values[:MAX_PREVIEWED_ENTRIES]]
            for name, values in (
                ("problems", problems),
                ("ambiguities", faq.ambiguities),
                ("notes", faq.notes),
            )
        }
        return context.render_page(
            "faq/import_preview.html", 200, changes=changes, limit=MAX_PREVIEWED_ENTRIES, **messages
        )
    if not skip_invalid:
        problems.raise_if_any()
    changes = await context.run_transaction(
        mail.import_faq, faq, get_resolution, accept_ambiguities=accept_ambiguities, author=context.user.name
    )
    return context.build_redirect(
        "/faq",
        _("Imported: {added} new, {changed} changed, {unchanged} unchanged."),
        added=len(changes.added),
        changed=len(changes.updates),
        unchanged=changes.unchanged,
    )


@router.post("/faq/import/undo")
async def undo_import(context: AuthorizedContext, import_id: Annotated[int, Form()]) -> Response:
    result = await context.run_transaction(mail.undo_faq_import, import_id)
    return context.build_redirect(
        "/faq/import",
        _("Undone: {removed} removed, {restored} restored, {kept} kept because they were edited since."),
        removed=len(result.removed),
        restored=len(result.restored),
        kept=len(result.kept),
    )
