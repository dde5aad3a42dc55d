"""The `exam.requested` message, and its limits."""

from collections import Counter
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from wenda_assembly.messages.rules import (
    Aggregation,
    Balance,
    ClosestSum,
    Discrimination,
    Name,
    Objective,
    RequestModel,
    Rule,
)
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.events import Message

MAX_RULES = 2000
MAX_FORMS = 200
MAX_CANDIDATES = 20_000
MAX_TIME_LIMIT_SECONDS = 300
BASE_TIME_LIMIT_SECONDS = 2.0
SECONDS_PER_CANDIDATE = 0.01
DEFAULT_DIFFICULTY_TOLERANCE = 0.05


class Avoid(RequestModel):
    """Earlier exams on the same bank, whose items are excluded from this one."""

    exams: list[Name] = Field(default_factory=list, max_length=1000)
    recent: Annotated[int, Field(ge=0, le=1000)] = 0


class ExamRequest(RequestModel, Message):
    type: ClassVar[str] = "exam.requested"

    bank: Name | None = None
    exam_id: Name | None = None
    title: str = Field("", max_length=500)
    rules: list[Rule] = Field(default_factory=list, max_length=MAX_RULES)
    objective: Objective = Discrimination()

    forms: Annotated[int, Field(ge=1, le=MAX_FORMS)] = 1
    max_overlap: Annotated[int, Field(ge=0, le=10**6)] | None = None
    min_uses: Annotated[int, Field(ge=0, le=10**6)] = 0
    max_uses: Annotated[int, Field(ge=1, le=10**6)] | None = None
    max_exposure: Annotated[int, Field(ge=1, le=10**9)] | None = None
    avoid: Avoid | None = None

    delivery: Literal["same", "shuffled", "individual"] = "same"
    candidates: list[Name] = Field(default_factory=list, max_length=MAX_CANDIDATES)
    tolerance: Annotated[float, Field(gt=0, le=1)] | None = None
    sections: Name | None = "type"

    method: Literal["auto", "clfg", "fifg", "genetic", "shuffle", "draw", "exhaustive"] = "auto"
    seed: Annotated[NonNegativeInt, Field(lt=2**64)] | None = None
    iterations: PositiveInt | None = None
    time_limit: Annotated[float, Field(gt=0, le=MAX_TIME_LIMIT_SECONDS)] | None = None
    dry_run: bool = False

    @property
    def form_count(self) -> int:
        return len(self.candidates) if self.delivery == "individual" else self.forms

    @property
    def overlap_limit(self) -> int | None:
        """The maximum number of items that two forms may share. By default, parallel forms are disjoint."""
        allows_overlap = self.max_uses is not None or self.delivery == "individual"
        return 0 if self.max_overlap is None and not allows_overlap else self.max_overlap

    @property
    def difficulty_tolerance(self) -> float | None:
        """The largest difference between two forms' expected scores, as a fraction of the points."""
        return self.tolerance or (DEFAULT_DIFFICULTY_TOLERANCE if self.delivery == "individual" else None)

    @property
    def time_limit_seconds(self) -> float:
        return self.time_limit or BASE_TIME_LIMIT_SECONDS + SECONDS_PER_CANDIDATE * len(self.candidates)

    @property
    def aggregations(self) -> list[Aggregation]:
        """The rules, and the objective's targets."""
        targets = self.objective.targets if isinstance(self.objective, Balance | ClosestSum) else []
        return [*self.rules, *targets]

    @property
    def has_exposure_constraints(self) -> bool:
        return self.max_exposure is not None or any(
            "exposure" in aggregation.field_names for aggregation in self.aggregations
        )

    @property
    def has_coupled_forms(self) -> bool:
        """Whether the constraints between forms require simultaneous rather than sequential assembly."""
        return self.overlap_limit is not None or self.min_uses > 0 or any(rule.forms for rule in self.rules)

    @field_validator("rules")
    @classmethod
    def _assign_default_names(cls, rules: list[Rule]) -> list[Rule]:
        return [
            rule if rule.name else rule.model_copy(update={"name": f"rule {number}"})
            for number, rule in enumerate(rules, 1)
        ]

    @field_validator("candidates")
    @classmethod
    def _reject_duplicate_candidates(cls, candidates: list[str]) -> list[str]:
        for candidate, count in Counter(candidates).most_common(1):
            if count > 1:
                raise InvalidValueError("assembly.duplicate_candidate", candidate=candidate, count=count)
        return candidates

    @model_validator(mode="after")
    def _validate_delivery_and_forms(self) -> Self:
        if self.delivery != "same" and not self.candidates:
            raise InvalidValueError("assembly.candidates_required", delivery=self.delivery)
        if self.delivery == "individual" and self.forms not in (1, self.form_count):
            raise InvalidValueError("assembly.forms_not_allowed")
        if self.form_count > MAX_FORMS and self.has_coupled_forms:
            raise InvalidValueError("assembly.too_many_coupled_forms", max_forms=MAX_FORMS)
        for rule in self.rules:
            if rule.forms and max(rule.forms) > self.form_count:
                raise InvalidValueError(
                    "assembly.rule_form_out_of_range",
                    rule=rule.name,
                    form=max(rule.forms),
                    form_count=self.form_count,
                )
        return self
