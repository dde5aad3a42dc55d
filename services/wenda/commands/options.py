"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON, one value a line.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Show what would be stored, and store nothing.")]
SkipInvalidFlag = Annotated[
    bool, typer.Option("--skip-faulty", help="Import the valid rows of a file that has errors.")
]
ArchivedFlag = Annotated[bool, typer.Option("--archived", help="Show the archived ones instead.")]
EncodingOption = Annotated[
    str | None, typer.Option(help="A text file's encoding, such as big5 or gbk. By default it is detected.")
]
KeyFileOption = Annotated[
    Path | None, typer.Option("--key", help="Columns item and key; the cells are then options.")
]
OmittedCodeOption = Annotated[
    str | None, typer.Option("--omitted", help="With --key, the code for an omitted answer.")
]
