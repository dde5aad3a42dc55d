"""Labeled datasets and metrics for the matching benchmarks."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.learning.trainer import read_training_data
from wenda_mail.learning.training_data import TrainingData


@dataclass
class FaqDataset:
    name: str
    training_data: TrainingData
    questions: list[str]
    expected_ids: list[str | None]


class ReplyMetrics(NamedTuple):
    """Percentages at the matcher's own threshold."""

    precision: float
    coverage: float
    wrong_reply_rate: float  # Among all mails.


def load_datasets(data_directory, faq_file_name="faq.csv"):
    """Yield a dataset for each subdirectory with a `queries.csv` of `question, expected_id`."""
    for queries_path in sorted(Path(data_directory).glob("*/queries.csv")):
        with queries_path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        yield FaqDataset(
            name=queries_path.parent.name,
            training_data=read_training_data(queries_path.with_name(faq_file_name)),
            questions=[row["question"] for row in rows],
            expected_ids=[row["expected_id"] or None for row in rows],
        )


def compute_oracle_coverage(predicted_ids, confidences, expected_ids, precision=0.95):
    """Return the highest coverage at `precision`, in percent, with the threshold tuned on the test data."""
    order = np.argsort(-np.asarray(confidences), kind="stable")
    correct_counts = np.cumsum([predicted_ids[index] == expected_ids[index] for index in order])
    last_of_tie_mask = np.diff(np.asarray(confidences)[order], append=-np.inf) < 0
    feasible_mask = last_of_tie_mask & (correct_counts >= precision * np.arange(1, len(order) + 1))
    return 100 * correct_counts[feasible_mask].max(initial=0) / sum(map(bool, expected_ids))


def compute_top1_accuracy(predicted_ids, expected_ids):
    """Return the accuracy on the in-scope questions, in percent."""
    pairs = zip(predicted_ids, expected_ids, strict=True)
    return 100 * np.mean([predicted_id == expected_id for predicted_id, expected_id in pairs if expected_id])


def compute_reply_metrics(results, expected_ids):
    pairs = zip(results, expected_ids, strict=True)
    correct_flags = [result.entries[0] == expected_id for result, expected_id in pairs if result.entries]
    return ReplyMetrics(
        precision=100 * np.mean(correct_flags) if correct_flags else 100,
        coverage=100 * sum(correct_flags) / sum(map(bool, expected_ids)),
        wrong_reply_rate=100 * correct_flags.count(False) / len(expected_ids),
    )


def generate_entries(datasets, phrasing_count, entry_count=200):
    """Return a FAQ of any size. Each phrasing splices two real ones, so the vocabulary keeps growing."""
    rng = random.Random(0)
    real_entries = sorted(
        (entry for dataset in datasets for entry in dataset.training_data.entries),
        key=lambda entry: -len(entry.phrasings),
    )

    def splice_phrasings(entry):
        first, second = rng.choices(entry.phrasings, k=2)
        return first[: rng.randint(len(first) // 3, len(first))] + second[rng.randrange(len(second)) :]

    return [
        FaqEntry(
            f"e{index}",
            entry.answer,
            tuple(splice_phrasings(entry) for _ in range(phrasing_count // entry_count)),
        )
        for index, entry in enumerate((real_entries * entry_count)[:entry_count])
    ]
