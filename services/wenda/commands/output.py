"""Command output: text, tables and progress bars for people, or JSON Lines for programs."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import zip_longest
from typing import TYPE_CHECKING

import typer

from wenda_runtime.i18n import LocalizedText, get_locale_language, render_text

if TYPE_CHECKING:
    from wenda_bank.formats.export_losses import ExportLoss

MAX_WRAPPED_ROWS = 500  # Rich takes 0.5 ms to lay out a row.
MAX_ALIGNED_WIDTH = 60
PIPED_TABLE_WIDTH = 160

# Mail and item text is untrusted, and a terminal would interpret these.
_CONTROL_CHARACTERS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)))


def localize_text(text: LocalizedText | str) -> str:
    """Render `text` for the CLI, in the locale's language."""
    return render_text(text, get_locale_language(), "cli")


def print_json(value: object) -> None:
    """Print a plain value, dataclass or pydantic model as one line of JSON. NaN becomes null."""
    from pydantic_core import to_json

    sys.stdout.write(to_json(value, inf_nan_mode="null").decode() + "\n")


def print_text(text: LocalizedText | str, *, to_stderr: bool = False) -> None:
    """Print `text` in the locale's language, without control characters."""
    typer.echo(localize_text(text).translate(_CONTROL_CHARACTERS), err=to_stderr)


def print_result(value: object, as_json: bool, text: LocalizedText | str) -> None:
    """Print `value` as JSON, or else `text`."""
    if as_json:
        print_json(value)
    else:
        print_text(text)


def print_export_result(
    value: dict[str, object], losses: Sequence[ExportLoss], as_json: bool, text: LocalizedText | str
) -> None:
    """Print the result of an export, with what its format loses."""
    print_result(value | {"losses": [loss.to_json() for loss in losses]}, as_json, text)
    if losses and not as_json:
        print_text(LocalizedText("export_loss.heading"))
        for loss in losses:
            print_text(f"  {localize_text(loss.to_text())}")


def print_records(
    records: Sequence[object], columns: Sequence[str], as_json: bool, empty_message: LocalizedText | str
) -> None:
    """Print whole records as JSON, or else the fields named in `columns` as a table."""
    if as_json:
        for record in records:
            print_json(record)
    elif records:
        field_maps = (record if isinstance(record, dict) else vars(record) for record in records)
        headings = [column.removesuffix("_at").replace("_", " ") for column in columns]
        print_table(headings, ([fields[column] for column in columns] for fields in field_maps))
    else:
        print_text(empty_message)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. Cells wrap to the terminal's width, unless there are over `MAX_WRAPPED_ROWS` rows."""
    cells = [list(map(format_value, row)) for row in rows]
    if len(cells) > MAX_WRAPPED_ROWS:
        print_text("\n".join([*filter(None, [title]), *_align_columns([headings, *cells])]))
    else:
        _print_wrapped_table(headings, cells, title)


def format_value(value: object) -> str:
    """Return the text of a table cell. Times are local, and floats have up to three decimals."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value).translate(_CONTROL_CHARACTERS)


def require_confirmation(question: LocalizedText, *, on_stderr: bool = False) -> None:
    """Ask `question`, and abort the command unless the answer is yes."""
    typer.confirm(localize_text(question), abort=True, err=on_stderr)


@contextmanager
def show_progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a callback that advances a progress bar by its argument. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task_id = progress.add_task(escape(label), total=total)
        yield lambda amount: progress.advance(task_id, amount)


def _align_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield padded lines. A cell wider than `MAX_ALIGNED_WIDTH` shifts only the rest of its own line."""
    from rich.cells import cell_len

    split_rows = ([cell.split("\n") for cell in row] for row in rows)
    lines = [line for row in split_rows for line in zip_longest(*row, fillvalue="")]
    widths = [min(max(map(cell_len, column)), MAX_ALIGNED_WIDTH) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        yield "   ".join(cells).rstrip()


def _print_wrapped_table(headings: Sequence[str], rows: Sequence[Sequence[str]], title: str | None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(heading), overflow="fold") for heading in headings)
    table = Table(*columns, title=title and Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else PIPED_TABLE_WIDTH).print(table)
