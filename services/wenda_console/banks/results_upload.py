"""Reads uploaded results against an exam's papers, and against what its sitting has stored."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel, Field

from wenda_assembly.api import load_exam
from wenda_bank.formats.results import read_scores
from wenda_bank.formats.results.attempts import AttemptPolicy
from wenda_bank.formats.results.column_mapping import HeadingKind, load_column_mapper
from wenda_bank.formats.results.event_builder import GradedResults, build_graded_results
from wenda_bank.formats.results.moodle_reader import apply_question_order
from wenda_calibration import api as calibration
from wenda_console.banks.uploads import render_messages
from wenda_console.web.files import read_upload
from wenda_console.web.form_fields import TrimmedText
from wenda_console.web.request_context import RequestContext
from wenda_runtime.errors import (
    InputProblem,
    InputProblems,
    NotFoundError,
)


class ResultsUpload(BaseModel):
    file: UploadFile
    exam_id: TrimmedText = Field(min_length=1, max_length=200)
    sitting_id: TrimmedText = Field("", max_length=200)
    form: TrimmedText = ""  # The form that the candidates sat, if the file does not say.
    group: TrimmedText = Field("", max_length=200)  # Their class, likewise.
    order_report: UploadFile | None = None
    attempt: AttemptPolicy = "first"
    columns: HeadingKind | None = None
    skip_faulty: bool = False
    trust_file: bool = False
    replace: str = ""  # The consent token of the replacements that the teacher has accepted.
    confirmed: bool = False


@dataclass(frozen=True)
class ResultsPreview:
    graded_results: GradedResults
    prepared: calibration.PreparedUpload
    column_mapping: list[dict[str, Any]]
    errors: list[str]
    notes: list[str]
    conflicts: list[str]
    replacements: list[str]


async def read_results_upload(context: RequestContext, bank: str, upload: ResultsUpload) -> ResultsPreview:
    """Read a results file and map its columns to items. Nothing is stored.

    Invalid rows raise an error if no row is valid, or if `upload` is confirmed without `skip_faulty`.
    """
    problems = InputProblems()
    read_file = partial(
        read_scores, attempt=upload.attempt, group=upload.group, allow_choices=True, problems=problems
    )
    scores = await read_upload(upload.file, read_file)
    if upload.order_report and upload.order_report.filename:
        scores = await read_upload(upload.order_report, partial(apply_question_order, scores))
    exam = None
    with suppress(NotFoundError):  # Results are also accepted for an exam that was assembled elsewhere.
        exam = await context.run_query(load_exam, bank, upload.exam_id)
    mapper = await context.run_query(load_column_mapper, bank, exam, scores, upload.columns)
    graded_results = await asyncio.to_thread(build_graded_results, mapper, upload.form or None, problems)
    if not graded_results.results or (upload.confirmed and not upload.skip_faulty):
        problems.raise_if_any()
    sitting = {"bank": bank, "exam_id": upload.exam_id, "sitting_id": upload.sitting_id or upload.exam_id}
    if upload.confirmed and not upload.trust_file:
        graded_results.raise_if_conflicting()
    prepared = await context.run_query(calibration.prepare_upload, sitting, graded_results)
    mapping = graded_results.describe_mapping(mapper.matrix)
    if exam:
        labels = calibration.QuestionLabels(exam)
        mapping = [
            column | {"label": context.render_text(labels.get_label(column["item"]))} for column in mapping
        ]
    return ResultsPreview(
        graded_results,
        prepared,
        mapping,
        render_messages(context, map(InputProblem.to_text, problems)),
        render_messages(context, graded_results.notes),
        render_messages(context, graded_results.conflicts),
        render_messages(context, (replacement.to_text() for replacement in prepared.replacements)),
    )
