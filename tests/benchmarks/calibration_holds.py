"""Counts how many corrupted sittings, and how many sound ones, are held for contradicting their history.

python -m tests.benchmarks.calibration_holds [DATA_DIRECTORY]

Each of 20 banks has 15 to 40 four-option items and a history of one to six classes. It then gets 10 corrupted
and 30 sound classes of 20 to 45, whose mean ability has an SD of 0.7. A simulated class also departs from
the bank on every item by an SD of 0.3 logits. With DATA_DIRECTORY, the classes are drawn from the real exams
in its subdirectories that have `options.csv` and `key.csv`.
"""

import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from tests.calibration.bank_simulation import SimulatedBank
from wenda_bank.formats.results import read_scores
from wenda_bank.response_functions import compute_3pl_probability

SEED = 1
BANK_COUNT = 20
SOUND_COUNT_PER_BANK = 30
CLASS_ABILITY_SD = 0.7
SYLLABUS_SD = 0.3
CORRUPTIONS = (
    "shuffled columns",
    "shifted columns",
    "another form's key",
    "half the key wrong",
    "wrong scale",
)


class SimulatedExam:
    """3PL items whose key is option 0, with distractors of unequal popularity."""

    def __init__(self, rng, item_count):
        self.keys = np.zeros(item_count, int)
        self.options = [np.arange(4)] * item_count
        self._a, self._b = rng.lognormal(0.2, 0.3, item_count), rng.normal(-0.1, 1.1, item_count)
        self._distractor_thresholds = rng.dirichlet([3, 3, 3], item_count).cumsum(axis=1)[:, :2]

    def draw_choices(self, rng, candidate_count, mean_ability):
        theta = rng.normal(mean_ability, rng.uniform(0.7, 1.1), (candidate_count, 1))
        b = self._b + rng.normal(0, SYLLABUS_SD, len(self._b)) / self._a
        is_correct = rng.random((candidate_count, len(b))) < compute_3pl_probability(theta, self._a, b, 0.15)
        distractors = (rng.random((*is_correct.shape, 1)) > self._distractor_thresholds).sum(axis=2) + 1
        return np.where(is_correct, 0, distractors)


class RealExam:
    """Some items of a real exam. A class's ability is shifted by weighting candidates by their total."""

    def __init__(self, rng, item_count, choices):
        keys = np.array([choices.labels.index(key) for key in choices.keys])
        totals = (choices.codes == keys).sum(axis=1)
        self._z_scores = (totals - totals.mean()) / totals.std()
        columns = rng.permutation(len(keys))[:item_count]
        self._codes, self.keys = choices.codes[:, columns], keys[columns]
        self.options = [np.unique(codes[codes > 0]) for codes in self._codes.T]

    def draw_choices(self, rng, candidate_count, mean_ability):
        weights = np.exp(mean_ability * self._z_scores)
        return self._codes[rng.choice(len(weights), candidate_count, False, weights / weights.sum())]


def draw_scores(rng, exam, corruption=None):
    choices = exam.draw_choices(rng, rng.integers(20, 46), rng.normal(0, CLASS_ABILITY_SD))
    keys, item_count = exam.keys.copy(), len(exam.keys)
    if corruption == "another form's key":
        keys = [rng.choice(options) for options in exam.options]
    elif corruption == "half the key wrong":
        for column in rng.permutation(item_count)[: item_count // 2]:
            keys[column] = rng.choice(np.setdiff1d(exam.options[column], keys[column]))
    scores = (choices == keys).astype(float)
    if corruption == "shuffled columns":
        return scores[:, rng.permutation(item_count)]
    if corruption == "shifted columns":
        return np.roll(scores, 1, axis=1)
    return scores / rng.choice([2, 4, 5, 10]) if corruption == "wrong scale" else scores


def main(data_directory=None):
    rng, totals, holds = np.random.default_rng(SEED), Counter(), Counter()
    paths = sorted(Path(data_directory).glob("*/options.csv")) if data_directory else []
    real_choices = [read_scores(path, path.with_name("key.csv")).choices for path in paths]
    for choices in islice(cycle(real_choices or [None]), BANK_COUNT):
        item_count = rng.integers(15, 41)
        exam = RealExam(rng, item_count, choices) if choices else SimulatedExam(rng, item_count)
        bank = SimulatedBank([f"q{index}" for index in range(len(exam.keys))])
        bank.add_sittings(*(draw_scores(rng, exam) for _ in range(rng.integers(1, 7))))
        for corruption in 2 * CORRUPTIONS + (None,) * SOUND_COUNT_PER_BANK:
            is_held = bank.find_contradiction(draw_scores(rng, exam, corruption)) is not None
            for label in (corruption, "all corrupted") if corruption else ("sound",):
                totals[label] += 1
                holds[label] += is_held
    for label in (*CORRUPTIONS, "all corrupted", "sound"):
        print(f"{label}: {holds[label]} of {totals[label]} held ({holds[label] / totals[label]:.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
