"""Unicode normalization, conversion between Chinese scripts, and suggestions for misspelled names."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING
from unicodedata import normalize

from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from opencc import OpenCC

# Comparing is quadratic in the length of a name, and both the name and the candidates may be user input.
MAX_COMPARED_CANDIDATES = 5000
MAX_COMPARED_CHARACTERS = 200


def normalize_width(text: str) -> str:
    """Return `text` in NFKC, which maps full-width letters, digits and punctuation to ASCII."""
    # In two steps, text with nothing to compose, such as Chinese, skips the slow composition pass.
    return text if text.isascii() else normalize("NFC", normalize("NFKD", text))


def normalize_text(text: str) -> str:
    """Return `text` in NFKC and case-folded, for comparisons that ignore width and case."""
    return normalize_width(text).casefold()


def to_simplified(text: str) -> str:
    """Convert Traditional Chinese characters in `text` to Simplified ones."""
    return convert_script(text, "t2s")


def convert_script(text: str, configuration: str) -> str:
    """Convert `text` with an OpenCC `configuration`, such as `t2s` or `s2twp`."""
    if text.isascii():
        return text
    # OpenCC stops at a NUL character, and rejects lone surrogates.
    encodable_text = text.replace("\0", " ").encode(errors="replace").decode()
    converted_text: str = _load_converter(configuration).convert(encodable_text)
    return converted_text


def suggest_name(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the candidate most similar to `name`, ignoring case, or `None` if none reaches `cutoff`."""
    candidates_by_key = {
        candidate.casefold(): candidate for candidate in islice(candidates, MAX_COMPARED_CANDIDATES)
    }
    matches = get_close_matches(name[:MAX_COMPARED_CHARACTERS].casefold(), candidates_by_key, 1, cutoff)
    return candidates_by_key[matches[0]] if matches else None


def build_suggestion(name: str, candidates: Iterable[str], cutoff: float = 0.5) -> LocalizedText | str:
    """Return the "did you mean" suffix of an error message, or "" if no candidate reaches `cutoff`."""
    suggested_name = suggest_name(name, candidates, cutoff)
    return LocalizedText("runtime.did_you_mean", name=suggested_name) if suggested_name else ""


@cache
def _load_converter(configuration: str) -> OpenCC:
    from opencc import OpenCC

    return OpenCC(configuration)
