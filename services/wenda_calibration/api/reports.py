"""The teacher's report on a stored sitting."""

import asyncio
from pathlib import Path

from wenda_bank.formats.exams.protocols import ExamLike
from wenda_calibration.api.sittings import load_sitting_result
from wenda_calibration.api.stored_results import load_absentees
from wenda_calibration.report.files import render_report, write_report
from wenda_calibration.report.question_labels import QuestionLabels
from wenda_calibration.report.report_data import ReportData
from wenda_calibration.sittings.calibrator import reanalyze_sitting
from wenda_runtime.db.database import Database
from wenda_runtime.i18n import Language


async def render_sitting_report(
    database: Database,
    bank: str,
    sitting_id: str,
    suffix: str,
    language: Language = "en",
    exam: ExamLike | None = None,
) -> bytes:
    """Return the report as .html or .xlsx, or its item table as .csv. `exam` gives the question numbers."""
    report = await _load_report_data(database, bank, sitting_id, language, exam)
    return await asyncio.to_thread(render_report, report, suffix)


async def write_sitting_report(
    database: Database,
    bank: str,
    sitting_id: str,
    path: Path,
    language: Language = "en",
    exam: ExamLike | None = None,
) -> list[Path]:
    """Write the report, and return the files written: a CSV report has one for each table."""
    return write_report(path, await _load_report_data(database, bank, sitting_id, language, exam))


async def _load_report_data(
    database: Database, bank: str, sitting_id: str, language: Language, exam: ExamLike | None
) -> ReportData:
    analysis = await reanalyze_sitting(database, bank, sitting_id)
    async with database.read() as session:
        result = await load_sitting_result(session, bank, sitting_id)
        absentees = await load_absentees(session, bank, sitting_id)
    exam_title = exam.get_form(1).title if exam else bank
    is_default_sitting = exam is not None and sitting_id == result.exam_id
    title = exam_title if is_default_sitting else f"{exam_title} · {sitting_id}"
    return ReportData(
        analysis,
        title,
        language,
        QuestionLabels(exam),
        absentees,
        result.hold.message if result.hold else None,
    )
