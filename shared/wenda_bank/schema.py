"""The tables of item banks."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from wenda_runtime.columns import UtcTime


class BankRow(SQLModel, table=True):
    """A bank. A deleted one keeps its row with `edits` 0, because caches rely on versions never repeating."""

    __tablename__ = "bank"

    name: str = Field(primary_key=True)
    version: int
    edits: int  # The number of changes by authors. Unlike `version`, calibration does not increment it.
    is_archived: bool = False


class ItemRow(SQLModel, table=True):
    """An item. Authored and measured values have separate columns, so that neither overwrites the other."""

    __tablename__ = "item"

    bank: str = Field(primary_key=True, foreign_key="bank.name")
    id: str = Field(primary_key=True)
    position: int  # Consecutive only among items of one import.
    authored: str  # An `Item`, as JSON.
    measured: str | None = None  # `Statistics`, as JSON.
    reworded: bool  # Whether the wording has changed since the item was measured.
    draft: str | None = None  # `DraftDetails` as JSON, while the question awaits a teacher's correction.
    is_archived: bool = False
    is_edited: bool = False  # Whether it has been changed other than by an import.
    undone_edition: int = 0  # The highest edition that an undo discarded. Sittings may still refer to it.


class ImportRow(SQLModel, table=True):
    """One import of a file. While it is pending, its entries and images are not part of the bank."""

    __tablename__ = "bank_import"

    id: str = Field(primary_key=True)
    bank: str = Field(index=True)
    file_name: str
    principal: str  # The console user or API token that uploaded the file. Empty for the command line.
    created_at: datetime = Field(sa_type=UtcTime)
    state: str  # An `ImportState`.
    edit_count: int  # The bank's `edits` when the import was planned.
    counts: str  # `ImportCounts`, as JSON.
    problems: str  # `ImportProblems`, as JSON.


class ImportEntryRow(SQLModel, table=True):
    """One question of an import: the row to apply, the row to restore, and a base for later merges."""

    __tablename__ = "import_entry"

    import_id: str = Field(primary_key=True, foreign_key="bank_import.id")
    number: int = Field(primary_key=True)
    item_id: str
    file_id: str  # The id that the file gives the question, if any.
    location: str  # A `Location`, as JSON.
    source_text: str  # HTML.
    outcome: str  # An `Outcome`.
    warning: str | None = None  # A `WarningKind`.
    remark: str | None = None  # The `LocalizedText` that explains `warning`, as JSON.
    is_base: bool  # Whether later imports merge against this version of the question.
    # These four are each an `Item`, as JSON.
    parsed: str | None = None  # As the file has it. `None` if it equals `merged`.
    merged: str | None = None  # As it is stored. `None` if the import leaves the item as it is.
    overwritten: str | None = None  # As it would be stored if the file took precedence.
    previous: str | None = None  # As it was stored. `None` for a new item.
    change: str | None = None  # How `merged` differs from `previous`: a `ChangeKind`.
    draft: str | None = None
    previous_draft: str | None = None
    previous_measured: str | None = None
    previous_reworded: bool | None = None


class ImportImageRow(SQLModel, table=True):
    """An image of a pending import."""

    __tablename__ = "import_image"

    import_id: str = Field(primary_key=True, foreign_key="bank_import.id")
    name: str = Field(primary_key=True)
    content: bytes


class ImageRow(SQLModel, table=True):
    __tablename__ = "image"

    bank: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    content: bytes


class PredictionRow(SQLModel, table=True):
    """An item's predictions. In their own table they are never exported or stored as authored values."""

    __tablename__ = "item_prediction"

    bank: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    edition: int  # The only edition for which they are valid.
    predictions: str  # A `Prediction` for each field, as JSON.
