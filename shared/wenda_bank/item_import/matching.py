"""Decides which stored item, if any, each question of a file is a version of."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise

from rapidfuzz.distance.Indel import normalized_similarity

from wenda_bank.editions import get_normalized_key, get_normalized_wording
from wenda_bank.formats.question_text import QUESTION_NUMBER
from wenda_bank.images import IMAGE_OR_PLACEHOLDER, IMAGE_PLACEHOLDER
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.item_import.records import FileQuestion, StoredItem
from wenda_bank.markup import to_plain_text

MIN_SIMILARITY = 0.8
MIN_SIMILARITY_IN_REVISION = 0.5
_MAX_COMPARED_CHARACTERS = 2000
_MAX_ID_CANDIDATES = 50
_MIN_CONFIRMED_IDS_PER_REWRITE = 4
_MAX_SELECTED_FRACTION = 0.25
_FIRST_ID = re.compile(r"(?<!\d)0*[01]\D*$")
_WHITESPACE = re.compile(r"[^\S\0]+")


class QuestionMatcher:
    """Matches by the strongest evidence first. An id alone is no evidence, because files reuse ids."""

    def __init__(
        self, questions: Sequence[FileQuestion], stored_items: Mapping[str, StoredItem], file_name: str
    ) -> None:
        self._questions = questions
        self._stored_items = stored_items
        self._file_name = file_name
        self._unmatched_items = dict(stored_items)
        self._matches: dict[str, StoredItem] = {}

    def match_questions(self, *, trust_ids: bool, is_table: bool) -> dict[str, StoredItem]:
        """Return the stored item of each question that has one, by the question's id in the parse context."""
        self._match_unchanged()
        self._match_by_identity(get_wording_and_key)
        self._match_by_identity(get_normalized_wording)
        self._match_by_identity(_get_unnumbered_content)
        self._match_by_identity(_get_content_without_images, is_eligible=_has_image_placeholder)
        self._match_edited_by_id(trust_ids)
        if is_table:  # An LMS's ids are unique only within a category.
            self._match_rewritten_by_id()
        self._match_corrected_drafts()
        self._match_by_position()
        return self._matches

    def _list_unmatched_questions(self) -> list[FileQuestion]:
        if not self._unmatched_items:
            return []
        return [question for question in self._questions if question.item.id not in self._matches]

    def _add_match(self, question: FileQuestion, stored_id: str) -> None:
        self._matches[question.item.id] = self._unmatched_items.pop(stored_id)

    def _match_unchanged(self) -> None:
        """Match by id where the wording agrees, or where one side has only statistics."""
        for question in self._list_unmatched_questions():
            stored = self._unmatched_items.get(question.file_id or question.item.id)
            if stored and (
                question.item_json == stored.authored_json
                or (question.file_id and not (question.item.text and stored.item.text))
                or (question.file_id and stored.has_wording(question.item))
            ):
                self._add_match(question, stored.id)

    def _match_by_identity(
        self,
        get_identity: Callable[[Item], Hashable],
        is_eligible: Callable[[Item], object] = lambda item: item.text,
        candidates: Iterable[StoredItem] | None = None,
    ) -> None:
        """Match questions to the stored items that have or had the same identity, duplicates in order."""
        questions = [question for question in self._list_unmatched_questions() if is_eligible(question.item)]
        if not questions:
            return
        ids_by_identity = defaultdict[Hashable, deque[str]](deque)
        for stored in self._unmatched_items.values() if candidates is None else candidates:
            for item in stored.known_items:
                ids_by_identity[get_identity(item)].append(stored.id)
        for question in questions:
            stored_ids = ids_by_identity.get(get_identity(question.item))
            while stored_ids and question.item.id not in self._matches:
                if (stored_id := stored_ids.popleft()) in self._unmatched_items:
                    self._add_match(question, stored_id)

    def _match_edited_by_id(self, trust_ids: bool) -> None:
        """Match a question to the most similar item that has its id, or was imported under its id."""
        questions = [question for question in self._list_unmatched_questions() if question.file_id]
        if not questions:
            return
        ids_by_file_id = defaultdict[str, dict[str, None]](dict)
        for stored in self._unmatched_items.values():
            for file_id in (stored.id, *(version.file_id for version in stored.versions)):
                ids_by_file_id[file_id][stored.id] = None
        questions = [question for question in questions if question.file_id in ids_by_file_id]
        # Where most of the file is already in the bank, it is a revision, and its ids are credible.
        is_revision = len(self._matches) >= len(questions)
        last_position = self._find_last_copied_position()

        def is_edited_version(question: FileQuestion, stored: StoredItem) -> bool:
            if stored.find_base(self._file_name):
                is_credible = is_revision or len(questions) == 1
            else:
                is_credible = is_revision and stored.position <= last_position
            return any(is_same_question(item, question.item, is_credible) for item in stored.known_items)

        edits: dict[str, tuple[FileQuestion, StoredItem]] = {}  # By the stored item's id.
        for question in questions:
            candidates = [
                candidate
                for stored_id in list(ids_by_file_id[question.file_id])[-_MAX_ID_CANDIDATES:]
                if stored_id not in edits
                and (candidate := self._unmatched_items.get(stored_id))
                and (trust_ids or is_edited_version(question, candidate))
            ]
            if candidates:
                best = max(candidates, key=partial(self._rank_candidate, question))
                edits[best.id] = question, best
        # Where most ids are on unrelated questions, a similar question under the same id is a coincidence.
        reuses_ids = len(questions) - len(edits) > len(edits) + len(self._matches)
        for question, stored in edits.values():
            if trust_ids or not reuses_ids or stored.find_base(self._file_name):
                self._add_match(question, stored.id)

    def _rank_candidate(self, question: FileQuestion, stored: StoredItem) -> tuple[bool, float]:
        """Prefer the item that a file of this name imported under the id, and then the most similar."""
        base = stored.find_base(self._file_name)
        return bool(base and base.file_id == question.file_id), _compute_similarity(stored, question.item)

    def _find_last_copied_position(self) -> int:
        """Return the position of the last item that the bank had when this file was copied from it.

        A later item may have one of the file's ids by coincidence, as when two teachers extend one export.
        """
        position = max((stored.position for stored in self._matches.values()), default=-2)
        unmatched_positions = {stored.position for stored in self._unmatched_items.values()}
        while position + 1 in unmatched_positions:  # A gap separates consecutive imports.
            position += 1
        return position

    def _match_rewritten_by_id(self) -> None:
        """Match by the id alone, if the file as a whole shows that its ids are the bank's.

        Either it is a copy of the bank, with nearly all of its ids on the same questions, or it selects a few
        of the bank's ids. A file that reuses ids by coincidence numbers its questions from the start, or
        consecutively.
        """
        if not (unmatched_questions := self._list_unmatched_questions()):
            return
        renamed_ids = {
            base.file_id
            for stored in self._stored_items.values()
            if (base := stored.find_base(self._file_name)) and base.file_id != stored.id
        }
        rewrites = [
            (question, stored)
            for question in unmatched_questions
            if (stored := self._unmatched_items.get(question.file_id))
            and not (question.file_id.isdecimal() or question.file_id in renamed_ids)
        ]
        file_ids = [question.file_id for question in self._questions]
        positions = {stored.position for _, stored in rewrites}
        confirmed_count = sum(item_id == stored.id for item_id, stored in self._matches.items())
        is_copy = confirmed_count >= _MIN_CONFIRMED_IDS_PER_REWRITE * len(rewrites)
        is_selection = (
            len(file_ids) <= _MAX_SELECTED_FRACTION * len(self._stored_items)
            and all(file_id in self._stored_items and not _FIRST_ID.search(file_id) for file_id in file_ids)
            and not any(position + 1 in positions for position in positions)
        )
        last_position = self._find_last_copied_position()
        for question, stored in rewrites:
            is_rewrite = is_selection or (is_copy and stored.position <= last_position)
            if is_rewrite and stored.id in self._unmatched_items:
                self._add_match(question, stored.id)

    def _match_corrected_drafts(self) -> None:
        """Match by the stem alone to this file's drafts, whose options or key could not be read before."""
        drafts = (
            stored
            for stored in self._unmatched_items.values()
            if stored.draft_json and stored.find_base(self._file_name)
        )
        self._match_by_identity(_get_plain_stem, candidates=drafts)

    def _match_by_position(self) -> None:
        """Match each edited question without an id to a similar stored item that has the same neighbor.

        Similarity alone is not enough, because banks have many questions that differ in one number.
        """
        if not self._list_unmatched_questions():
            return
        items_by_position = {stored.position: stored for stored in self._unmatched_items.values()}
        for offset, questions in ((1, iter(self._questions)), (-1, reversed(self._questions))):
            for neighbor, question in pairwise(questions):
                stored_neighbor = self._matches.get(neighbor.item.id)
                if stored_neighbor and not question.file_id and question.item.id not in self._matches:
                    stored = items_by_position.get(stored_neighbor.position + offset)
                    if stored and _compute_similarity(stored, question.item) >= MIN_SIMILARITY:
                        self._add_match(question, items_by_position.pop(stored.position).id)


