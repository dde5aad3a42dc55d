"""The assembly service's interface for the console and the CLI.

Each name is imported on first use, so only a caller that assembles in its own process loads the solvers.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from wenda_runtime.lazy_exports import build_lazy_getattr

if TYPE_CHECKING:
    from wenda_assembly.api.exam_updates import (
        archive_exam,
        correct_exam_keys,
        delete_bank_exams,
        delete_exam,
    )
    from wenda_assembly.api.exams import (
        ExamSummary,
        find_issued_exam,
        list_exams,
        load_exam,
        request_exam,
        wait_for_exam,
    )
    from wenda_assembly.api.offline import assemble_from_items
    from wenda_assembly.events import QUEUES
    from wenda_assembly.messages.request import ExamRequest
    from wenda_assembly.messages.response import ExamAssembled, ExamRejected, ExamResponse, Relaxation
    from wenda_assembly.papers.issued_exam import IssuedExam, PrintedPaper, PrintedSection
    from wenda_assembly.repository import load_exposure
else:
    __getattr__ = build_lazy_getattr(__name__)
