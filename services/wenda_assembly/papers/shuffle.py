"""Permutes the items and options of one form for each candidate."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wenda_assembly.messages.response import Paper
from wenda_assembly.papers.layout import FormLayout, flatten_layout
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_runtime.text import normalize_width

# "All of the above", "以上皆非": the meaning is preserved if no option moves past such an option.
POSITION_REFERENCE_PATTERN = re.compile(
    r"\b(of|the) (the )?(above|below|these|those|them|foregoing|preceding|previous)\b|\b(all|none) above\b"
    r"|^\W*(all|none|both|neither|others?)\W*$|\b(all|none)( of the)? (options|answers|choices)\b"
    r"|(?<![\d%歲岁分度年])(以上|以下)|上述|上列|前述|[皆均都全](是|非|對|对|錯|错|正確|正确|不)|^其[他它]\W*$",
    re.IGNORECASE,
)
# "Both A and C", "A、B都對", "選項B": moving any option would change the meaning.
LETTER_REFERENCE_PATTERN = re.compile(
    r"(?<![A-Za-z])\(?[A-H]\)?\s*(,|、|&|\+|and|or|nor|和|與|与|及|或)\s*\(?[A-H](?![A-Za-z])"
    r"|\b[Bb]oth \(?[a-h]\)? and \(?[a-h]\b|\([a-h]\)\s*(,|and|or)\s*\([a-h]\)"
    r"|([Oo]ption|[Cc]hoice|[Aa]nswer|選項|选项)s?\s*\(?[A-H](?![A-Za-z])|(?<![A-Za-z])[A-H]{2,4}\s*[皆均都]"
)


def build_shuffled_papers(
    items: Sequence[Item],
    layout: FormLayout,
    form_number: int,
    candidates: Sequence[str],
    rng: np.random.Generator,
) -> list[Paper]:
    """Return a paper for each candidate, with its own order and answer keys.

    Blocks are permuted within their section, so a passage's items stay adjacent. `layout` indexes `items`.
    """
    papers = [Paper(candidate=candidate, form=form_number, items=[]) for candidate in candidates]
    for blocks in layout.values():
        block_item_ids = [[items[index].id for index in block] for block in blocks]
        permutations = _draw_permutations(len(papers), len(blocks), [range(len(blocks))], rng)
        for paper, permutation in zip(papers, permutations, strict=True):
            paper.items += [item_id for index in permutation for item_id in block_item_ids[index]]
    for item in (items[index] for index in flatten_layout(layout)):
        if ranges := find_permutable_ranges(item):
            permutations = _draw_permutations(len(papers), len(item.options), ranges, rng)
            for paper, permutation in zip(papers, permutations, strict=True):
                option_order = "".join([OPTION_LETTERS[index] for index in permutation])
                paper.options[item.id] = option_order
                paper.keys[item.id] = _permute_key(item.answer, option_order)
    return papers


def find_permutable_ranges(item: Item) -> list[range]:
    """Return the index ranges within which the options of `item` can be permuted.

    An item with only two options, such as true and false, keeps their conventional order.
    """
    texts = [normalize_width(option) for option in item.options]
    has_letter_key = set(item.answer) <= set(OPTION_LETTERS[: len(texts)])
    if len(texts) < 3 or not has_letter_key or any(map(LETTER_REFERENCE_PATTERN.search, texts)):
        return []
    fixed_indices = [index for index, text in enumerate(texts) if POSITION_REFERENCE_PATTERN.search(text)]
    ranges = [range(start + 1, stop) for start, stop in pairwise([-1, *fixed_indices, len(texts)])]
    return [index_range for index_range in ranges if len(index_range) > 1]


def _permute_key(key: str, option_order: str) -> str:
    """Return `key` in printed letters, where `option_order` lists the bank's letters in printed order."""
    return "".join(sorted([OPTION_LETTERS[option_order.index(letter)] for letter in key]))


def _draw_permutations(
    count: int, length: int, ranges: Sequence[range], rng: np.random.Generator
) -> list[list[int]]:
    """Return `count` permutations of `range(length)` that move indices only within each of `ranges`."""
    permutations = np.tile(np.arange(length), (count, 1))
    for index_range in ranges:
        columns = slice(index_range.start, index_range.stop)
        permutations[:, columns] = rng.permuted(permutations[:, columns], axis=1)
    return list(permutations.tolist())
