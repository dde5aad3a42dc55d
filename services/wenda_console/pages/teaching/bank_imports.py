"""Uploads question files, reviews each question before or after its import, and undoes imports."""

from typing import Annotated

from fastapi import Form, Path, Query, Response

from wenda_bank.item_import import history, importer
from wenda_bank.item_import.history import EntryFilter
from wenda_bank.item_import.records import ImportRecord
from wenda_console.auth import bank_access
from wenda_console.banks.downloads import serve_image
from wenda_console.banks.item_diff import list_differences
from wenda_console.banks.removal import undo_bank_import
from wenda_console.banks.uploads import BankUpload, import_upload, parse_upload
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.files import build_image_response
from wenda_console.web.form_fields import TrimmedText
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url
from wenda_runtime.db.unit_of_work import UnitOfWork

router = create_page_router(Role.TEACHER)

EntryNumber = Annotated[int, Path(ge=0, lt=2**31)]
ShownEntries = Annotated[EntryFilter, Query(alias="show")]


class ImportForm(BankUpload):
    name: TrimmedText = ""


@router.get("/import")
async def show_import_form(context: AuthorizedContext, name: str = "") -> Response:
    banks = await context.run_query(bank_access.list_granted_banks, context.user.principal)
    return context.render_page("teaching/import.html", name=name, banks=banks)


@router.post("/import")
async def import_bank(context: AuthorizedContext, form: Annotated[ImportForm, Form()]) -> Response:
    principal, bank = context.user.principal, form.name
    if form.dry_run:
        parsed = await parse_upload(context, principal, bank, form)
        import_id = await importer.preview_import(
            context.database, bank, parsed, principal, overwrite=form.replace
        )
        return context.build_redirect(build_url("import", "previews", import_id))
    report = await import_upload(context, principal, bank, form)
    if not report.import_id:
        return context.build_redirect(build_url("banks", bank), _("The bank already has all of this file."))
    return context.build_redirect(build_url("banks", bank, "imports", report.import_id))


@router.get("/import/previews/{import_id}")
async def show_preview(
    context: AuthorizedContext, import_id: str, entry_filter: ShownEntries = "all", page: PageNumber = 1
) -> Response:
    return await _render_review(context, await _get_preview(context, import_id), entry_filter, page)


@router.get("/import/previews/{import_id}/pictures/{name}")
async def get_preview_image(context: AuthorizedContext, import_id: str, name: str) -> Response:
    record = await _get_preview(context, import_id)
    content = await context.run_query(history.find_pending_image, import_id, f"pictures/{name}")
    return build_image_response(name, content) if content else await serve_image(context, record.bank, name)


@router.post("/import/previews/{import_id}/confirm")
async def confirm_preview(context: AuthorizedContext, import_id: str) -> Response:
    record = await _get_preview(context, import_id)

    async def claim_and_confirm(uow: UnitOfWork) -> None:
        await bank_access.claim_bank_name(uow, record.principal, record.bank)
        await importer.confirm_import(uow, record)

    await context.run_transaction(claim_and_confirm)
    return context.build_redirect(build_url("banks", record.bank, "imports", import_id))


@router.post("/import/previews/{import_id}/cancel")
async def cancel_preview(context: AuthorizedContext, import_id: str) -> Response:
    record = await context.run_query(history.get_pending_import, context.user.principal, import_id)
    await context.run_transaction(importer.discard_import, record)
    return context.build_redirect(build_url("import", name=record.bank))


@router.post("/import/previews/{import_id}/entries/{number}/accept")
async def accept_previewed_version(
    context: AuthorizedContext, import_id: str, number: EntryNumber
) -> Response:
    return await _accept_file_version(context, await _get_preview(context, import_id), number)


@router.get("/banks/{bank:name}/imports")
async def list_imports(context: AuthorizedContext, bank: str, page: PageNumber = 1) -> Response:
    records = await context.run_query(history.list_imports, bank, get_page_slice(page))
    return context.render_page("teaching/imports.html", bank=bank, page=Page(page, records))


@router.get("/banks/{bank:name}/imports/{import_id}")
async def show_import(
    context: AuthorizedContext,
    bank: str,
    import_id: str,
    entry_filter: ShownEntries = "all",
    page: PageNumber = 1,
) -> Response:
    record = await context.run_query(history.get_import, bank, import_id)
    return await _render_review(context, record, entry_filter, page)


@router.post("/banks/{bank:name}/imports/{import_id}/entries/{number}/accept")
async def accept_imported_version(
    context: AuthorizedContext, bank: str, import_id: str, number: EntryNumber
) -> Response:
    return await _accept_file_version(
        context, await context.run_query(history.get_import, bank, import_id), number
    )


@router.post("/banks/{bank:name}/imports/{import_id}/undo")
async def undo_import(context: AuthorizedContext, bank: str, import_id: str) -> Response:
    result = await context.run_transaction(undo_bank_import, bank, import_id)
    return context.render_page("teaching/import_undone.html", bank=bank, message=result.describe())


async def _get_preview(context: RequestContext, import_id: str) -> ImportRecord:
    """Return the user's pending import. It shows stored items, so the user must still have the bank."""
    record = await context.run_query(history.get_pending_import, context.user.principal, import_id)
    await context.run_query(bank_access.require_import_access, record.principal, record.bank)
    return record


async def _accept_file_version(context: RequestContext, record: ImportRecord, number: int) -> Response:
    await context.run_transaction(importer.accept_file_version, record, number)
    has_more = record.counts["conflict"] + record.counts["kept"] > 1
    url = _build_review_url(record, show="attention" if has_more else "changed")
    return context.build_redirect(url, _("The file's version is used."))


async def _render_review(
    context: RequestContext, record: ImportRecord, entry_filter: EntryFilter, page: int
) -> Response:
    entries = await context.run_query(history.list_entries, record.id, entry_filter, get_page_slice(page))
    return context.render_page(
        "teaching/import_review.html",
        bank=record.bank,
        record=record,
        review_url=_build_review_url(record),
        entry_filter=entry_filter,
        page=Page(page, entries),
        list_differences=list_differences,
    )


def _build_review_url(record: ImportRecord, **query: object) -> str:
    parent = ("import", "previews") if record.state == "pending" else ("banks", record.bank, "imports")
    return build_url(*parent, record.id, **query)
