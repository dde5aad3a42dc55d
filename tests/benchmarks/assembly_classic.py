"""The classic experiment, as a table and a chart: python -m tests.benchmarks.assembly_classic [CHART.svg]."""

import sys

import numpy as np
from matplotlib.figure import Figure

from tests.benchmarks.assembly_instances import build_range_rule, generate_items
from wenda_assembly.assembler import assemble_exam, warm_up_kernels
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.model.item_pool import ItemPool

RUN_COUNT = 20
BANK_SIZES = (25, 40, 250, 1000, 4000)
EXPERIMENTS = [("clfg", 30), ("clfg", 60), ("clfg", 120), ("fifg", 10), ("fifg", 20)]  # Minutes or items.
SERIES_LABELS = ("classic GA", "random choice", "default")


def collect_objective_values(pool, method, rules, iterations):
    """Return the objective value of each of `RUN_COUNT` runs that found a feasible form."""
    responses = (
        assemble_exam(pool, ExamRequest(rules=rules, method=method, seed=seed, iterations=iterations))
        for seed in range(RUN_COUNT)
    )
    return [response.objective for response in responses if response.status == "assembled"]


def compare_methods(pool, method, length):
    """Return each series' mean discrimination, the GA's feasible runs, and whether the default is optimal."""
    concept_rules = [
        {"kind": "relevance", "of": concept, "min": 2} for concept in list(pool.concept_index)[:4]
    ]
    if method == "clfg":
        rules = [build_range_rule("sum", length, 1.25 * length, of="minutes"), *concept_rules]
        item_count = round(1.125 * length / pool.get_numbers("minutes").mean())
    else:
        rules, item_count = [build_range_rule("count", length, length), *concept_rules], length
    default_response = assemble_exam(pool, ExamRequest(rules=rules, seed=0, time_limit=0.5))
    if default_response.status != "assembled":
        return None
    genetic_values = collect_objective_values(pool, method, rules, 1500)
    sampling_rules = [*rules, build_range_rule("count", item_count, item_count)]
    random_values = collect_objective_values(pool, "draw", sampling_rules, 30)
    means = [np.mean(genetic_values or np.nan), np.mean(random_values or np.nan), default_response.objective]
    return means, len(genetic_values), default_response.optimal


def main(chart_path=None):
    warm_up_kernels()
    pools = {size: ItemPool(generate_items(size, np.random.default_rng(size))) for size in BANK_SIZES}
    figure = Figure(figsize=(12, 3), layout="constrained")
    print("| Method | Items | GA (valid runs) | Random choice | Best |\n| --- | --- | --- | --- | --- |")
    subplots = figure.subplots(1, len(EXPERIMENTS), sharey=True)
    for (method, length), axes in zip(EXPERIMENTS, subplots, strict=True):
        title = f"{method.upper()}, {length} {'minutes' if method == 'clfg' else 'items'}"
        results = {
            size: result for size, pool in pools.items() if (result := compare_methods(pool, method, length))
        }
        for size, ((genetic_mean, random_mean, best_value), feasible_count, is_optimal) in results.items():
            print(
                f"| {title} | {size} | {genetic_mean:.3f} ({feasible_count}) | {random_mean:.3f} "
                f"| {best_value:.3f}{'' if is_optimal else '*'} |"
            )
        series = [means for means, _, _ in results.values()]
        axes.semilogx(list(results), series, marker="o", label=SERIES_LABELS)
        axes.set(title=title, xlabel="items in the bank")
    figure.axes[0].set_ylabel("mean discrimination")
    figure.axes[0].legend()
    if chart_path:
        figure.savefig(chart_path, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
