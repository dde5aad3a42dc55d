"""An in-memory index of each bank for search, filters and item counts, cached by bank version."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import batched
from sys import intern
from typing import NamedTuple

from wenda_bank.item import Item
from wenda_bank.markup import to_plain_text
from wenda_bank.repository import StoredBank, get_bank_version, load_bank
from wenda_calibration import api as calibration
from wenda_mail.api import normalize_for_search, parse_search_terms
from wenda_runtime.db.database import Database
from wenda_runtime.gc_tuning import pause_gc

MAX_CACHED_BANKS = 16
MIN_ITEMS_FOR_STALE_READS = 5000  # Requests for a bank this large use its stale index during a rebuild.
PARSE_BATCH_SIZE = 1000
MAX_GRID_COLUMNS = 12
LEVEL_ORDER = ("easy", "易", "medium", "中", "hard", "難", "难")


class IndexEntry(NamedTuple):
    id: str
    edition: int
    search_text: str
    type: str
    level: str
    concepts: tuple[str, ...]
    attributes: dict[str, str]
    is_held: bool
    needs_attention: bool

    @classmethod
    def from_item(cls, item: Item) -> IndexEntry:
        plain_text = to_plain_text("\n".join(item.iter_markup_texts()), item.markup)
        return cls(
            item.id,
            item.edition,
            normalize_for_search(" ".join((item.id, plain_text, *item.concepts, *item.attributes.values()))),
            intern(item.type),
            intern(item.effective_level),
            tuple(map(intern, item.concepts)),
            item.attributes,
            item.held,
            item.held or item.needs_recalibration or (item.discrimination or 0) < 0,
        )

    def get_labels(self, field: str) -> tuple[str, ...]:
        """Return the item's values for `field`: `concepts`, `type`, `level` or the name of an attribute."""
        if field == "concepts":
            return self.concepts
        return (getattr(self, field) if field in ("type", "level") else self.attributes.get(field, ""),)


class BankSearchIndex:
    def __init__(
        self, bank: StoredBank, flagged_editions: set[tuple[str, int]], previous_index: BankSearchIndex | None
    ) -> None:
        """Index `bank`, parsing only the rows that `previous_index` does not have.

        `flagged_editions` has the id and edition of each item with a negative D in its latest sitting.
        """
        parsed_entries = previous_index.entries_by_row_hash if previous_index else {}
        rows_by_hash = {hash(row): row for row in bank.rows}
        new_hashes = [row_hash for row_hash in rows_by_hash if row_hash not in parsed_entries]
        for hashes in batched(new_hashes, PARSE_BATCH_SIZE, strict=False):
            items = replace(bank, rows=[rows_by_hash[row_hash] for row_hash in hashes]).parse_items()
            parsed_entries.update(zip(hashes, map(IndexEntry.from_item, items), strict=True))
        self.version = bank.version
        self.entries_by_row_hash: dict[int, IndexEntry] = {
            row_hash: parsed_entries[row_hash] for row_hash in rows_by_hash
        }
        self.entries = list(self.entries_by_row_hash.values())
        self.flagged_ids = {
            entry.id for entry in self.entries if (entry.id, entry.edition) in flagged_editions
        }
        self.types = _sort_by_frequency(entry.type for entry in self.entries)
        self.levels = sort_levels(_sort_by_frequency(entry.level for entry in self.entries))
        self.concept_counts = Counter(concept for entry in self.entries for concept in entry.concepts)
        self._cell_counts: dict[tuple[str, str], Counter[tuple[str, str]]] = {}

    @cached_property
    def column_fields(self) -> list[str]:
        """The fields with few enough distinct values to be the columns of a blueprint's grid."""
        attribute_values = {pair for entry in self.entries for pair in entry.attributes.items()}
        value_counts = Counter(name for name, _ in attribute_values)
        attributes = sorted(name for name, count in value_counts.items() if count <= MAX_GRID_COLUMNS)
        return ["level", "type", *attributes]

    def search_items(
        self,
        query: str,
        item_type: str = "",
        level: str = "",
        concept: str = "",
        needs_attention: bool = False,
    ) -> list[IndexEntry]:
        """Return the entries that contain every term of `query` and pass each non-empty filter."""
        entries = self.entries
        for term in parse_search_terms(query):
            entries = [entry for entry in entries if term in entry.search_text]
        if item_type:
            entries = [entry for entry in entries if entry.type == item_type]
        if level:
            entries = [entry for entry in entries if entry.level == level]
        if concept:
            entries = [entry for entry in entries if concept in entry.concepts]
        if needs_attention:
            entries = [entry for entry in entries if entry.needs_attention or entry.id in self.flagged_ids]
        return entries

    def count_available_items(self, row_field: str, column_field: str) -> Counter[tuple[str, str]]:
        """Count the items that are not held, for each pair of values of two fields."""
        if (row_field, column_field) not in self._cell_counts:
            self._cell_counts[row_field, column_field] = Counter(
                (row, column)
                for entry in self.entries
                if not entry.is_held
                for row in entry.get_labels(row_field)
                for column in entry.get_labels(column_field)
            )
        return self._cell_counts[row_field, column_field]


class SearchIndexCache:
    """Holds the indexes that were built most recently. Concurrent requests for a bank share one build."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexes: dict[str, BankSearchIndex] = {}
        self._build_tasks: dict[str, asyncio.Task[None]] = {}

    async def get_index(self, bank: str) -> BankSearchIndex:
        """Return the index of `bank`, which is current unless the bank is large and has just changed."""
        async with self._database.read() as session:
            version = await get_bank_version(session, bank)
        while not (index := self._indexes.get(bank)) or index.version < version:
            if bank not in self._build_tasks:
                self._build_tasks[bank] = asyncio.create_task(self._build_index(bank))
            if index and len(index.entries) >= MIN_ITEMS_FOR_STALE_READS:
                break
            await asyncio.shield(self._build_tasks[bank])
        return index

    def discard_index(self, bank: str) -> None:
        """Forget a deleted bank, so that its index is not served for a new bank with its name."""
        self._indexes.pop(bank, None)

    async def _build_index(self, bank: str) -> None:
        try:
            async with self._database.read() as session:
                stored_bank = await load_bank(session, bank)
                flagged_editions = await calibration.load_negative_discrimination_editions(session, bank)
            index = await asyncio.to_thread(
                pause_gc()(BankSearchIndex), stored_bank, flagged_editions, self._indexes.get(bank)
            )
        finally:
            del self._build_tasks[bank]
        self._indexes.pop(bank, None)
        self._indexes = dict([*self._indexes.items(), (bank, index)][-MAX_CACHED_BANKS:])


def sort_levels(levels: Iterable[str]) -> list[str]:
    """Sort known levels from easy to hard. Other labels follow in their given order."""
    return sorted(levels, key=lambda level: (*LEVEL_ORDER, level).index(level))


def _sort_by_frequency(labels: Iterable[str]) -> list[str]:
    """Return the distinct non-empty labels, the most frequent first."""
    return [label for label, _ in Counter(labels).most_common() if label]