def get_wording_and_key(item: Item) -> tuple[str, str]:
    return get_normalized_wording(item), get_normalized_key(item)


def is_same_question(old: Item, new: Item, is_revision: bool) -> bool:
    """Return whether `new`, which has the id of `old`, is an edit of it and not an unrelated question.

    Unrelated questions often share a stem (下列何者正確？), a template or a set of options, so the stem and
    the answers are compared separately. `is_revision` says that the file's other ids have proved credible.
    """
    stem_similarity = compute_text_similarity(_get_plain_stem(old), _get_plain_stem(new))
    old_options, new_options = ({_get_plain_text(text, item) for text in item.options} for item in (old, new))
    if old_options and new_options:
        shared_fraction = len(old_options & new_options) / max(len(old_options), len(new_options))
        option_similarity = compute_text_similarity(*map("\0".join, map(sorted, (old_options, new_options))))
        has_same_options = shared_fraction >= 0.5 or (option_similarity >= 0.9 and stem_similarity > 0.9)
    else:
        has_same_options = not is_revision or stem_similarity >= MIN_SIMILARITY
    has_same_key = not (old.answer and new.answer) or get_key_texts(old) == get_key_texts(new)
    if is_revision:
        is_stem_similar = stem_similarity >= MIN_SIMILARITY_IN_REVISION
        return (is_stem_similar and (has_same_options or has_same_key)) or (
            stem_similarity >= MIN_SIMILARITY or (old_options == new_options and len(old_options) > 2)
        )
    if stem_similarity == 1:
        return has_same_options
    is_key_evidence = has_same_key and old.kind != "truefalse" and bool(old.answer and new.answer)
    min_similarity = MIN_SIMILARITY if is_key_evidence else 0.95
    return has_same_options and has_same_key and stem_similarity >= min_similarity


