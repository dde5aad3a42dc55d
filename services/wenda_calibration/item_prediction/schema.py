"""The table of item prediction."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from wenda_runtime.columns import UtcTime


class PredictionRunRow(SQLModel, table=True):
    """A bank's latest prediction run."""

    __tablename__ = "prediction_run"

    bank: str = Field(primary_key=True)
    started_at: datetime = Field(sa_type=UtcTime)
    bank_version: int | None = None  # The version for which the stored predictions are up to date.
