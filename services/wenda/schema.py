"""The tables of all packages. Importing a schema module registers its tables in SQLModel's metadata."""

from sqlalchemy import Table
from sqlmodel import SQLModel

import wenda_assembly.schema
import wenda_bank.schema
import wenda_calibration.item_prediction.schema
import wenda_calibration.schema
import wenda_console.schema
import wenda_mail.schema
import wenda_runtime.db.schema

SCHEMA_MODULES = (
    wenda_assembly.schema,
    wenda_bank.schema,
    wenda_calibration.item_prediction.schema,
    wenda_calibration.schema,
    wenda_console.schema,
    wenda_mail.schema,
    wenda_runtime.db.schema,
)


def list_tables() -> list[Table]:
    """Return every table, each after the tables that its foreign keys refer to."""
    return SQLModel.metadata.sorted_tables
