"""A candidate's identity: their class and number, with their name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wenda_runtime.text import normalize_width, to_simplified

_LEADING_ZEROS_PATTERN = re.compile(r"(^|-)0+(?=[0-9]+$)")


@dataclass(frozen=True, slots=True)
class Candidate:
    """A person in a sitting. Each field but `id` is empty if it is unknown."""

    id: str  # As their file or LMS gives it, so it may be unique only within `group`.
    group: str = ""  # The class.
    number: str = ""  # The seat number.
    name: str = ""
    form: str = ""
    is_marked_absent: bool = False  # Their row says so, and is not merely blank.

    @property
    def display_number(self) -> str:
        return self.number or self.id

    @property
    def label(self) -> str:
        """The class, number and name, for messages."""
        return " ".join(dict.fromkeys(filter(None, (self.group, self.display_number, self.name))))

    @property
    def id_key(self) -> str:
        """The id within the class, in a form for comparison."""
        return normalize_id(self.id.removeprefix(f"{self.group}-") if self.group else self.id)


def normalize_id(candidate_id: str) -> str:
    """Return `candidate_id` without the leading zeros that a spreadsheet drops, and in ASCII digits."""
    text = normalize_width(candidate_id)
    return _LEADING_ZEROS_PATTERN.sub(r"\1", text) if text.startswith("0") or "-0" in text else text


def normalize_group(group: str) -> str:
    """Return the same text for "701", "７０１" and "701班"."""
    return group and normalize_id(normalize_width(group).removesuffix("班").strip()).casefold()


def is_same_name(first: str, second: str) -> bool:
    """Return whether two names are equal apart from spaces, case and Chinese script."""
    return first == second or _normalize_name(first) == _normalize_name(second)


def build_unique_ids(candidates: Sequence[Candidate]) -> list[str]:
    """Return each candidate's id, prefixed with their class or numbered where several have the same."""
    id_counts = Counter(candidate.id for candidate in candidates)
    unique_ids: dict[str, None] = {}
    for candidate in candidates:
        is_shared = id_counts[candidate.id] > 1 and candidate.group
        unique_id = base_id = f"{candidate.group}-{candidate.id}" if is_shared else candidate.id
        suffix = 1
        while unique_id in unique_ids:
            suffix += 1
            unique_id = f"{base_id} ({suffix})"
        unique_ids[unique_id] = None
    return list(unique_ids)


def _normalize_name(name: str) -> str:
    return to_simplified("".join(normalize_width(name).casefold().split()))
