"""The tables of issued exams and of item exposure."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, SQLModel

from wenda_runtime.columns import SERIAL, UtcTime, build_serial_key


class ExamRow(SQLModel, table=True):
    __tablename__ = "exam"
    __table_args__ = (UniqueConstraint("bank", "exam_id", name="exam_name"),)

    id: int = build_serial_key()
    bank: str
    exam_id: str
    title: str
    delivery: str
    forms: int
    candidates: int
    issued_at: datetime = Field(sa_type=UtcTime)
    request: str  # An `ExamRequest`, as JSON.
    is_archived: bool = False


class ExamPartRow(SQLModel, table=True):
    __tablename__ = "exam_part"

    exam: int = Field(primary_key=True, foreign_key="exam.id", sa_type=SERIAL)
    part: int = Field(primary_key=True)
    outcome: str  # One part of an `ExamAssembled`, as JSON.


class ExamItemRow(SQLModel, table=True):
    """A snapshot of an issued item, so that rewording it changes no paper. Only its key can be corrected."""

    __tablename__ = "exam_item"

    exam: int = Field(primary_key=True, foreign_key="exam.id", sa_type=SERIAL)
    item: str = Field(primary_key=True)
    content: str  # An `Item`, as JSON.


class ExposureRow(SQLModel, table=True):
    __tablename__ = "exposure"

    bank: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    papers: int  # The number of issued forms that hold the item.
