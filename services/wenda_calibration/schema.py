"""The tables of the calibration service."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from wenda_runtime.columns import SERIAL, UtcTime, build_serial_key


class SittingRow(SQLModel, table=True):
    """One administration of an exam."""

    __tablename__ = "sitting"
    __table_args__ = (UniqueConstraint("bank", "sitting_id", name="uq_sitting"),)

    id: int = build_serial_key()
    bank: str
    sitting_id: str
    exam_id: str
    opened_at: datetime = Field(sa_type=UtcTime)
    closes_at: datetime | None = Field(default=None, sa_type=UtcTime)
    closed_at: datetime | None = Field(default=None, sa_type=UtcTime)
    withdrawn: bool = False
    points: str = "{}"  # The maximum points that its parts have stated, by item id, as JSON.
    parts: int = 0
    counted_parts: int = 0  # How many of `parts` `result` includes.
    held: bool = False  # Whether `result` contradicts its items' history, and so has not updated the bank.
    accepted_parts: int = 0  # The value of `parts` when a teacher last accepted the held sitting.
    position: str | None = None  # See `compute_closing_position`. `None` unless the bank includes it.
    revision: int = 0
    candidates: int = 0
    result: str | None = None  # `ItemsCalibrated`, as JSON.

    @property
    def is_closed(self) -> bool:
        return self.closed_at is not None

    @property
    def is_accepted(self) -> bool:
        """Whether a teacher has accepted the current results. A later part is checked again."""
        return self.accepted_parts == self.parts

    @property
    def is_result_outdated(self) -> bool:
        return self.counted_parts < self.parts or (self.held and self.is_accepted)

    def close(self, current_time: datetime) -> None:
        """Close the sitting at `current_time`, or at `closes_at` if that has already passed."""
        self.closed_at = self.closed_at or min(current_time, self.closes_at or current_time)


class SittingPartRow(SQLModel, table=True):
    """One accepted `results.graded` event. `sittings.part_codec` defines the format."""

    __tablename__ = "sitting_part"

    sitting: int = Field(primary_key=True, foreign_key="sitting.id", sa_type=SERIAL)
    number: int = Field(primary_key=True)
    header: str
    cells: bytes


class SittingSenderRow(SQLModel, table=True):
    """An LMS that has sent results of a sitting over AMQP, and so gets the sitting's later events."""

    __tablename__ = "sitting_sender"

    sitting: int = Field(primary_key=True, foreign_key="sitting.id", ondelete="CASCADE", sa_type=SERIAL)
    requester: str = Field(primary_key=True)


class SittingEvidenceRow(SQLModel, table=True):
    """A live sitting's part in the joint calibration. `sittings.evidence` defines the format."""

    __tablename__ = "sitting_evidence"

    sitting: int = Field(primary_key=True, foreign_key="sitting.id", sa_type=SERIAL)
    bank: str = Field(index=True)
    population: str  # The `Population` in the latest fit, as JSON. Empty if the sitting measured no item.
    item_statistics: str
    cells: bytes


class ItemStateRow(SQLModel, table=True):
    """What all live sittings together show about one edition of an item."""

    __tablename__ = "item_state"

    bank: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    edition: int = Field(primary_key=True)
    state: str  # `ItemCalibrationState`, as JSON.


class ItemHistoryRow(SQLModel, table=True):
    """One sitting's result for one item."""

    __tablename__ = "item_history"
    __table_args__ = (Index("ix_item_history_item", "bank", "item", "edition", "position"),)

    sitting: int = Field(primary_key=True, foreign_key="sitting.id", sa_type=SERIAL)
    item: str = Field(primary_key=True)
    bank: str
    edition: int
    position: str
    findings: str  # `ItemFindings`, as JSON.
    calibration_state: str  # The item's `ItemCalibrationState` after this sitting, as JSON.


class ItemClearanceRow(SQLModel, table=True):
    """A teacher's confirmation that the key of this edition of an item is correct."""

    __tablename__ = "item_clearance"

    bank: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    edition: int = Field(primary_key=True)
    cleared_at: datetime = Field(sa_type=UtcTime)


class OptionOrderRow(SQLModel, table=True):
    """The option order on one candidate's shuffled paper."""

    __tablename__ = "option_order"

    bank: str = Field(primary_key=True)
    exam_id: str = Field(primary_key=True)
    candidate: str = Field(primary_key=True)
    orders: str  # For each shuffled item, the bank's letters in printed order, as JSON.
