"""The printed order of a form: sections, each from easy to hard, with a passage's items adjacent."""

import numpy as np

from wenda_assembly.arrays import IntArray
from wenda_assembly.messages.response import Section
from wenda_assembly.model.item_pool import ItemPool

type ItemBlock = list[int]  # The index of one item, or the indices of one passage's items.
type FormLayout = dict[str, list[ItemBlock]]  # By section title.


class LayoutBuilder:
    """Orders forms into one section for each value of `section_field`, or into a single section."""

    def __init__(self, pool: ItemPool, section_field: str | None) -> None:
        self._expected_scores = pool.expected_scores
        self._passage_codes = pool.get_labels("passage").codes
        self._points = pool.get_numbers("points")
        labels = pool.get_labels(section_field) if section_field else None
        self._section_titles = labels.names if labels else [""]
        self._section_codes = labels.codes if labels else np.zeros(pool.size, np.intp)

    def build_layout(self, form: IntArray) -> FormLayout:
        """Order the items of `form`. Sections follow their first occurrence in the bank."""
        layout: FormLayout = {}
        for section_code, _, block in sorted(self._list_blocks(form)):
            layout.setdefault(self._section_titles[section_code], []).append(block)
        return layout

    def summarize_sections(self, layout: FormLayout) -> list[Section]:
        """Return the title, item count and total points of each section."""
        section_items = {
            title: [index for block in blocks for index in block] for title, blocks in layout.items()
        }
        return [
            Section(title=title, count=len(indices), points=round(sum(self.get_points(indices)), 9))
            for title, indices in section_items.items()
        ]

    def get_points(self, item_indices: list[int]) -> list[float]:
        return list(self._points[item_indices].tolist())

    def _list_blocks(self, form: IntArray) -> list[tuple[int, float, ItemBlock]]:
        """Return each block with its sort key: the section's code, and the negated mean expected score.

        A passage goes to the section of its first item. It keeps the bank's order, because one question may
        lead to the next.
        """
        form = np.sort(form)
        columns = (form, self._passage_codes[form], self._section_codes[form], -self._expected_scores[form])
        rows = zip(*(column.tolist() for column in columns), strict=True)
        single_blocks, passage_blocks = [], dict[int, ItemBlock]()
        for index, passage_code, section_code, negated_score in rows:
            if passage_code:
                passage_blocks.setdefault(passage_code, []).append(index)
            else:
                single_blocks.append((section_code, negated_score, [index]))
        return single_blocks + [
            (int(self._section_codes[block[0]]), -float(self._expected_scores[block].mean()), block)
            for block in passage_blocks.values()
        ]


def flatten_layout(layout: FormLayout) -> list[int]:
    """Return the item indices of `layout` in printed order."""
    return [index for blocks in layout.values() for block in blocks for index in block]
