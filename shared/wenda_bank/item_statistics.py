"""An item's classical statistics and IRT parameters."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from wenda_runtime.stored_models import STORED_MODEL_CONFIG

# Plain aliases: a `type` statement would add named definitions to the published JSON schemas.
IrtModelName = Literal["rasch", "2pl", "3pl", "gpcm", "graded", "continuous"]
Proportion = Annotated[float, Field(ge=0, le=1)]


class Statistics(BaseModel):
    """What an author may estimate and calibration may replace. IRT parameters are logistic, with D = 1."""

    model_config = STORED_MODEL_CONFIG | ConfigDict(frozen=True, allow_inf_nan=False)

    discrimination: Annotated[float, Field(ge=-1, le=1)] | None = None
    p: Proportion | None = None
    seconds: NonNegativeFloat | None = None
    model: IrtModelName | None = None
    a: float | None = None
    b: float | None = None
    c: Proportion | None = None
    steps: tuple[float, ...] = ()
    held: bool = False  # Excluded from new exams until a teacher clears it.
