"""The rules and objectives of the request language."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, PositiveInt, Tag, model_validator

from wenda_runtime.errors import InvalidValueError
from wenda_runtime.text import build_suggestion

MAX_ABILITIES = 50
MAX_TARGETS = 200

# Plain aliases, because a `type` statement would add a named definition to the published JSON schemas.
Number = Annotated[float, Field(ge=-1e9, le=1e9)]
Ability = Annotated[float, Field(ge=-10, le=10)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
FilterValue = str | bool | int | float
RuleKind = Literal[
    "count",
    "sum",
    "mean",
    "relevance",
    "include",
    "exclude",
    "enemies",
    "together",
    "passages",
    "per_passage",
]

KINDS_WITHOUT_BOUNDS = ("include", "exclude", "enemies", "together")
KINDS_WITH_OF = ("sum", "mean", "relevance")


class RequestModel(BaseModel):
    """Rejects unknown keys with a suggestion, so that a typo cannot silently disable a rule."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                suggestion = build_suggestion(key, cls.model_fields)
                raise InvalidValueError("assembly.unknown_key", key=key, suggestion=suggestion)
        return data


class Range(RequestModel):
    min: Number | None = None
    max: Number | None = None

    @property
    def lower_bound(self) -> float:
        return float("-inf") if self.min is None else self.min

    @property
    def upper_bound(self) -> float:
        return float("inf") if self.max is None else self.max

    @model_validator(mode="after")
    def _validate_bound_order(self) -> Self:
        if self.lower_bound > self.upper_bound:
            raise InvalidValueError("assembly.min_above_max", min=self.lower_bound, max=self.upper_bound)
        return self


def _get_condition_tag(condition: Any) -> str:
    if isinstance(condition, dict | Range):
        return "range"
    return "list" if isinstance(condition, list) else "value"


FilterCondition = Annotated[
    Annotated[Range, Tag("range")]
    | Annotated[list[FilterValue], Tag("list")]
    | Annotated[FilterValue, Tag("value")],
    Discriminator(_get_condition_tag),
]


class Aggregation(RequestModel):
    """A count, sum or mean over the items of a form that match `where`, grouped by `each`."""

    kind: str
    name: str = Field("", max_length=200)
    where: dict[str, FilterCondition] = Field(default_factory=dict)
    each: Name | None = None
    of: Name | None = None
    weight: Name | None = None

    @model_validator(mode="after")
    def _validate_keys_for_kind(self) -> Self:
        if self.of is None and self.kind in KINDS_WITH_OF:
            raise InvalidValueError("assembly.of_required", kind=self.kind)
        if self.of is not None and self.kind not in KINDS_WITH_OF:
            raise InvalidValueError("assembly.of_not_allowed", kind=self.kind)
        if self.weight and self.kind != "mean":
            raise InvalidValueError("assembly.weight_not_allowed")
        return self

    @property
    def field_names(self) -> set[str]:
        """The item fields that the aggregation reads. For `relevance`, `of` is a concept, not a field."""
        names = (self.each, self.weight, None if self.kind == "relevance" else self.of)
        return {*self.where, *filter(None, names)}


class Rule(Aggregation, Range):
    kind: RuleKind
    forms: list[PositiveInt] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _validate_bounds_for_kind(self) -> Self:
        has_bounds = self.min is not None or self.max is not None
        if has_bounds and self.kind in KINDS_WITHOUT_BOUNDS:
            raise InvalidValueError("assembly.bounds_not_allowed", kind=self.kind)
        if not has_bounds and self.kind not in KINDS_WITHOUT_BOUNDS:
            raise InvalidValueError("assembly.bounds_required", kind=self.kind)
        return self


class Target(Aggregation):
    kind: Literal["count", "sum", "mean", "relevance", "information"]
    at: Ability | None = None
    target: Number
    importance: Annotated[float, Field(gt=0, le=1e6)] = 1

    @model_validator(mode="after")
    def _validate_ability(self) -> Self:
        if (self.at is None) == (self.kind == "information"):
            raise InvalidValueError("assembly.ability_mismatch")
        return self


class Discrimination(RequestModel):
    kind: Literal["discrimination"] = "discrimination"


class Information(RequestModel):
    kind: Literal["information"]
    at: list[Ability] = Field(min_length=1, max_length=MAX_ABILITIES)
    combine: Literal["sum", "min"] = "sum"


class ClosestSum(RequestModel):
    kind: Literal["sum"]
    of: Name
    target: Number

    @property
    def targets(self) -> list[Target]:
        return [Target(kind="sum", of=self.of, target=self.target)]


class Balance(RequestModel):
    kind: Literal["balance"]
    targets: list[Target] = Field(min_length=1, max_length=MAX_TARGETS)


class Random(RequestModel):
    kind: Literal["random"] = "random"


Objective = Annotated[Discrimination | Information | ClosestSum | Balance | Random, Discriminator("kind")]
