"""An item's IRT model and the distribution of its parameters. Both are stored as JSON in `item_history`."""

from dataclasses import dataclass
from typing import Literal

from pydantic import with_config

from wenda_bank.item_statistics import IrtModelName

type PriorName = Literal["auto", "fixed", "none"]

POLYTOMOUS_MODELS: tuple[IrtModelName, ...] = ("gpcm", "graded")
AUTHORED_SCALE_ID = ""


@with_config(extra="forbid")
@dataclass(frozen=True)
class ItemModel:
    """The response function that an item follows."""

    name: IrtModelName
    step_count: int = 1  # The number of score categories, minus 1.
    has_guessing: bool = False


@with_config(extra="forbid")
@dataclass(frozen=True)
class ParameterDistribution:
    """A multivariate normal distribution over (log a, each step's b, and logit c if the model has one).

    An item's posterior in the bank is its prior in the analysis of a further sitting.
    """

    model: ItemModel
    mean: list[float]
    covariance: list[list[float]]
    scale_id: str = AUTHORED_SCALE_ID  # Distributions are comparable only on the same ability scale.
    is_authored: bool = False
