"""Three-way merge of an imported FAQ with the stored entries.

An entry's merge base is the version that was last imported. Its texts are stored as digests, so a text that
someone removed from the entry is not kept anywhere. The base outlives its entry, as a tombstone.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from hashlib import blake2b
from itertools import count, product
from typing import Any, ClassVar, Literal

from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.text import normalize_text

SCALAR_FIELDS = ("answer", "agents_only", "expires_at")
# An entry that shares no text with the stored one of its id is still that entry if both parts are similar.
MIN_ANSWER_SIMILARITY = 0.6
MIN_PHRASING_SIMILARITY = 0.5
MAX_COMPARED_CHARACTERS = 500
MAX_COMPARED_PHRASINGS = 5
MAX_CANDIDATES_PER_TEXT = 50

type DivergenceKind = Literal["edited", "deleted", "conflict", "id-reused"]
type Resolution = Literal["keep", "replace"]  # Keep the stored entry, or replace it with the file's.
type Resolver = Callable[[str], Resolution | None]  # Takes the id of a stored entry.


@dataclass(frozen=True)
class EntryChange:
    """One entry before and after an import, with all that an undo needs."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    before: FaqEntry | None
    after: FaqEntry
    base_before: FaqEntry | None
    base_after: FaqEntry
    is_new_subject: bool = False  # The id had another entry, whose learned cases do not apply to this one.


@dataclass(frozen=True)
class Divergence:
    """A stored entry that differs from the file's by more than the file's own changes.

    `edited` and `deleted` mean that only the stored side changed, so it is kept by default. `conflict` means
    that both sides changed one field, and `id-reused` that the entries are unrelated. These need a choice.
    """

    kind: DivergenceKind
    entry_id: str
    stored: FaqEntry | None
    imported: FaqEntry
    resolution: Resolution | None

    @property
    def message(self) -> LocalizedText:
        question = (self.stored or self.imported).phrasings[0]
        match self.kind:
            case "edited":
                return LocalizedText("faq.entry_edited", entry_id=self.entry_id, question=question)
            case "deleted":
                return LocalizedText("faq.entry_deleted", entry_id=self.entry_id, question=question)
            case "conflict":
                return LocalizedText("faq.entry_conflict", entry_id=self.entry_id, question=question)
        new_question = self.imported.phrasings[0]
        return LocalizedText(
            "faq.id_reused", entry_id=self.entry_id, question=question, new_question=new_question
        )


@dataclass
class FaqChanges:
    """The effect of an import on the stored entries."""

    entry_changes: list[EntryChange] = field(default_factory=list)  # Also those that change only the base.
    divergences: list[Divergence] = field(default_factory=list)
    notes: list[LocalizedText] = field(default_factory=list)
    unchanged: int = 0  # The number of the file's entries that change no stored entry.

    @property
    def added(self) -> list[FaqEntry]:
        return [change.after for change in self.entry_changes if not change.before]

    @property
    def updates(self) -> list[EntryChange]:
        return [change for change in self.entry_changes if change.before not in (None, change.after)]

    @property
    def unresolved(self) -> list[Divergence]:
        return [divergence for divergence in self.divergences if not divergence.resolution]


def build_base(entry: FaqEntry) -> FaqEntry:
    """Return `entry` with each text replaced by its digest."""
    return replace(entry, answer=_hash_text(entry.answer), phrasings=tuple(map(_hash_text, entry.phrasings)))


def has_shared_text(base: FaqEntry, other_base: FaqEntry) -> bool:
    return base.answer == other_base.answer or not set(base.phrasings).isdisjoint(other_base.phrasings)


def merge_entry(base: FaqEntry | None, stored: FaqEntry, imported: FaqEntry) -> tuple[FaqEntry, bool]:
    """Apply to `stored` what changed from `base` to `imported`. Also return whether a field conflicts.

    A conflicting field keeps its stored value. Without a base, any differing field conflicts.
    """
    stored_base, imported_base = build_base(stored), build_base(imported)
    new_values: dict[str, Any] = {}
    has_conflict = False
    for name in SCALAR_FIELDS:
        stored_value, imported_value = getattr(stored_base, name), getattr(imported_base, name)
        if imported_value == stored_value or (base and imported_value == getattr(base, name)):
            continue
        if base and stored_value == getattr(base, name):
            new_values[name] = getattr(imported, name)
        else:
            has_conflict = True
    if not base or base.phrasings != imported_base.phrasings:
        base_digests = set(base.phrasings if base else ())
        removed_digests = base_digests - (set(stored_base.phrasings) & set(imported_base.phrasings))
        phrasings = dict(zip(stored_base.phrasings, stored.phrasings, strict=True))
        phrasings |= zip(imported_base.phrasings, imported.phrasings, strict=True)
        digests = dict.fromkeys((*imported_base.phrasings, *stored_base.phrasings))
        merged_phrasings = tuple(phrasings[digest] for digest in digests if digest not in removed_digests)
        new_values["phrasings"] = merged_phrasings or stored.phrasings
    return replace(stored, **new_values), has_conflict


