"""The result of analyzing a score matrix, as it is stored and published in `items.calibrated`."""

from typing import Literal, Self

from pydantic import BaseModel

from wenda_bank.item_statistics import IrtModelName, Statistics
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.stored_models import STORED_MODEL_CONFIG

FlagKind = Literal[
    "mis-keyed", "negative-discrimination", "dead-distractor", "drift", "misfit", "bias", "no-variation"
]

KEY_FLAG_KINDS = ("mis-keyed", "negative-discrimination")
IRT_FLAG_KINDS = ("drift", "misfit")
_IRT_NOTE_CODES = ("calibration.unlinked_scale", "calibration.not_converged", "calibration.unobserved_scores")


class Flag(BaseModel):
    """A warning about one item."""

    model_config = STORED_MODEL_CONFIG

    kind: FlagKind
    text: str  # In English.
    subject: str | None = None  # The likely key, the nonfunctioning distractor, or the focal group.
    message: LocalizedText | None = None  # `text` for any language. Flags stored by release 0.1.0 have none.

    @classmethod
    def from_message(cls, kind: FlagKind, message: LocalizedText, subject: str | None = None) -> Self:
        return cls(kind=kind, text=str(message), subject=subject, message=message)


class OptionPull(BaseModel):
    """How often one option was chosen, overall and in each quartile of the total score."""

    model_config = STORED_MODEL_CONFIG

    option: str  # Empty for candidates who omitted the item.
    is_key: bool
    n: int
    by_quarter: list[float]  # The proportion who chose the option in each quartile, from the lowest.


class ItemFindings(BaseModel):
    """One item's statistics and flags in one sitting."""

    model_config = STORED_MODEL_CONFIG

    id: str
    n: int
    points: float
    p: float | None = None
    discrimination: float | None = None
    mean_fraction: float | None = None  # The plain mean of score / points, over all candidates.
    item_rest: float | None = None
    seconds: float | None = None
    model: IrtModelName | None = None
    a: float | None = None
    b: float | None = None
    c: float | None = None
    steps: list[float] | None = None
    se_a: float | None = None
    se_b: float | None = None
    se_c: float | None = None
    misfit: float | None = None
    anchor: bool = False
    options: list[OptionPull] = []
    flags: list[Flag] = []
    bank: Statistics | None = None  # The bank's values after the sitting.

    @property
    def is_mis_keyed(self) -> bool:
        return self.likely_key is not None

    @property
    def key_flags(self) -> list[Flag]:
        """The flags that suggest a wrong key, the strongest evidence first. No credit for anyone is one."""
        flags = [flag for kind in KEY_FLAG_KINDS for flag in self.flags if flag.kind == kind]
        return flags + [flag for flag in self.flags if flag.kind == "no-variation" and self.p == 0]

    @property
    def likely_key(self) -> str | None:
        return next((flag.subject for flag in self.flags if flag.kind == "mis-keyed"), None)


class AnalysisResult(BaseModel):
    """The statistics of a whole sitting, and of each of its items."""

    model_config = STORED_MODEL_CONFIG

    candidates: int
    model: IrtModelName | Literal["mixed"] | None = None
    converged: bool = True
    log_likelihood: float | None = None
    seconds: float = 0
    alpha: float | None = None
    sem: float | None = None
    reliability: float | None = None
    linked: bool = False
    ability_mean: float | None = None
    ability_sd: float | None = None
    notes: list[str] = []  # In English.
    localized_notes: list[LocalizedText] = []
    items: list[ItemFindings] = []

    @property
    def note_messages(self) -> list[LocalizedText | str]:
        """The notes to display. Results stored by release 0.1.0 have only the English text."""
        return [*(self.localized_notes or self.notes)]

    @property
    def irt_notes(self) -> list[LocalizedText]:
        """The notes that concern only the IRT estimates."""
        return [note for note in self.localized_notes if note.code in _IRT_NOTE_CODES]

    def set_scale(self, ability_mean: float, ability_sd: float, *, is_linked: bool) -> None:
        """Set the fields and the note that describe the IRT scale, once the items have their parameters."""
        model_names = {item.model for item in self.items if item.model}
        self.model = model_names.pop() if len(model_names) == 1 else "mixed"
        self.ability_mean, self.ability_sd, self.linked = ability_mean, ability_sd, is_linked
        note = LocalizedText("calibration.unlinked_scale")
        if is_linked:
            self.notes = [text for text in self.notes if text != str(note)]
            self.localized_notes = [message for message in self.localized_notes if message != note]
        elif str(note) not in self.notes:
            self.add_note(note)

    def add_note(self, message: LocalizedText) -> None:
        self.notes.append(str(message))
        self.localized_notes.append(message)
