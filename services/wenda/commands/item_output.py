"""Prints items as a table."""

from typing import TYPE_CHECKING

from wenda.commands.output import print_table, print_text

if TYPE_CHECKING:
    from wenda_bank.item import Item

MAX_PRINTED_ITEMS = 300


def print_items(items: list[Item], *, with_statistics: bool = False) -> None:
    """Print the first `MAX_PRINTED_ITEMS` of `items` as a table."""
    headings = ["type", "question", "key", "marks", "concepts"]
    printed_items = items[:MAX_PRINTED_ITEMS]
    if with_statistics:
        rows = (
            [item.id, *_format_item_cells(item), item.p, item.discrimination, _format_item_state(item)]
            for item in printed_items
        )
        print_table(["id", *headings, "p", "D", ""], rows)
    else:
        rows = ([number, *_format_item_cells(item)] for number, item in enumerate(printed_items, 1))
        print_table(["", *headings], rows)
    if len(items) > len(printed_items):
        print_text(f"… and {len(items) - len(printed_items)} more.")


def _format_item_cells(item: Item) -> list[object]:
    from wenda_bank.item import OPTION_LETTERS
    from wenda_bank.markup import to_plain_text

    def truncate_text(text: str, max_length: int) -> str:
        return " ".join(to_plain_text(text, item.markup).split())[:max_length]

    options = [
        f"{letter}. {truncate_text(option, 40)}"
        for letter, option in zip(OPTION_LETTERS, item.options, strict=False)
    ]
    question = "\n".join([truncate_text(item.text, 120), *options])
    return [item.type, question, truncate_text(item.answer, 20), item.points, "; ".join(item.concepts)]


def _format_item_state(item: Item) -> str:
    if item.held:
        return "held"
    return "to recalibrate" if item.needs_recalibration else ""