def merge_faq(
    stored_entries: Sequence[FaqEntry],
    bases: Mapping[str, FaqEntry],
    faq: Faq,
    resolve: Resolver = lambda _: None,
) -> FaqChanges:
    """Return the changes that importing `faq` makes. Importing the same file again changes nothing."""
    return _FaqMerger(stored_entries, bases, faq, resolve).merge_entries()


class _FaqMerger:
    def __init__(
        self, stored_entries: Sequence[FaqEntry], bases: Mapping[str, FaqEntry], faq: Faq, resolve: Resolver
    ) -> None:
        self._stored = {entry.id: entry for entry in stored_entries}
        self._bases = bases
        self._faq = faq
        self._resolve = resolve
        self._changes = FaqChanges()
        self._imported_bases = {entry.id: build_base(entry) for entry in faq.entries}
        self._known_digests: defaultdict[str, set[str]] = defaultdict(set)
        for base in (*map(build_base, stored_entries), *bases.values()):
            self._known_digests[base.id].update((base.answer, *base.phrasings))
        self._used_ids = {*self._known_digests, *self._imported_bases}

    def merge_entries(self) -> FaqChanges:
        matched_ids = self._match_entries()
        claimed_ids = set(matched_ids.values())
        for entry in self._faq.entries:
            if entry_id := matched_ids.get(entry.id):
                self._merge_matched_entry(entry, entry_id)
            elif entry.id not in self._known_digests:
                self._add_entry(entry, entry.id)
            elif entry.id in self._faq.generated_ids or entry.id in claimed_ids:
                self._add_entry(entry, self._generate_id(entry.id))
            else:
                self._merge_unrelated_entry(entry)
        changes = self._changes
        changes.unchanged = len(self._faq.entries) - len(changes.added) - len(changes.updates)
        return changes

    def _match_entries(self) -> dict[str, str]:
        """Map the file's ids to stored ids, one to one, taking the pairs with the best evidence first."""
        known_ids_by_digest: defaultdict[str, list[str]] = defaultdict(list)
        for entry_id, digests in self._known_digests.items():
            for digest in digests:
                known_ids_by_digest[digest].append(entry_id)
        shared_text_counts = Counter(
            (base.id, known_id)
            for base in self._imported_bases.values()
            for digest in (base.answer, *base.phrasings)
            for known_id in self._list_candidate_ids(base.id, digest, known_ids_by_digest.get(digest, ()))
        )
        scores = {
            pair: self._score_match(*pair, text_count) for pair, text_count in shared_text_counts.items()
        }
        matched_ids: dict[str, str] = {}
        claimed_ids: set[str] = set()
        for file_id, known_id in sorted(scores, key=scores.__getitem__, reverse=True):
            if scores[file_id, known_id] and file_id not in matched_ids and known_id not in claimed_ids:
                matched_ids[file_id] = known_id
                claimed_ids.add(known_id)
        for entry in self._faq.entries:
            is_free = entry.id not in matched_ids and entry.id not in claimed_ids
            if is_free and (stored := self._stored.get(entry.id)) and _is_similar(stored, entry):
                matched_ids[entry.id] = entry.id
        return matched_ids

    def _list_candidate_ids(self, file_id: str, digest: str, known_ids: Sequence[str]) -> Sequence[str]:
        """Return `known_ids`. A text that many entries share counts only for the same id, to stay linear."""
        if len(known_ids) <= MAX_CANDIDATES_PER_TEXT:
            return known_ids
        return [file_id] if digest in self._known_digests.get(file_id, ()) else []

    def _score_match(self, file_id: str, known_id: str, shared_count: int) -> tuple[int, ...]:
        """Return a sort key for two entries with `shared_count` common texts. It is empty for no match."""
        imported, base = self._imported_bases[file_id], self._bases.get(known_id)
        if file_id != known_id and file_id not in self._faq.generated_ids:
            # Entries may share an answer, so overruling an id takes a phrasing. A new id takes both.
            has_same_answer = imported.answer in self._known_digests[known_id]
            if shared_count == has_same_answer or not (has_same_answer or file_id in self._known_digests):
                return ()
        is_unchanged = bool(base and (base.answer, base.phrasings) == (imported.answer, imported.phrasings))
        return is_unchanged, file_id == known_id, shared_count

    def _merge_matched_entry(self, entry: FaqEntry, entry_id: str) -> None:
        stored, base = self._stored.get(entry_id), self._bases.get(entry_id)
        missing_fields = self._faq.missing_fields.get(entry.id, ())
        # A file without the column for a restriction must not remove the restriction.
        imported = replace(
            entry, id=entry_id, **{name: getattr(stored or base, name) for name in missing_fields}
        )
        new_base = replace(
            build_base(imported), **{name: getattr(base or stored, name) for name in missing_fields}
        )
        if entry.id != entry_id and entry.id not in self._faq.generated_ids:
            self._changes.notes.append(LocalizedText("faq.id_differs", file_id=entry.id, entry_id=entry_id))
        if not stored:
            if self._record_divergence("deleted", entry_id, imported) == "replace":
                self._changes.entry_changes.append(EntryChange(None, imported, base, new_base))
            return
        merge_base = base
        if (
            base
            and entry.id in self._faq.generated_ids
            and set(base.phrasings).isdisjoint(new_base.phrasings)
        ):
            # Only the answer links the two, so these may be another file's phrasings. None is removed.
            merge_base, new_base = replace(base, phrasings=()), replace(new_base, phrasings=base.phrasings)
        merged, has_conflict = merge_entry(merge_base, stored, imported)
        if has_conflict or _sort_phrasings(merged) != _sort_phrasings(imported):
            resolution = self._record_divergence("conflict" if has_conflict else "edited", entry_id, imported)
            if not resolution:
                return
            if resolution == "replace":
                merged, new_base = imported, build_base(imported)
        if (merged, new_base) != (stored, base):
            self._changes.entry_changes.append(EntryChange(stored, merged, base, new_base))

    def _merge_unrelated_entry(self, entry: FaqEntry) -> None:
        """Merge an entry whose id belongs to a stored or deleted entry on another subject."""
        resolution = (
            self._record_divergence("id-reused", entry.id, entry) if entry.id in self._stored else "replace"
        )
        if resolution:
            self._add_entry(entry, entry.id if resolution == "replace" else self._generate_id(entry.id))

    def _add_entry(self, entry: FaqEntry, entry_id: str) -> None:
        if entry.id != entry_id and entry.id not in self._faq.generated_ids:
            self._changes.notes.append(LocalizedText("faq.id_differs", file_id=entry.id, entry_id=entry_id))
        new_base = replace(self._imported_bases[entry.id], id=entry_id)
        stored, base = self._stored.get(entry_id), self._bases.get(entry_id)
        change = EntryChange(stored, replace(entry, id=entry_id), base, new_base, is_new_subject=True)
        self._changes.entry_changes.append(change)

    def _record_divergence(
        self, kind: DivergenceKind, entry_id: str, imported: FaqEntry
    ) -> Resolution | None:
        resolution = self._resolve(entry_id) or ("keep" if kind in ("edited", "deleted") else None)
        self._changes.divergences.append(
            Divergence(kind, entry_id, self._stored.get(entry_id), imported, resolution)
        )
        return resolution

    def _generate_id(self, prefix: str) -> str:
        candidates: Iterator[str] = (f"{prefix}-{number}" for number in count(2))
        entry_id = next(candidate for candidate in candidates if candidate not in self._used_ids)
        self._used_ids.add(entry_id)
        return entry_id


def _sort_phrasings(entry: FaqEntry) -> FaqEntry:
    return replace(entry, phrasings=tuple(sorted(entry.phrasings)))


def _hash_text(text: str) -> str:
    """Return a digest that ignores the line endings, which a browser's form changes."""
    return blake2b(text.replace("\r\n", "\n").encode(), digest_size=8).hexdigest()


def _is_similar(stored: FaqEntry, imported: FaqEntry) -> bool:
    phrasing_pairs = product(
        stored.phrasings[:MAX_COMPARED_PHRASINGS], imported.phrasings[:MAX_COMPARED_PHRASINGS]
    )
    return _compute_similarity(stored.answer, imported.answer) >= MIN_ANSWER_SIMILARITY and any(
        _compute_similarity(*pair) >= MIN_PHRASING_SIMILARITY for pair in phrasing_pairs
    )


def _compute_similarity(text: str, other_text: str) -> float:
    first, second = (normalize_text(value[:MAX_COMPARED_CHARACTERS]) for value in (text, other_text))
    return SequenceMatcher(None, first, second, autojunk=False).ratio()
