"""Applies a key that was corrected in the bank to an issued exam."""

from wenda_assembly.messages.response import ExamAssembled
from wenda_bank.editions import classify_change, get_normalized_wording
from wenda_bank.item import Item

_KEY_FIELDS = ("edition", "answer", "responses", "pairs", "case_sensitive", "explanation")


def build_corrected_item(snapshot: Item, bank_item: Item) -> Item | None:
    """Return `snapshot` with the key of `bank_item`, or `None` unless only their keys differ."""
    is_correction = (
        # Comparing the fields first spares the normalization for nearly every item.
        any(getattr(snapshot, name) != getattr(bank_item, name) for name in _KEY_FIELDS)
        and get_normalized_wording(snapshot) == get_normalized_wording(bank_item)
        and {match for _, match in snapshot.pairs} == {match for _, match in bank_item.pairs}
        # Adding a key to an item that had none counts as a change of key only in reverse.
        and "key" in (classify_change(snapshot, bank_item), classify_change(bank_item, snapshot))
    )
    if not is_correction:
        return None
    return snapshot.model_copy(update={name: getattr(bank_item, name) for name in _KEY_FIELDS})


def update_shuffled_keys(outcome: ExamAssembled, item: Item) -> None:
    """Set the key of `item`, in printed letters, on each paper of `outcome` that shuffles its options."""
    for paper in outcome.papers:
        if option_order := paper.options.get(item.id):
            paper.keys[item.id] = item.permute_options(option_order).answer
