"""Lists, shows and exports issued exams."""

from typing import Annotated

from fastapi import Query, Response

from wenda_assembly import api as assembly
from wenda_console.banks.blueprints import list_blueprints
from wenda_console.banks.downloads import ExportOptions, export_exam
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.pagination import Page, PageNumber, get_page_slice
from wenda_console.web.request_context import AuthorizedContext

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}/exams")
async def list_exams(context: AuthorizedContext, bank: str, page: PageNumber = 1) -> Response:
    exams = await context.run_query(assembly.list_exams, bank, get_page_slice(page).stop)
    return context.render_page(
        "teaching/exams.html",
        bank=bank,
        page=Page.from_leading_rows(page, exams),
        blueprints=await context.run_query(list_blueprints, bank),
    )


@router.get("/banks/{bank:name}/exams/{exam_id:name}")
async def show_exam(context: AuthorizedContext, bank: str, exam_id: str, form: int = 1) -> Response:
    exam = await context.run_query(assembly.load_exam, bank, exam_id)
    return context.render_page(
        "teaching/exam.html", bank=bank, exam_id=exam_id, exam=exam, paper=exam.get_form(form)
    )


@router.get("/banks/{bank:name}/exams/{exam_id:name}/export")
async def download_exam(
    context: AuthorizedContext, bank: str, exam_id: str, options: Annotated[ExportOptions, Query()]
) -> Response:
    return await export_exam(context, bank, exam_id, options)
