"""`wenda template`: an example file for each kind of import."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wenda.commands.options import JsonFlag
from wenda.commands.output import print_result
from wenda_runtime.errors import ConflictError
from wenda_runtime.i18n import Language

app = typer.Typer()


@app.command("template")
def write_template(
    kind: Literal["bank", "scores", "long-scores", "options", "key"],
    file: Annotated[
        Path, typer.Argument(help="Ends in .xlsx or .csv; for a bank, also .docx, .xml, .gift or .aiken.")
    ],
    language: Language = "en",
    as_json: JsonFlag = False,
) -> None:
    """Write a file to fill in and import, with examples to replace."""
    from wenda_bank.formats.templates import build_template
    from wenda_runtime.files import write_file

    if file.exists():
        raise ConflictError("cli.file_exists", path=str(file))
    write_file(file, build_template(kind, file.suffix.lower(), language))
    print_result({"file": file}, as_json, f"Wrote {file}.")
