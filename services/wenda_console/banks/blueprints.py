"""Exam blueprints: their model, their conversion to an assembly request, their grid and their storage."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, PositiveInt
from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_console.auth.credentials import compute_digest
from wenda_console.banks.search_index import MAX_GRID_COLUMNS, BankSearchIndex, sort_levels
from wenda_console.schema import BlueprintRow
from wenda_console.web.i18n import _
from wenda_console.web.labels import TERM_LABELS
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, NotFoundError

MAX_GRID_ROWS = 200
MAX_RULE_NAME_LENGTH = 200
MAX_CELL_LABEL_LENGTH = 90  # The name of a cell's rule has two labels.

type ItemPlacement = tuple[PositiveInt, str]  # A form number, and the id of an item on that form.
type RuleData = dict[str, Any]
type Translator = Callable[[str], str]


class Blueprint(BaseModel):
    """A teacher's specification of an exam. The aliases are the keys of its stored JSON."""

    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)

    title: str = Field("", max_length=200)
    rows: Literal["type", "concepts"] = "type"  # The item field whose values are the grid's rows.
    columns: str = "level"
    cells: list[tuple[str, str, NonNegativeInt]] = []  # A row label, a column label and an item count.
    concepts: dict[str, NonNegativeInt] = {}  # The minimum item count of each concept.
    total_points: FiniteFloat | None = Field(None, alias="marks")
    min_minutes: FiniteFloat | None = Field(None, alias="least_minutes")
    max_minutes: FiniteFloat | None = Field(None, alias="most_minutes")
    min_p: FiniteFloat | None = Field(None, alias="least_p")
    max_p: FiniteFloat | None = Field(None, alias="most_p")
    forms: Annotated[int, Field(ge=1, le=10)] = 1
    avoid_recent: NonNegativeInt = 0
    pinned: list[ItemPlacement] = []
    excluded: list[str] = []

    @property
    def fingerprint(self) -> str:
        """A digest of the title and content, for optimistic concurrency control."""
        return compute_digest(self.model_dump_json())

    @property
    def item_count(self) -> int:
        return sum(count for _row, _column, count in self.cells)

    @property
    def selected_item_ids(self) -> set[str]:
        """The ids of the pinned and the excluded items."""
        return {*(item_id for _form, item_id in self.pinned), *self.excluded}

    def build_request(
        self, bank: str, fixed_placements: Sequence[ItemPlacement], translate: Translator
    ) -> dict[str, Any]:
        """Return the data of `exam.requested`, with rule names in the teacher's language.

        `fixed_placements` are required in this request only, in addition to the pinned items.
        """
        rules = [
            *self._build_grid_rules(translate),
            *self._build_paper_rules(translate),
            *self._build_item_rules(fixed_placements, translate),
        ]
        request = {"bank": bank, "title": self.title, "forms": self.forms, "rules": rules, "seed": 1}
        return request | ({"avoid": {"recent": self.avoid_recent}} if self.avoid_recent else {})

    def _build_grid_rules(self, translate: Translator) -> Iterator[RuleData]:
        """Yield a lower bound for each cell: an item with two concepts counts in two rows."""
        cells = [(row, column, count) for row, column, count in self.cells if count]
        total = self.item_count
        yield {"kind": "count", "name": translate(_("Number of items")), "min": total, "max": total}
        for row, column, count in cells:
            yield {
                "kind": "count",
                "name": format_cell_name(row, column, translate),
                "where": {self.rows: row, self.columns: column},
                "min": count,
            }
        if self.rows == "concepts":
            item_filter = {
                self.rows: sorted({row for row, _column, _count in cells}),
                self.columns: sorted({column for _row, column, _count in cells}),
            }
            name = translate(_("Only what the table names"))
            yield {"kind": "count", "name": name, "where": item_filter, "min": total}

    def _build_paper_rules(self, translate: Translator) -> Iterator[RuleData]:
        for concept, count in self.concepts.items():
            name = concept[:MAX_RULE_NAME_LENGTH]
            yield {"kind": "count", "name": name, "where": {"concepts": concept}, "min": count}
        for name, measure, lower_bound, upper_bound in (
            (_("Total marks"), {"kind": "sum", "of": "points"}, self.total_points, self.total_points),
            (_("Minutes"), {"kind": "sum", "of": "minutes"}, self.min_minutes, self.max_minutes),
            (_("Difficulty P"), {"kind": "mean", "of": "p", "weight": "points"}, self.min_p, self.max_p),
        ):
            if lower_bound is not None or upper_bound is not None:
                yield {**measure, "name": translate(name), "min": lower_bound, "max": upper_bound}

    def _build_item_rules(
        self, fixed_placements: Sequence[ItemPlacement], translate: Translator
    ) -> Iterator[RuleData]:
        groups = ((_("Pinned items"), self.pinned), (_("The rest of the paper"), fixed_placements))
        for group_name, placements in groups:
            for form in range(1, self.forms + 1):
                if item_ids := [item_id for item_form, item_id in placements if item_form == form]:
                    name = f"{translate(group_name)} {form}" if self.forms > 1 else translate(group_name)
                    yield {"kind": "include", "name": name, "where": {"id": item_ids}, "forms": [form]}
        if self.excluded:
            yield {"kind": "exclude", "name": translate(_("Items left out")), "where": {"id": self.excluded}}


