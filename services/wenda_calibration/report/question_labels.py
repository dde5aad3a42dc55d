"""Names items as their exam printed them, such as "A卷第1題"."""

from collections import defaultdict
from collections.abc import Iterable

from wenda_bank.formats.exams.protocols import ExamLike, format_form_name, list_forms
from wenda_bank.item import Item
from wenda_calibration.analysis_result import AnalysisResult, ItemFindings
from wenda_runtime.i18n import LocalizedText

MAX_PLACEMENTS = 3  # The forms that a label names. Individual papers may share an item hundreds of times.


class QuestionLabels:
    """Maps item ids to question numbers. An item that `exam` lacks keeps the name in its results."""

    def __init__(self, exam: ExamLike | None = None) -> None:
        self.printed_items: dict[str, Item] = {}
        self._is_shuffled = exam is not None and exam.outcome.delivery == "shuffled"
        self._placements = defaultdict[str, list[tuple[int, int]]](list)  # Form and question numbers, by id.
        forms = list_forms(exam) if exam else []
        self.has_multiple_forms = len(forms) > 1
        for form in forms:
            for number, item in enumerate(form.items, 1):
                self.printed_items.setdefault(item.id, item)
                self._placements[item.id].append((form.form, number))

    def get_label(self, item_id: str) -> LocalizedText | str:
        placements = self._placements.get(item_id, [])[:MAX_PLACEMENTS]
        if not placements:
            return item_id
        if not self.has_multiple_forms:
            return LocalizedText("report.question", number=placements[0][1])
        labels = [
            LocalizedText("report.form_question", form=format_form_name(form), number=number)
            for form, number in placements
        ]
        return LocalizedText("report.shared_question", labels=labels)

    def list_labels(self, item_ids: Iterable[str]) -> list[LocalizedText | str]:
        """Return the labels of `item_ids` in printed order."""
        return [self.get_label(item_id) for item_id in sorted(item_ids, key=self._get_sort_key)]

    def sort_findings(self, findings: Iterable[ItemFindings]) -> list[ItemFindings]:
        """Return `findings` in printed order. Items that were not printed follow, in their given order."""
        return sorted(findings, key=lambda item: self._get_sort_key(item.id))

    def list_notes(self, result: AnalysisResult) -> list[LocalizedText | str]:
        """Return the notes of `result` that are not about IRT, with question numbers for item ids."""
        notes = [self._relabel_note(note) for note in result.note_messages if note not in result.irt_notes]
        return [*notes, LocalizedText("report.shuffled_papers")] if self._is_shuffled else notes

    def _relabel_note(self, note: LocalizedText | str) -> LocalizedText | str:
        if isinstance(note, str) or not isinstance(item_ids := note.parameters.get("item_ids"), list):
            return note
        parameters = note.parameters | {"item_ids": self.list_labels(map(str, item_ids))}
        return LocalizedText(note.code, **parameters)

    def _get_sort_key(self, item_id: str) -> tuple[bool, list[tuple[int, int]]]:
        return item_id not in self._placements, self._placements.get(item_id, [])[:1]
