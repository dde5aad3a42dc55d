"""Applies a teacher's edit to the authored fields of an item."""

from typing import Annotated

from pydantic import BaseModel, Field

from wenda_bank.item import Item
from wenda_bank.item_edit import apply_item_edit
from wenda_bank.repository import get_item, lock_bank, store_items
from wenda_console.auth.credentials import compute_digest
from wenda_console.web.form_fields import TrimmedText
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError


class QuestionForm(BaseModel):
    """The fields that the editors of items and of drafts share."""

    passage_text: TrimmedText = ""
    text: TrimmedText = ""
    options: list[TrimmedText] = []
    answer: TrimmedText = ""
    explanation: TrimmedText = ""
    type: TrimmedText = ""
    points: Annotated[float, Field(gt=0, le=1e6)] | None = None
    concepts: TrimmedText = ""


class ItemForm(QuestionForm):
    fingerprint: str  # The item's digest when the form was rendered, for optimistic concurrency control.
    level: TrimmedText = ""
    seconds: Annotated[float, Field(ge=0, le=1e6)] | None = None


def compute_item_fingerprint(item: Item) -> str:
    return compute_digest(item.model_dump_json())


async def edit_item(uow: UnitOfWork, bank: str, item_id: str, form: ItemForm) -> None:
    """Store an edited item. Raises `ConflictError` if the item has changed since `form` was rendered."""
    await lock_bank(uow, bank)
    old_item = await get_item(uow, bank, item_id, as_authored=True)
    if compute_item_fingerprint(old_item) != form.fingerprint:
        raise ConflictError("console.item_changed")
    await store_items(uow, bank, [apply_item_edit(old_item, form.model_dump(exclude={"fingerprint"}))])
