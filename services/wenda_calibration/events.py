"""The events that calibration consumes and publishes, and its queues."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from wenda_calibration.analysis_result import AnalysisResult
from wenda_runtime.bus.handlers import Queue
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.events import Message
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.stored_models import STORED_MODEL_CONFIG
from wenda_runtime.text import suggest_name

# Plain aliases: a `type` statement would add named definitions to the published JSON schemas.
Identifier = Annotated[str, Field(min_length=1, max_length=200)]
Label = Annotated[str, Field(max_length=200)]
# Some platforms write year 1 or 9999 for "no date", and converting those to UTC can overflow.
ClosingTime = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 2, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class _LmsInput(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_misspelled_fields(cls, data: object) -> object:
        """An LMS may add its own fields, but ignoring a misspelled `closes_at` would change the result."""
        for name in data.keys() - cls.model_fields.keys() if isinstance(data, dict) else ():
            if suggestion := _suggest_field(name[:40], cls):
                raise InvalidValueError("sitting.misspelled_field", name=name[:40], suggestion=suggestion)
        return data


@lru_cache(maxsize=256)
def _suggest_field(name: str, model: type[BaseModel]) -> str | None:
    return suggest_name(name, model.model_fields, cutoff=0.87)


class CandidateResult(_LmsInput):
    candidate: Identifier
    scores: dict[str, float | None]  # A missing item was not presented, and `None` is not graded yet.
    # As printed on the candidate's paper. Wenda scores a choice that has no score.
    choices: dict[str, Label | list[Label] | None] = {}
    seconds: dict[str, float | None] = {}
    form: Label | None = None
    group: Label | None = None
    name: Label | None = None
    number: Label | None = None  # The seat number.
    marked_absent: bool = False  # Deletes their earlier scores, even with `keep_other_scores`.
    graded_at: AwareDatetime | None = None


class ResultsGraded(_LmsInput, Message):
    type = "results.graded"
    bank: Identifier
    exam_id: Identifier
    sitting_id: Identifier | None = None
    closes_at: ClosingTime | None = None
    final: bool | None = None
    graded_at: AwareDatetime | None = None
    points: dict[str, Annotated[PositiveFloat, Field(le=1e6)]] = {}
    keep_other_scores: bool = False  # A row replaces only the scores that it has, not the earlier row.
    # Whether the part may change stored scores. By default it may, unless they came from an uploaded file.
    allow_replace: bool | None = None
    results: list[CandidateResult]


class ResultsAccepted(Message):
    model_config = STORED_MODEL_CONFIG

    type = "results.accepted"
    bank: str
    exam_id: str
    sitting_id: str
    rows: int
    closes_at: datetime | None
    calibrating: bool  # Whether `items.calibrated` follows now.


class ResultsRejected(Message):
    model_config = STORED_MODEL_CONFIG

    type = "results.rejected"
    bank: str | None
    exam_id: str | None
    sitting_id: str | None
    cause: str  # In English.
    message: LocalizedText | None = None  # `cause` for any language.


class SittingHold(BaseModel):
    """Why a sitting waits for a teacher to accept or withdraw it, instead of updating the bank."""

    model_config = STORED_MODEL_CONFIG

    cause: str  # In English.
    message: LocalizedText  # `cause` for any language.
    item_ids: list[str]  # The items whose scores contradict their history.


class ItemsCalibrated(AnalysisResult, Message):
    type = "items.calibrated"
    bank: str
    exam_id: str
    sitting_id: str
    revision: int
    bank_version: int
    hold: SittingHold | None = None
    recomputed: tuple[str, ...] = ()  # The later sittings that were fitted together with this one.
    part: int = 1
    parts: int = 1


class SittingDue(Message):
    """A request to update the bank from a sitting."""

    model_config = STORED_MODEL_CONFIG

    type = "sitting.due"
    bank: str
    exam_id: str
    sitting_id: str
    closes_at: datetime | None = None  # Set on the event that is scheduled for the closing time.


class SittingWithdrawn(Message):
    model_config = STORED_MODEL_CONFIG

    type = "sitting.withdrawn"
    bank: str
    sitting_id: str
    bank_version: int


class PaperOptionOrders(BaseModel):
    candidate: str
    options: dict[str, str] = {}  # For each shuffled item, the bank's letters in printed order.


class AssembledPapers(Message):
    """The fields of assembly's `exam.assembled` that calibration reads."""

    type = "exam.assembled"
    bank: str | None = None
    exam_id: str | None = None
    dry_run: bool = False
    papers: tuple[PaperOptionOrders, ...] = ()


RESULTS_QUEUE = Queue("calibration.results", ResultsGraded, batch_size=5)  # A part may have 16 MiB.
SITTING_DUE_QUEUE = Queue("calibration.due", SittingDue, batch_size=1)
PAPERS_QUEUE = Queue("calibration.papers", AssembledPapers, batch_size=10)
QUEUES: tuple[Queue[Message], ...] = (RESULTS_QUEUE, SITTING_DUE_QUEUE, PAPERS_QUEUE)
