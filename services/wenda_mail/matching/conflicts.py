"""Detection of duplicate cases, mislabeled cases and overlapping entries, by cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wenda_mail.matching.cases import Case
from wenda_mail.matching.cross_validation import predict_held_out_cases
from wenda_mail.matching.features import Tokens
from wenda_mail.matching.linear_model import fit_linear_model
from wenda_mail.matching.trainer import VERIFIED_SOURCES, MatcherTrainer

MIN_CONFUSION_CONFIDENCE = 0.15
# Two entries overlap if at least this fraction and this number of their cases are confused with each other.
MIN_OVERLAP_FRACTION = 0.1
MIN_OVERLAP_COUNT = 3


@dataclass(frozen=True)
class CaseConflict:
    kind: Literal["duplicate", "misfiled", "overlap"]
    entry: str
    other: str  # The id of the conflicting entry.
    text: str  # The case's text. For an overlap, that of one confused case.
    mail_id: str | None = None


def find_conflicts(trainer: MatcherTrainer, cases: Sequence[Case]) -> Iterator[CaseConflict]:
    """Yield the conflicts among the verified `cases`."""
    tokenized_cases, entry_ids, case_base = trainer.prepare_cases(cases)
    distinct_cases = list(tokenized_cases)
    test_mask = np.array(
        [case.source in VERIFIED_SOURCES and case.entry is not None for case in distinct_cases]
    )
    predictions, confidences, mislabeled_mask = predict_held_out_cases(case_base, test_mask, fit_linear_model)
    first_ids_by_tokens: dict[Tokens, str] = {}
    confused_texts: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in np.flatnonzero(test_mask):
        case = distinct_cases[row]
        entry_id, predicted_id = entry_ids[case_base.labels[row]], entry_ids[predictions[row]]
        first_id = first_ids_by_tokens.setdefault(tokenized_cases[case].tokens, entry_id)
        if first_id != entry_id:
            yield CaseConflict("duplicate", entry_id, first_id, case.text, case.mail_id)
        elif mislabeled_mask[row]:
            yield CaseConflict("misfiled", entry_id, predicted_id, case.text, case.mail_id)
        if predicted_id != entry_id and confidences[row] > MIN_CONFUSION_CONFIDENCE:
            confused_texts[tuple(sorted((entry_id, predicted_id)))].append(case.text)
    case_counts = Counter(case.entry for case in distinct_cases)
    for (entry_id, other_id), texts in confused_texts.items():
        pair_case_count = case_counts[entry_id] + case_counts[other_id]
        if len(texts) >= max(MIN_OVERLAP_COUNT, MIN_OVERLAP_FRACTION * pair_case_count):
            yield CaseConflict("overlap", entry_id, other_id, texts[0])
