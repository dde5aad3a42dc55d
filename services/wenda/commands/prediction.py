"""`wenda predict`: supervised learning on any table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenda.commands.options import JsonFlag
from wenda.commands.output import print_json, print_table, print_text, show_progress
from wenda_calibration import api as calibration
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

MAX_PRINTED_IMPORTANCES = 10
MAX_HIDDEN_UNITS = 500

app = typer.Typer()


@app.command("predict")
def predict_column(
    train: Annotated[Path, typer.Argument(help="A table whose target column is filled in.")],
    new: Annotated[Path, typer.Argument(help="The rows to predict, with the same other columns.")],
    target: Annotated[str, typer.Option(help="The column to predict: numbers, or classes.")],
    method: Annotated[Literal["network", "tree"], typer.Option(case_sensitive=False)] = "network",
    ignored_columns: Annotated[
        list[str] | None, typer.Option("--ignore", help="A column not to use as a feature. May be repeated.")
    ] = None,
    is_classification: Annotated[
        bool, typer.Option("--classes", help="The target's numbers are classes.")
    ] = False,
    hidden_sizes: Annotated[
        str, typer.Option("--hidden", help="Hidden units: auto, mean, root, or sizes like 12 or 12,6.")
    ] = "auto",
    scaling: Annotated[
        Literal["standard", "range"], typer.Option(help="How a network's inputs are scaled.")
    ] = "standard",
    tree_count: Annotated[int, typer.Option("--trees", min=1, max=30, help="How many trees to average.")] = 3,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    output_path: Annotated[
        Path | None, typer.Option("--output", help="Write NEW with its predictions: .csv or .xlsx.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn one column of any table from the others, and predict it for new rows."""
    from wenda_runtime.tabular import write_table

    if output_path:
        _validate_output_path(output_path, input_paths=(train, new))
    network = calibration.MlpEstimator(_parse_hidden_sizes(hidden_sizes), scaling=scaling, seed=seed)
    estimator = (
        network if method == "network" else calibration.ModelTreeEstimator(tree_count=tree_count, seed=seed)
    )
    dataset = calibration.read_dataset(train, new, target, ignored_columns or (), is_classification)
    with show_progress(f"Fitting the {method}", total=1) as on_progress:
        result = calibration.fit_and_predict(dataset, estimator, on_progress)
    table, heading = dataset.new_table, f"predicted {target}"
    if output_path:
        predictions: Sequence[float | str] = result.predictions
        pairs = zip(table.rows, predictions, strict=True)
        write_table(output_path, [*table.raw_header, heading], [[*row, value] for row, value in pairs])
    if as_json:
        print_json(result)
    elif output_path:
        _print_evaluation(result, target)
        print_text(f"Wrote {len(table):,} predictions to {output_path}.")
    else:
        print_table(
            ("row", heading), zip(table.row_numbers, map(_format_number, result.predictions), strict=True)
        )
        _print_evaluation(result, target)


def _validate_output_path(path: Path, input_paths: tuple[Path, ...]) -> None:
    from wenda_runtime.tabular import TABLE_SUFFIXES

    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InvalidInputError("cli.invalid_output_suffix", path=str(path), suffixes=list(TABLE_SUFFIXES))
    if path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
        raise InvalidInputError("cli.output_is_input", path=str(path))


def _parse_hidden_sizes(text: str) -> calibration.HiddenSizeRule | tuple[int, ...]:
    match text:
        case "auto" | "mean" | "root":
            return text
    if re.fullmatch(r"\d{1,9}(, ?\d{1,9})?", text):
        sizes = tuple(map(int, text.split(",")))
        if all(1 <= size <= MAX_HIDDEN_UNITS for size in sizes):
            return sizes
    raise InvalidInputError("cli.invalid_hidden_sizes", max_size=MAX_HIDDEN_UNITS)


def _print_evaluation(result: calibration.TablePrediction, target: str) -> None:
    metrics = dict(result.metrics)
    title = f"On {metrics.pop('rows'):,} held-out rows"
    if classes := metrics.get("classes"):
        rows = ([name, *counts] for name, counts in zip(classes, metrics["confusion"], strict=True))
        print_table(("true \\ predicted", *classes), rows, f"{title}, {metrics['accuracy']:.1%} right")
    else:
        headings = ("RMSE", "MAD", "MAPE %", "mean error", "SD ratio", "R²")
        print_table(headings, [list(map(_format_number, metrics.values()))], title)
    print_table(
        ("column", "error without it, over error with it"),
        ((feature.column, feature.error_ratio) for feature in result.importance[:MAX_PRINTED_IMPORTANCES]),
    )
    if result.rules and result.rules[-1].tree > 1:
        print_text(LocalizedText("cli.rules_are_averaged"))
    for rule in result.rules:
        print_text(rule.to_message(target))
    for note in result.notes:
        print_text(note)


def _format_number(value: object) -> object:
    """Format a float with six significant digits, because a target may have any scale."""
    return f"{value:.6g}" if isinstance(value, float) else value