def format_cell_name(row: str, column: str, translate: Translator) -> str:
    """Return the name of a cell of the grid, such as "Essay × Hard"."""
    return " × ".join(
        translate(TERM_LABELS[label]) if label in TERM_LABELS else label[:MAX_CELL_LABEL_LENGTH]
        for label in (row, column)
    )


@dataclass(frozen=True)
class BlueprintGrid:
    """The two-way table of a blueprint's form. Counts are keyed by row label and column label."""

    rows: list[str]
    columns: list[str]
    available_counts: Counter[tuple[str, str]]
    requested_counts: dict[tuple[str, str], int]
    concept_counts: dict[str, int]  # Empty if the rows are concepts.


def build_grid(blueprint: Blueprint, index: BankSearchIndex) -> BlueprintGrid:
    """Return a grid with the rows and columns that have the most items, and any that `blueprint` uses."""
    if blueprint.columns == blueprint.rows:
        raise InvalidInputError("console.identical_grid_axes")
    available_counts = index.count_available_items(blueprint.rows, blueprint.columns)
    requested_counts = {(row, column): count for row, column, count in blueprint.cells}

    def select_labels(axis: int, limit: int) -> list[str]:
        totals: Counter[str] = Counter()
        for cell, count in available_counts.items():
            totals[cell[axis]] += count
        most_frequent = dict(totals.most_common(limit))
        labels = [label for label in totals if label in most_frequent]
        return list(dict.fromkeys([*labels, *(cell[axis] for cell in requested_counts)]))

    concepts = [*dict(index.concept_counts.most_common(MAX_GRID_ROWS)), *blueprint.concepts]
    return BlueprintGrid(
        select_labels(0, MAX_GRID_ROWS),
        sort_levels(select_labels(1, MAX_GRID_COLUMNS)),
        available_counts,
        requested_counts,
        {} if blueprint.rows == "concepts" else {name: index.concept_counts[name] for name in concepts},
    )


async def list_blueprints(session: AsyncSession, bank: str) -> Sequence[BlueprintRow]:
    """Return the blueprints of `bank`, the most recently saved first."""
    statement = select(BlueprintRow).where(BlueprintRow.bank == bank)
    return (await session.exec(statement.order_by(col(BlueprintRow.saved_at).desc()))).all()


async def load_blueprint(session: AsyncSession, bank: str, name: str) -> Blueprint:
    row = await session.get(BlueprintRow, (bank, name))
    if not row:
        raise NotFoundError("console.blueprint_not_found", name=name)
    return Blueprint.model_validate_json(row.content)


async def store_blueprint(
    uow: UnitOfWork,
    bank: str,
    blueprint: Blueprint,
    user_name: str = "",
    replaceable_fingerprints: Collection[str] = (),
) -> BlueprintRow | None:
    """Store `blueprint` under its title, and return `None`.

    If another blueprint has that title and none of `replaceable_fingerprints`, store nothing and return it.
    """
    if not blueprint.title:
        raise InvalidInputError("console.blueprint_without_title")
    await uow.acquire_locks(f"blueprints of {bank}")
    stored_row = await uow.get(BlueprintRow, (bank, blueprint.title))
    if stored_row and get_fingerprint(stored_row) not in (blueprint.fingerprint, *replaceable_fingerprints):
        return stored_row
    content, saved_at = blueprint.model_dump_json(), get_current_time()
    await uow.merge(
        BlueprintRow(bank=bank, name=blueprint.title, content=content, saved_at=saved_at, saved_by=user_name)
    )
    return None


def get_fingerprint(row: BlueprintRow) -> str:
    return Blueprint.model_validate_json(row.content).fingerprint


async def delete_blueprint(uow: UnitOfWork, bank: str, name: str) -> None:
    await uow.execute_statement(delete(BlueprintRow).filter_by(bank=bank, name=name))
