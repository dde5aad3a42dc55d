"""Plots coverage against the number of mails handled, starting from one phrasing for each entry.

python -m tests.benchmarks.matching_learning DATA_DIRECTORY [CHART_FILE]
"""

import random
import sys
from dataclasses import replace

from matplotlib.figure import Figure

from tests.benchmarks.matching_datasets import compute_reply_metrics, load_datasets
from wenda_mail.learning.evaluation import replay_history
from wenda_mail.matching.cases import MatcherOptions

MAIL_COUNT = 2000
WINDOW_SIZE = 400
WINDOW_STEP = 50


def compute_learning_curve(dataset):
    """Return the coverage of each sliding window by its end, and the overall precision."""
    entries = dataset.training_data.entries
    history = [*zip(dataset.questions, dataset.expected_ids, strict=True)]
    history += [(phrasing, entry.id) for entry in entries for phrasing in entry.phrasings[1:]]
    random.Random(0).shuffle(history)
    history = history[:MAIL_COUNT]
    one_shot_entries = [replace(entry, phrasings=entry.phrasings[:1]) for entry in entries]
    initial_data = replace(dataset.training_data, entries=one_shot_entries)
    results = list(replay_history(initial_data, history, MatcherOptions()))
    expected_ids = [expected_id for _, expected_id in history]
    curve = {}
    for end in range(WINDOW_STEP, len(results) + 1, WINDOW_STEP):
        window = slice(max(0, end - WINDOW_SIZE), end)
        curve[end] = compute_reply_metrics(results[window], expected_ids[window]).coverage
    return curve, compute_reply_metrics(results, expected_ids).precision


def main(data_directory, chart_path="docs/matching-learning.png"):
    figure = Figure(figsize=(7.5, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for dataset in load_datasets(data_directory):
        curve, precision = compute_learning_curve(dataset)
        label = (
            f"{dataset.name}: {len(dataset.training_data.entries)} entries, {precision:.1f}% of replies right"
        )
        axes.plot(list(curve), list(curve.values()), label=label)
        print(label, {count: round(curve[count]) for count in (200, 500, 1000, MAIL_COUNT) if count in curve})
    axes.set(
        xlabel="Mails handled", ylabel=f"Coverage of the last {WINDOW_SIZE} mails (%)", xlim=0, ylim=(0, 100)
    )
    axes.set_title("Learning from one phrasing an entry", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(chart_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
