"""The functions that run in the worker process, which keeps an LRU cache of item pools.

The assembler is imported lazily, because the service's main process needs neither numba nor HiGHS.
"""

from dataclasses import dataclass

from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamRejected
from wenda_assembly.model.item_pool import ItemPool
from wenda_assembly.repository import SerializedExam
from wenda_bank.prediction_repository import PredictionRows, parse_applicable_predictions
from wenda_bank.repository import StoredBank

MAX_CACHED_ITEMS = 300_000

_pool_cache: dict[str, ItemPool] = {}  # By bank name, the least recently used first.


@dataclass(frozen=True)
class ExamHistory:
    """The effect of a bank's earlier exams on a request."""

    exposure_counts: dict[str, int]
    avoided_item_ids: set[str]


def warm_up_kernels() -> None:
    from wenda_assembly import assembler

    assembler.warm_up_kernels()


def is_exposure_needed(request: ExamRequest, bank: str, bank_version: int) -> bool:
    """Return whether assembly may read exposure counts, which take longer to load than most searches."""
    if (
        request.has_exposure_constraints
        or request.objective.kind == "random"
        or request.sections == "exposure"
    ):
        return True
    pool = _pool_cache.get(bank)
    return pool is None or pool.version != bank_version or pool.has_uniform_discrimination


def assemble_from_cache(
    request: ExamRequest, history: ExamHistory, bank: str, bank_version: int
) -> SerializedExam | ExamRejected | None:
    """Assemble from the cached pool of `bank`, or return `None` if `bank_version` is not cached."""
    pool = _pool_cache.pop(bank, None)
    if pool is None or pool.version != bank_version:
        return None
    _pool_cache[bank] = pool
    return _assemble_and_serialize(request, history, pool, bank_version)


def assemble_from_bank(
    request: ExamRequest, history: ExamHistory, bank: StoredBank, prediction_rows: PredictionRows
) -> SerializedExam | ExamRejected:
    """Build and cache the pool of `bank`, and assemble from it."""
    items = bank.parse_items()
    pool = ItemPool(items, bank.version, parse_applicable_predictions(items, prediction_rows))
    _pool_cache[bank.name] = pool
    while len(_pool_cache) > 1 and sum(cached.size for cached in _pool_cache.values()) > MAX_CACHED_ITEMS:
        del _pool_cache[next(iter(_pool_cache))]
    return _assemble_and_serialize(request, history, pool, bank.version)


def _assemble_and_serialize(
    request: ExamRequest, history: ExamHistory, pool: ItemPool, bank_version: int
) -> SerializedExam | ExamRejected:
    from wenda_assembly.assembler import assemble_exam

    response = assemble_exam(pool.apply_history(history.exposure_counts, history.avoided_item_ids), request)
    if isinstance(response, ExamRejected):
        return response
    use_counts = response.count_item_uses()
    items = {item_id: pool.get_item(item_id).model_dump_json(exclude_defaults=True) for item_id in use_counts}
    parts = [part.model_dump_json() for part in response.to_parts()]
    return SerializedExam(bank_version, parts, items, use_counts)
