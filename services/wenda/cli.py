"""The `wenda` command. It exits with 0 on success, 1 if a valid request has no result, 2 on invalid input."""

import io
import sys

import typer

from wenda.commands import (
    assembly,
    backup,
    bank,
    calibration,
    conversation,
    customer,
    faq,
    lms,
    mail,
    operations,
    prediction,
    results,
    services,
    template,
    user,
)
from wenda.commands.output import localize_text, print_text
from wenda_runtime.errors import DatabaseConnectionError, InvalidInputError
from wenda_runtime.gc_tuning import tune_gc_for_command

app = typer.Typer(
    help="Wenda answers support mail, assembles exams and calibrates items.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    services,
    faq,
    mail,
    conversation,
    customer,
    template,
    bank,
    results,
    assembly,
    calibration,
    prediction,
    user,
    lms,
    operations,
    backup,
):
    app.add_typer(module.app)


def main() -> None:
    """Run the command line. Invalid input is reported on standard error, in the locale's language."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # Windows pipes default to a code page without Chinese.
    try:
        with tune_gc_for_command():
            app()
    except (InvalidInputError, DatabaseConnectionError) as error:
        print_text(f"wenda: {localize_text(error.message)}", to_stderr=True)
        sys.exit(2)
