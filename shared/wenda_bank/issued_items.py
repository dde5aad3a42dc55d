"""Reads what an issued exam put on its papers, so that results are attributed to that edition of each item.

Assembly owns and writes these tables.
"""

from collections.abc import Collection

from pydantic_core import from_json
from sqlalchemy import column, table
from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.editions import get_normalized_wording
from wenda_bank.item import Item
from wenda_bank.repository import load_items

_EXAM = table("exam", column("id"), column("bank"), column("exam_id"), column("request"))
_EXAM_ITEM = table("exam_item", column("exam"), column("item"), column("content"))


def select_edition(issued_item: Item, bank_item: Item | None) -> Item:
    """Return `bank_item` if it asks the same question as `issued_item`, or else `issued_item`.

    A corrected key therefore applies to papers that are already printed, but a new wording does not.
    """
    if bank_item is None:
        return issued_item
    is_same_question = bank_item.edition == issued_item.edition or (
        get_normalized_wording(bank_item) == get_normalized_wording(issued_item)
    )
    return bank_item if is_same_question else issued_item


async def load_items_as_issued(
    session: AsyncSession, bank: str, exam_id: str, item_ids: Collection[str]
) -> dict[str, Item]:
    """Return the authored items with `item_ids`, each in the edition that applies to the exam's papers."""
    items = await load_items(session, bank, item_ids, as_authored=True)
    if edited_ids := {item.id for item in items.values() if item.edition > 1}:
        query = select(_EXAM_ITEM.c.item, _EXAM_ITEM.c.content).where(
            _EXAM_ITEM.c.exam == _EXAM.c.id, _EXAM.c.bank == bank, _EXAM.c.exam_id == exam_id
        )
        for item_id, content in await session.exec(query):
            if item_id in edited_ids:
                items[item_id] = select_edition(Item.model_validate_json(content), items[item_id])
    return items


async def load_exam_roster(session: AsyncSession, bank: str, exam_id: str) -> list[str]:
    """Return the ids of the candidates that the exam's request named."""
    query = select(_EXAM.c.request).where(_EXAM.c.bank == bank, _EXAM.c.exam_id == exam_id)
    request_json = (await session.exec(query)).first()
    return list(from_json(request_json).get("candidates", ())) if request_json else []
