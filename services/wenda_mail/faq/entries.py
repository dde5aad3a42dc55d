"""FAQ entries as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from typing import ClassVar

from wenda_mail.matching.cases import Case, CaseSource
from wenda_runtime.errors import InputProblem


@dataclass(frozen=True)
class FaqEntry:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    id: str
    answer: str
    phrasings: tuple[str, ...]
    agents_only: bool = False
    expires_at: datetime | None = None

    def is_approved(self, current_time: datetime) -> bool:
        """Return whether the answer may be sent automatically at `current_time`."""
        return not self.agents_only and (self.expires_at is None or current_time < self.expires_at)

    def get_last_day(self, time_zone: tzinfo | None = None) -> date | None:
        """Return the day whose end is nearest to the expiry, in `time_zone` or else in local time.

        Rounding gives the day that the author entered, even to a reader in another time zone.
        """
        return (
            (self.expires_at.astimezone(time_zone) - timedelta(hours=12)).date() if self.expires_at else None
        )

    def list_cases(self) -> list[Case]:
        """Return the entry's training cases: its phrasings and its answer."""
        phrasing_cases = [Case(phrasing, self.id) for phrasing in self.phrasings]
        return [*phrasing_cases, Case(self.answer, self.id, CaseSource.ANSWER)]


def compute_expiry(last_day: date, time_zone: tzinfo | None = None) -> datetime:
    """Return the end of `last_day`, in `time_zone` or else in local time."""
    return datetime.combine(last_day + timedelta(days=1), time(), time_zone).astimezone(time_zone)


@dataclass(frozen=True)
class Faq:
    """The entries to import, with what their reader could not use."""

    entries: tuple[FaqEntry, ...]
    source: str = ""  # The name of the file.
    generated_ids: frozenset[str] = frozenset()  # The ids of the entries that had none in the file.
    # For each entry id, the `FaqEntry` fields for which its table has no column.
    missing_fields: Mapping[str, frozenset[str]] = field(default_factory=dict)
    notes: Sequence[InputProblem] = ()
    # Unrecognized columns and sheets that may mark entries as internal or expired. They need confirmation.
    ambiguities: Sequence[InputProblem] = ()