def compute_text_similarity(first: str, second: str) -> float:
    """Return 2 × the length of the longest common subsequence / the total length."""
    return normalized_similarity(first[:_MAX_COMPARED_CHARACTERS], second[:_MAX_COMPARED_CHARACTERS])


def _compute_similarity(stored: StoredItem, new: Item) -> float:
    wording = get_normalized_wording(new)
    similarities = (
        compute_text_similarity(get_normalized_wording(item), wording) for item in stored.known_items
    )
    return max(similarities, default=0)


def _get_plain_text(text: str, item: Item) -> str:
    """Return `text` without tags and whitespace. An image stays, because it may be all that differs."""
    if item.markup == "html" and "<img" not in text:
        text = to_plain_text(text, item.markup)
    return _WHITESPACE.sub("", text)


def _get_plain_stem(item: Item) -> str:
    return _get_plain_text(item.text, item)


def get_key_texts(item: Item) -> set[str]:
    options = [option for letter, option in zip(OPTION_LETTERS, item.options) if letter in item.answer]  # noqa: B905
    return {_get_plain_text(text, item) for text in options or [item.answer]}


def _get_unnumbered_content(item: Item) -> tuple[str, str]:
    wording, key = get_wording_and_key(item)
    number = QUESTION_NUMBER.match(wording)
    return _WHITESPACE.sub("", wording[number.end() if number else 0 :]), key


def _has_image_placeholder(item: Item) -> bool:
    return any(map(IMAGE_PLACEHOLDER.search, item.iter_markup_texts()))


def _get_content_without_images(item: Item) -> tuple[str, str]:
    wording, key = get_wording_and_key(item)
    return IMAGE_OR_PLACEHOLDER.sub("\1", wording), key
