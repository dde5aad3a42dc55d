"""The exam builder: edits a blueprint, previews its paper or its conflicting rules, and issues the exam."""

from typing import Any

from fastapi import Response

from wenda_assembly import api as assembly
from wenda_bank.repository import load_items
from wenda_console.banks import blueprints
from wenda_console.banks.blueprint_conflicts import explain_rejection
from wenda_console.banks.blueprint_form import parse_blueprint_form
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import CheckboxField, MultiValueField, TextField, parse_unique_lines
from wenda_console.web.i18n import _
from wenda_console.web.request_context import AuthorizedContext, RequestContext
from wenda_console.web.urls import build_url
from wenda_runtime.db.database import Database
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText, join_lines

router = create_page_router(Role.TEACHER)


@router.get("/banks/{bank:name}/blueprint")
async def show_builder(context: AuthorizedContext, bank: str, name: str = "") -> Response:
    blueprint = (
        await context.run_query(blueprints.load_blueprint, bank, name) if name else blueprints.Blueprint()
    )
    index = await context.search_indexes.get_index(bank)
    return context.render_page(
        "teaching/blueprint.html",
        bank=bank,
        blueprint=blueprint,
        grid=blueprints.build_grid(blueprint, index),
        column_fields=index.column_fields,
        items=await context.run_query(load_items, bank, blueprint.selected_item_ids),
    )


@router.post("/banks/{bank:name}/blueprint/grid")
async def refresh_grid(context: AuthorizedContext, bank: str) -> Response:
    blueprint = parse_blueprint_form(await context.request.form()).blueprint
    grid = blueprints.build_grid(blueprint, await context.search_indexes.get_index(bank))
    return context.render_page("teaching/blueprint_grid.html", blueprint=blueprint, grid=grid)


@router.post("/banks/{bank:name}/blueprint/preview")
async def preview_paper(context: AuthorizedContext, bank: str) -> Response:
    form = parse_blueprint_form(await context.request.form())
    response, item_ids, advice = None, form.blueprint.selected_item_ids, []
    if form.blueprint.item_count:
        request = form.blueprint.build_request(bank, form.fixed_placements, context.translate_message)
        response = await context.call_service("assembly", _assemble_exam, request | {"dry_run": True})
        if isinstance(response, assembly.ExamRejected):
            advice = await _explain_rejection(context, form.blueprint, request, response)
    if isinstance(response, assembly.ExamAssembled):
        item_ids.update(response.count_item_uses())
    items = await context.run_query(load_items, bank, item_ids)
    return context.render_page(
        "teaching/blueprint_preview.html",
        bank=bank,
        blueprint=form.blueprint,
        response=response,
        items=items,
        advice=advice,
        has_fixed_items=bool(form.fixed_placements),
    )


@router.post("/banks/{bank:name}/blueprint/save")
async def save_blueprint(context: AuthorizedContext, bank: str, replaces: MultiValueField) -> Response:
    """Save the blueprint, or ask first if that would replace a version that the teacher has not seen."""
    blueprint = parse_blueprint_form(await context.request.form()).blueprint
    other = await context.run_transaction(
        blueprints.store_blueprint, bank, blueprint, context.user.name, replaces
    )
    response = context.render_page(
        "teaching/blueprint_save_result.html",
        bank=bank,
        other=other,
        fingerprint=blueprints.get_fingerprint(other) if other else blueprint.fingerprint,
    )
    response.headers["HX-Reswap"] = "none"  # Keeps the previewed paper.
    return response


@router.post("/banks/{bank:name}/blueprint/delete")
async def delete_blueprint(context: AuthorizedContext, bank: str, name: TextField) -> Response:
    await context.run_transaction(blueprints.delete_blueprint, bank, name)
    return context.build_redirect(build_url("banks", bank, "exams"), _("Deleted."))


@router.post("/banks/{bank:name}/blueprint/issue")
async def issue_exam(
    context: AuthorizedContext,
    bank: str,
    exam_id: TextField = "",
    candidates: TextField = "",
    shuffled: CheckboxField = False,
) -> Response:
    """Issue exactly the previewed paper, if it satisfies the blueprint's rules."""
    form = parse_blueprint_form(await context.request.form())
    if not (exam_id.strip(".") and form.previewed_placements):
        raise InvalidInputError("console.exam_incomplete")
    if shuffled and not candidates:
        raise InvalidInputError("console.shuffle_without_candidates")
    request = form.blueprint.build_request(bank, form.previewed_placements, context.translate_message) | {
        "exam_id": exam_id,
        "candidates": parse_unique_lines(candidates),
        "delivery": "shuffled" if shuffled else "same",
    }
    response = await context.call_service("assembly", _assemble_exam, request)
    if isinstance(response, assembly.ExamRejected):
        raise InvalidInputError(
            join_lines(await _explain_rejection(context, form.blueprint, request, response))
        )
    return context.build_redirect(build_url("banks", bank, "exams", exam_id), _("Issued."))


async def _explain_rejection(
    context: RequestContext,
    blueprint: blueprints.Blueprint,
    request: dict[str, Any],
    rejection: assembly.ExamRejected,
) -> list[LocalizedText | str]:
    index = await context.search_indexes.get_index(request["bank"])
    return explain_rejection(blueprint, request["rules"], rejection, index, context.translate_message)


async def _assemble_exam(
    database: Database, request: dict[str, Any]
) -> assembly.ExamAssembled | assembly.ExamRejected:
    return await assembly.wait_for_exam(database, await assembly.request_exam(database, request))
