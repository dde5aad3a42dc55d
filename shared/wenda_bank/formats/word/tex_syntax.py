"""The TeX syntax that the converters of Word equations and MathType objects share."""

import re

FUNCTION_NAME = re.compile(
    r"(arc)?(sin|cos|tan)|(sin|cos|tan|cot)h?|sec|csc|log|ln|lg|exp|lim|max|min|det|gcd"
)
TEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}%#$_&"}
    | {"\\": r"\backslash ", "^": "∧", "~": "∼", "\u200b": ""}
)
_TEX_DELIMITERS = {
    "": ".",
    "{": r"\{",
    "}": r"\}",
    "‖": r"\|",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "〈": r"\langle ",
    "〉": r"\rangle ",
    "⌊": r"\lfloor ",
    "⌋": r"\rfloor ",
    "⌈": r"\lceil ",
    "⌉": r"\rceil ",
}


def format_fences(left: str, content: str, right: str) -> str:
    """Return `content` between the stretching delimiters `left` and `right`, either of which may be empty."""
    return f"\\left{_TEX_DELIMITERS.get(left, left)}{content}\\right{_TEX_DELIMITERS.get(right, right)}"
