"""Assembly in the caller's process, without a database."""

from collections.abc import Sequence

from wenda_assembly.assembler import assemble_exam, warm_up_kernels
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamResponse
from wenda_assembly.model.item_pool import ItemPool
from wenda_bank.item import Item


def assemble_from_items(items: Sequence[Item], request: ExamRequest) -> ExamResponse:
    """Assemble an exam from `items`. JIT compilation comes first, so it does not use up the time limit."""
    pool = ItemPool(items)
    warm_up_kernels()
    return assemble_exam(pool, request)
