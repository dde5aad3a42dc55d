"""The bundled samples, and simulated results for their exams."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wenda_bank.formats import read_bank
from wenda_bank.item import Item
from wenda_bank.repository import list_banks, store_items
from wenda_bank.response_functions import compute_logistic
from wenda_mail import api as mail
from wenda_runtime.db.database import Database
from wenda_runtime.db.status_flags import load_status_flags, set_status_flag
from wenda_runtime.errors import ConflictError

SAMPLES_DIRECTORY = Path(__file__).with_name("samples")
BANK_NAME = "maths"
SUPPORT_ADDRESS = "support@example.com"
SAMPLES_LOADED_FLAG = "samples loaded"


async def load_samples(database: Database) -> bool:
    """Store the sample FAQ and bank, and return `False` if they were stored before.

    A database that has other entries or banks is refused: real customers would get the sample answers.
    """
    async with database.write() as uow:
        if SAMPLES_LOADED_FLAG in await load_status_flags(uow):
            return False
        if await list_banks(uow) or await mail.load_entries(uow):
            raise ConflictError("cli.demo_needs_empty_database")
        await mail.import_faq(uow, mail.read_faq(SAMPLES_DIRECTORY / "faq.csv"))
        await store_items(uow, BANK_NAME, read_bank(SAMPLES_DIRECTORY / "bank.csv"))
        await set_status_flag(uow, SAMPLES_LOADED_FLAG)
    return True


def build_exam_request(exam_id: str) -> dict[str, Any]:
    """Return the sample request under the id `exam_id`."""
    request: dict[str, Any] = json.loads((SAMPLES_DIRECTORY / "request.json").read_bytes())
    return request | {"exam_id": exam_id}


def simulate_results(exam_id: str, items: Sequence[Item], candidates: int = 120) -> dict[str, Any]:
    """Return `results.graded` data from a 2PL model whose difficulties deviate from the items' `p`."""
    rng = np.random.default_rng(0)
    authored_p = np.array([item.p for item in items], float)
    intercepts = np.log(authored_p / (1 - authored_p)) + rng.normal(0, 0.5, len(items))
    slopes = rng.uniform(0.4, 2.0, len(items))
    probabilities = compute_logistic(np.outer(rng.normal(size=candidates), slopes) + intercepts)
    correct_mask = rng.random(probabilities.shape) < probabilities  # (candidates, items)
    results = [
        {
            "candidate": f"s{number:03}",
            "scores": {
                item.id: (item.points or 1) * bool(is_correct)
                for item, is_correct in zip(items, row, strict=True)
            },
        }
        for number, row in enumerate(correct_mask, 1)
    ]
    return {"bank": BANK_NAME, "exam_id": exam_id, "results": results}
