"""Archives, restores and deletes items, exams and banks."""

from fastapi import Response

from wenda_assembly import api as assembly
from wenda_bank.removal import archive_bank, archive_items, list_archived_banks, list_archived_items
from wenda_console.banks import removal
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import CheckboxField, TextField
from wenda_console.web.i18n import _
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url

router = create_page_router(Role.TEACHER)

MAX_LISTED_EXAMS = 1000


@router.get("/banks/{bank:name}/archive")
async def show_archive(context: AuthorizedContext, bank: str, page: PageNumber = 1) -> Response:
    return context.render_page(
        "teaching/archive.html",
        bank=bank,
        is_archived=bank in await context.run_query(list_archived_banks),
        page=Page(page, await context.run_query(list_archived_items, bank, get_page_slice(page))),
        exams=await context.run_query(assembly.list_exams, bank, MAX_LISTED_EXAMS, archived=True),
    )


@router.post("/banks/{bank:name}/archive")
async def set_bank_archived(
    context: AuthorizedContext, bank: str, archived: CheckboxField = False
) -> Response:
    await context.run_transaction(archive_bank, bank, archived)
    return _redirect_with_state(context, "/banks", archived)


@router.post("/banks/{bank:name}/delete")
async def delete_bank(context: AuthorizedContext, bank: str, confirmation: TextField = "") -> Response:
    await context.run_transaction(removal.delete_own_bank, context.user.principal, bank, confirmation)
    context.search_indexes.discard_index(bank)
    return context.build_redirect("/banks", _("Deleted."))


@router.post("/banks/{bank:name}/items/{item_id:name}/archive")
async def set_item_archived(
    context: AuthorizedContext, bank: str, item_id: str, archived: CheckboxField = False
) -> Response:
    await context.run_transaction(archive_items, bank, [item_id], archived)
    return _redirect_with_state(context, build_url("banks", bank, "items", item_id), archived)


@router.post("/banks/{bank:name}/items/{item_id:name}/delete")
async def delete_item(context: AuthorizedContext, bank: str, item_id: str) -> Response:
    await context.run_transaction(removal.delete_unused_items, bank, [item_id])
    return context.build_redirect(build_url("banks", bank), _("Deleted."))


@router.post("/banks/{bank:name}/exams/{exam_id:name}/archive")
async def set_exam_archived(
    context: AuthorizedContext, bank: str, exam_id: str, archived: CheckboxField = False
) -> Response:
    await context.run_transaction(assembly.archive_exam, bank, exam_id, archived)
    return _redirect_with_state(context, build_url("banks", bank, "exams"), archived)


@router.post("/banks/{bank:name}/exams/{exam_id:name}/delete")
async def delete_exam(context: AuthorizedContext, bank: str, exam_id: str) -> Response:
    await context.run_transaction(removal.delete_unused_exam, bank, exam_id)
    return context.build_redirect(build_url("banks", bank, "exams"), _("Deleted."))


def _redirect_with_state(context: RequestContext, url: str, is_archived: bool) -> Response:
    return context.build_redirect(url, _("Archived.") if is_archived else _("Restored."))
