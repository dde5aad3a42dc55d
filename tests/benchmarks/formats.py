"""Times `wenda bank import` on a large bank in each format, and measures how long it blocks other writers.

python -m tests.benchmarks.formats [ITEM_COUNT] [SUFFIX...]
"""

import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import docx

from tests.support.command import run_wenda, run_wenda_json
from wenda_bank.formats.exams.word_writer import serialize_document
from wenda_bank.formats.writers import export_questions
from wenda_bank.item import Item
from wenda_runtime.db.database import SQLITE_FILE_NAME

SUFFIXES = ("csv", "xlsx", "gift", "xml", "zip")
CHARACTERS = "下列何者為是的不在一數線段圖形面積長度相等正確敘述若則求值"


def generate_items(item_count):
    rng = random.Random(1)

    def generate_text(length):
        return "".join(rng.choices(CHARACTERS, k=length))

    return [
        Item(
            id=f"q{index}",
            type="single",
            text=f"{generate_text(40)} \\(x < {index}\\)？",
            options=tuple(generate_text(8) for _ in range(4)),
            answer=rng.choice("ABCD"),
            explanation=generate_text(30),
            points=rng.choice((1, 2, 3)),
            concepts={f"k{rng.randrange(50)}": 1},
            p=round(rng.random(), 2),
        )
        for index in range(item_count)
    ]


def build_paper(items):
    """Return a Word paper that has `items` with their answers and explanations."""
    document = docx.Document()
    for number, item in enumerate(items, 1):
        document.add_paragraph(f"{number}．{item.text}")
        for label, option in zip("ABCD", item.options, strict=True):
            document.add_paragraph(f"{label}．{option}")
        document.add_paragraph(f"【答案】{item.answer}【解析】{item.explanation}")
    return serialize_document(document)


def record_lock_waits(database_path, stop_event, wait_seconds):
    """Acquire the write lock every 50 ms, like a busy mail service, and record each wait time."""
    with closing(sqlite3.connect(database_path, timeout=60, isolation_level=None)) as connection:
        while not stop_event.wait(0.05):
            start_time = time.perf_counter()
            connection.executescript("BEGIN IMMEDIATE; COMMIT")
            wait_seconds.append(time.perf_counter() - start_time)


def get_child_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def measure_import(directory, file_name):
    """Return the import's summary, its formatted wall and CPU times, and the longest lock wait in seconds."""
    stop_event, wait_seconds = threading.Event(), [0]
    writer = threading.Thread(
        target=record_lock_waits, args=(directory / SQLITE_FILE_NAME, stop_event, wait_seconds)
    )
    writer.start()
    start_time, start_cpu_seconds = time.perf_counter(), get_child_cpu_seconds()
    try:
        [summary] = run_wenda_json(directory, "bank", "import", "large", file_name, data_dir=directory)
        timing = f"{time.perf_counter() - start_time:.1f} ({get_child_cpu_seconds() - start_cpu_seconds:.1f})"
        return summary, timing, max(wait_seconds)
    finally:
        stop_event.set()
        writer.join()


def main(item_count, suffixes):
    items = generate_items(item_count)
    print("| File | MB | Import, s (CPU) | Again | Longest wait to write, s |")
    for suffix in suffixes:
        with tempfile.TemporaryDirectory() as directory_name:
            directory, file_name = Path(directory_name), f"bank.{suffix}"
            content = (
                build_paper(items) if suffix == "docx" else export_questions(file_name, items, {})[file_name]
            )
            size_mb = (directory / file_name).write_bytes(content) / 1e6
            run_wenda(directory, "bank", "list", data_dir=directory)
            first_summary, first_timing, max_wait_seconds = measure_import(directory, file_name)
            second_summary, second_timing, _ = measure_import(directory, file_name)
            assert first_summary["added"] == second_summary["unchanged"] == item_count
            print(
                f"| {suffix} | {size_mb:.0f} | {first_timing} | {second_timing} | {max_wait_seconds:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000, sys.argv[2:] or SUFFIXES)
