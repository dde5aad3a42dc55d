"""The responses to an exam request. `ExamAssembled` is also the stored format of an exam.

Each text field is in English, and its `localized_` counterpart holds the same text for any language. Stored
exams and events may lack the counterpart, so front ends render the `_text` and `_texts` properties.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field
from pydantic_core import to_json

from wenda_runtime.events import MAX_RESPONSE_BYTES, Message, join_parts, split_into_parts
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.stored_models import STORED_MODEL_CONFIG

ENVELOPE_BYTES = 4096


class Section(BaseModel):
    """The next `count` items of a form."""

    model_config = STORED_MODEL_CONFIG

    title: str
    count: int
    points: float


class Form(BaseModel):
    model_config = STORED_MODEL_CONFIG

    form: int
    items: list[str]
    points: list[float]
    sections: list[Section]
    objective: float | None
    difficulty: float  # A typical candidate's expected score, as a fraction of the points.
    rules: dict[str, float | dict[str, float] | None]
    minutes: float | None = None  # The expected answer time. `None` in an exam stored by release 0.1.0.
    default_counts: dict[str, int] = Field(default_factory=dict)  # By field, the items that lack a value.


class Paper(BaseModel):
    """A form as one candidate sees it."""

    model_config = STORED_MODEL_CONFIG

    candidate: str
    form: int
    items: list[str]
    options: dict[str, str] = Field(default_factory=dict)  # The bank's letters, in printed order.
    keys: dict[str, str] = Field(default_factory=dict)  # In printed letters.


class Default(BaseModel):
    """The default value that was used for a field that these items lack."""

    model_config = STORED_MODEL_CONFIG

    value: float | str
    items: list[str]


class ExamAssembled(Message):
    model_config = STORED_MODEL_CONFIG

    type: ClassVar[str] = "exam.assembled"
    split_fields: ClassVar[tuple[str, ...]] = ("forms", "papers")  # The lists that are spread over parts.

    status: Literal["assembled"] = "assembled"
    bank: str | None
    exam_id: str | None
    title: str
    bank_version: int | None
    dry_run: bool
    delivery: str
    method: str
    seed: int
    objective: float | None
    bound: float | None
    optimal: bool
    seconds: float
    notes: list[str]
    localized_notes: list[LocalizedText] = Field(default_factory=list)
    part: int = 1
    parts: int = 1
    defaults: dict[str, Default]
    predicted: list[str] = Field(default_factory=list)  # Items with a predicted value in some field.
    forms: list[Form]
    papers: list[Paper]

    @property
    def note_texts(self) -> Sequence[LocalizedText | str]:
        return self.localized_notes or self.notes

    def count_item_uses(self) -> Counter[str]:
        """Return the number of forms that hold each item, by id."""
        return Counter(item_id for form in self.forms for item_id in form.items)

    def to_parts(self) -> list[Self]:
        """Split into parts that each fit one event. Only the first has `defaults` and `predicted`."""
        first_header = self.model_copy(update={"forms": [], "papers": []})
        header = first_header.model_copy(update={"defaults": {}, "predicted": []})
        header_bytes = len(to_json(header))
        entries: list[Form | Paper] = [*self.forms, *self.papers]
        batches = list(
            split_into_parts(
                entries,
                MAX_RESPONSE_BYTES - ENVELOPE_BYTES - header_bytes,
                lambda entry: len(to_json(entry)) + 1,
                reserved_bytes=len(to_json(first_header)) - header_bytes,
            )
        )
        return [
            (first_header if number == 1 else header).model_copy(
                update={
                    "part": number,
                    "parts": len(batches),
                    "forms": [entry for entry in batch if isinstance(entry, Form)],
                    "papers": [entry for entry in batch if isinstance(entry, Paper)],
                }
            )
            for number, batch in enumerate(batches, 1)
        ]

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Join the result of `to_parts`, given in any order."""
        ordered_parts = sorted(parts, key=lambda part: part.part)
        fields = join_parts([dict(part) for part in ordered_parts], cls.split_fields)
        return ordered_parts[0].model_copy(update=fields)


class Relaxation(BaseModel):
    """The smallest change to one bound of a rule that resolves a conflict."""

    model_config = STORED_MODEL_CONFIG

    rule: str
    rule_number: int  # Counted from 1, because names need not be unique.
    bound: Literal["min", "max"]
    value: float
    is_proven: bool  # Otherwise `value` works, but a smaller change might too.


class ExamRejected(Message):
    model_config = STORED_MODEL_CONFIG

    type: ClassVar[str] = "exam.rejected"

    status: Literal["infeasible", "not_found", "invalid"]
    bank: str | None = None
    exam_id: str | None = None
    reason: str
    localized_reason: LocalizedText | None = None
    conflict: list[str] = Field(default_factory=list)
    advice: list[str] = Field(default_factory=list)
    localized_advice: list[LocalizedText] = Field(default_factory=list)
    relaxations: list[Relaxation] = Field(default_factory=list)
    seconds: float | None = None

    @classmethod
    def from_texts(cls, reason: LocalizedText, advice: Sequence[LocalizedText] = (), **fields: Any) -> Self:
        """Build a rejection with both the English and the localized form of `reason` and `advice`."""
        return cls(
            reason=str(reason),
            localized_reason=reason,
            advice=[str(text) for text in advice],
            localized_advice=list(advice),
            **fields,
        )

    @property
    def reason_text(self) -> LocalizedText | str:
        return self.localized_reason or self.reason

    @property
    def advice_texts(self) -> Sequence[LocalizedText | str]:
        return self.localized_advice or self.advice


type ExamResponse = ExamAssembled | ExamRejected
