"""Determines which rows of a sitting's parts belong to the same person, and the order of their gradings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from wenda_bank.formats.results.candidates import Candidate, is_same_name, normalize_group, normalize_id
from wenda_calibration.sittings.part_codec import PartHeader
from wenda_runtime.events import SHARED_LMS, is_amqp_lms

MAX_CLOCK_SKEW_SECONDS = 300
MIN_SCHOOL_WIDE_ID_LENGTH = 6  # A shorter number may start again in each class.
MIN_RENAMED_CLASS_SIZE = 3

type RowReference = tuple[int, int]  # The index of a part, and of a row in it.


@dataclass(slots=True)
class CandidateRecord:
    """One person, and their rows in order of arrival."""

    candidate: Candidate
    sender: str
    rows: list[RowReference] = field(default_factory=list)
    is_ambiguous: bool = False  # Its first row matched several earlier candidates.


def identify_candidates(headers: Sequence[PartHeader]) -> list[CandidateRecord]:
    """Return the candidates of the parts with `headers`. A later part never changes an earlier match.

    Two rows are one person's if they have the same sender, class and id. A row without a sender or a class
    matches any, provided that just one candidate does and that their names do not differ.
    """
    index = _CandidateIndex()
    for part_index, header in enumerate(headers):
        index.add_part(part_index, header)
    return index.records


def sort_by_grading_time(rows: Sequence[RowReference], headers: Sequence[PartHeader]) -> list[RowReference]:
    """Sort one candidate's `rows`, which are in order of arrival. Among ties, the later arrival is last.

    A grading time that was in the future on arrival is wrong, so that row precedes all that arrived later.
    """
    times = {}
    received_at = earliest_later_time = inf
    for part_index, row in reversed(rows):
        # A part from release 0.1.0 has no arrival time, but it arrived before the next one.
        received_at = headers[part_index].received_at or received_at
        graded_at = headers[part_index].graded_at[row]
        if graded_at > received_at + MAX_CLOCK_SKEW_SECONDS:
            graded_at = earliest_later_time
        times[part_index, row] = graded_at = min(graded_at, received_at)
        earliest_later_time = min(earliest_later_time, graded_at)
    return sorted(rows, key=times.__getitem__)


class _CandidateIndex:
    def __init__(self) -> None:
        self.records: list[CandidateRecord] = []
        self._records_by_id = defaultdict[str, list[CandidateRecord]](list)
        self._records_by_class_id = defaultdict[tuple[str, str], list[CandidateRecord]](list)
        self._records_by_seat = defaultdict[tuple[str, str], list[CandidateRecord]](list)

    def add_part(self, part_index: int, header: PartHeader) -> None:
        candidates = header.list_candidates()
        moved_records = self._find_moved_records(candidates, header.sender) if self.records else {}
        for row, candidate in enumerate(candidates):
            group_key, id_key = normalize_group(candidate.group), candidate.id_key
            matches = self._find_matches(candidate, group_key, id_key, header.sender)
            matches = matches or moved_records.get(row, [])
            if len(matches) == 1:
                record = matches[0]
                record.sender = header.sender or record.sender
                is_indexed = (record.candidate.group, record.candidate.id, record.candidate.number) == (
                    candidate.group,
                    candidate.id,
                    candidate.number,
                )
                record.candidate = _update_candidate(record.candidate, candidate)
            else:
                record, is_indexed = CandidateRecord(candidate, header.sender, [], bool(matches)), False
                self.records.append(record)
            record.rows.append((part_index, row))
            if not is_indexed:
                _append_once(self._records_by_id[id_key], record)
                _append_once(self._records_by_class_id[group_key, id_key], record)
                if candidate.number and group_key:
                    _append_once(self._records_by_seat[group_key, normalize_id(candidate.number)], record)

    def _find_matches(
        self, candidate: Candidate, group_key: str, id_key: str, sender: str
    ) -> list[CandidateRecord]:
        classmates = self._records_by_class_id.get((group_key, id_key), ())
        if matches := [record for record in classmates if record.sender == sender]:
            return matches[:1]
        if not group_key:
            records = self._records_by_id.get(id_key, [])
        else:
            unassigned = self._records_by_class_id.get(("", id_key), ())
            records = [*classmates, *(record for record in unassigned if not record.candidate.group)]
        if not records and candidate.number:
            records = [
                record
                for record in self._records_by_seat.get((group_key, normalize_id(candidate.number)), ())
                if _is_identified_by_seat(candidate) or _is_identified_by_seat(record.candidate)
            ]
        return [record for record in records if _is_compatible(record, candidate, sender)]

    def _find_moved_records(
        self, candidates: Sequence[Candidate], sender: str
    ) -> dict[int, list[CandidateRecord]]:
        """Return, by row, the stored candidates whose class is only written differently or corrected.

        The evidence is that most rows repeat a stored id and name, or a long id in an uploaded file.
        """
        namesakes_by_row, records_by_row = {}, {}
        for row, candidate in enumerate(candidates):
            if not candidate.group:
                continue
            records = [
                record
                for record in self._records_by_id.get(candidate.id_key, ())
                if _is_compatible(record, candidate, sender)
            ]
            if namesakes := [record for record in records if candidate.name and record.candidate.name]:
                namesakes_by_row[row] = namesakes
            if not sender and len(candidate.id_key) >= MIN_SCHOOL_WIDE_ID_LENGTH:
                records_by_row[row] = records
        is_renamed_class = len(namesakes_by_row) >= max(MIN_RENAMED_CLASS_SIZE, len(candidates) / 2)
        return records_by_row | namesakes_by_row if is_renamed_class else records_by_row


def _append_once(records: list[CandidateRecord], record: CandidateRecord) -> None:
    # A new record is in no list yet, which spares the search where many classes share an id.
    if len(record.rows) == 1 or all(other is not record for other in records):
        records.append(record)


def _is_identified_by_seat(candidate: Candidate) -> bool:
    return candidate.id in (candidate.number, f"{candidate.group}-{candidate.number}")


def _is_compatible(record: CandidateRecord, candidate: Candidate, sender: str) -> bool:
    # A bank that a named LMS has is closed to the shared account, so that LMS has moved from it.
    has_sender_moved = record.sender == SHARED_LMS and is_amqp_lms(sender)
    if sender and record.sender and sender != record.sender and not has_sender_moved:
        return False
    stored_name = record.candidate.name
    return not (stored_name and candidate.name) or is_same_name(stored_name, candidate.name)


def _update_candidate(stored: Candidate, latest: Candidate) -> Candidate:
    return Candidate(
        stored.id,
        latest.group or stored.group,
        latest.number or stored.number,
        latest.name or stored.name,
        latest.form or stored.form,
    )
