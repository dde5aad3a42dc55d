"""Builds banks and requests for the assembly tests, and runs them."""

import numpy as np

from wenda_assembly.assembler import assemble_exam, warm_up_kernels
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.model.item_pool import ItemPool
from wenda_bank.item import Item

warm_up_kernels()


def run_assembly(items, **request):
    request = ExamRequest.model_validate({"seed": 1, "time_limit": 60} | request)
    return assemble_exam(ItemPool(items), request)


def generate_items(item_count, seed=0, passage_count=3):
    rng = np.random.default_rng(seed)
    concepts = ("sets", "logic", "graphs")
    return [
        Item(
            id=f"q{number}",
            type=("single", "essay")[number % 2],
            discrimination=round(rng.uniform(0, 0.8), 2),
            p=round(rng.uniform(0.2, 0.9), 2),
            seconds=int(rng.integers(1, 6)) * 30,
            points=int(rng.integers(1, 4)),
            a=rng.uniform(0.5, 2),
            b=rng.normal(),
            passage=f"text {number % passage_count}" if number % 4 else "",
            concepts={concepts[(number + offset) % 3]: offset + 1 for offset in range(1 + number % 2)},
        )
        for number in range(item_count)
    ]


def build_count_rule(min_count, max_count=None, **keys):
    return {"kind": "count", "min": min_count, "max": min_count if max_count is None else max_count, **keys}


BLUEPRINT = [build_count_rule(6, where={"type": "single"}), build_count_rule(4, where={"type": "essay"})]
CANDIDATES = [f"s{number}" for number in range(40)]
