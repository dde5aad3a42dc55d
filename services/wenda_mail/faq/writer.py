"""Export of the FAQ as a table that imports to the same entries."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from pathlib import Path

from wenda_mail.faq.entries import FaqEntry, compute_expiry
from wenda_runtime.tabular import write_table

EXPORT_HEADER = ("id", "question", "answer", "agents_only", "expires")
TEMPLATE_HEADER = ("id", "question", "similar questions", "answer", "agents_only", "expires")


def write_faq(path: Path, entries: Iterable[FaqEntry], time_zone: tzinfo | None = None) -> None:
    """Write one row for each phrasing. Learned cases contain customers' text, so they are not exported."""
    write_table(path, EXPORT_HEADER, (row for entry in entries for row in _build_rows(entry, time_zone)))


def write_faq_template(path: Path) -> None:
    """Write an empty table with the headings that an import accepts."""
    write_table(path, TEMPLATE_HEADER, [])


def _build_rows(entry: FaqEntry, time_zone: tzinfo | None) -> Iterator[tuple[str, ...]]:
    """Yield the entry's rows. Only the first has the answer, so that editing it changes one cell."""
    first_phrasing, *other_phrasings = entry.phrasings
    expiry = _format_expiry(entry, time_zone)
    yield entry.id, first_phrasing, entry.answer, "yes" if entry.agents_only else "", expiry
    yield from ((entry.id, phrasing, "", "", "") for phrasing in other_phrasings)


def _format_expiry(entry: FaqEntry, time_zone: tzinfo | None) -> str:
    """Return the last day if the entry expires at its end, or else the exact time."""
    if not (entry.expires_at and (last_day := entry.get_last_day(time_zone))):
        return ""
    is_end_of_day = compute_expiry(last_day, time_zone) == entry.expires_at
    return (last_day if is_end_of_day else entry.expires_at.astimezone(time_zone)).isoformat()
