"""Converts Word's `EQ` fields, in which many Chinese papers typeset fractions and roots, to TeX."""

import re
from collections.abc import Iterator

from wenda_bank.formats.word.numbering import format_list_number

_TOKEN = re.compile(r"\\[A-Za-z]+-?\d*(?:\\[^A-Za-z])?|\\.|.", re.DOTALL)
_TEX_BY_CHARACTER = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim "} | {
    character: f"\\{character}" for character in "{}%#&_$"
}
_ACCENTS = {"→": r"\overrightarrow", "︵": r"\overset{\frown}", "⌒": r"\overset{\frown}", "－": r"\overline"}
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 30

# A character of the field's instruction, and "sup", "sub" or "" for its vertical alignment.
type FieldCharacter = tuple[str, str]


def convert_eq_field_to_tex(characters: list[FieldCharacter]) -> str:
    """Return the TeX for an instruction such as `eq \\f(1,2)`. Raises `ValueError` for an unknown switch."""
    text = "".join(character for character, _ in characters)
    start = len(text) - len(text.lstrip()) + len("eq")
    tokens = ((token[0], characters[token.start()][1]) for token in _TOKEN.finditer(text, start))
    return ",".join(_parse_arguments(tokens, depth=0)).strip()


def _parse_arguments(tokens: Iterator[FieldCharacter], depth: int) -> list[str]:
    """Consume `tokens` up to the closing parenthesis, and return the TeX of each comma-separated argument."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"EQ field: nested deeper than {_MAX_DEPTH} levels")
    arguments, switches, previous_alignment = [""], list[str](), ""
    for token, alignment in tokens:
        if token[1:2].isalpha():
            switches.append(token[1:])
        elif token == "(":
            inner = _parse_arguments(tokens, depth + 1)
            arguments[-1] += _format_switch(switches, inner) if switches else f"({','.join(inner)})"
            switches = []
        elif token == ")" and depth:
            break
        elif token == ",":
            arguments.append("")
        elif not switches:
            tex = _TEX_BY_CHARACTER.get(token[-1], token[-1])
            if alignment and alignment == previous_alignment:
                arguments[-1] = f"{arguments[-1].removesuffix('}')}{tex}}}"
            else:
                arguments[-1] += f"{'^' if alignment == 'sup' else '_'}{{{tex}}}" if alignment else tex
        previous_alignment = alignment if token not in "()," else ""
    return arguments


def _format_switch(switches: list[str], arguments: list[str]) -> str:
    options = {switch[:2].lower(): switch[2:] for switch in switches[1:]}
    match switches[0].lower(), arguments:
        case "f", [numerator, denominator]:
            return rf"\frac{{{numerator}}}{{{denominator}}}"
        case "r", [*degree, radicand]:
            return (
                rf"\sqrt[{degree[0]}]{{{radicand}}}" if "".join(degree).strip() else rf"\sqrt{{{radicand}}}"
            )
        case "s", [text]:
            return f"_{{{text}}}" if "do" in options else f"^{{{text}}}"
        case "x", [text] if "to" in options or "bo" in options:
            return rf"\overline{{{text}}}" if "to" in options else rf"\underline{{{text}}}"
        case "o", [first, second]:
            return _format_overstrike(first, second)
        case "b", _:
            opening = options.get("lc", options.get("bc", "" if "rc" in options else "("))[-1:].strip()
            closing = options.get("rc", "" if "lc" in options else _CLOSING_BRACKETS.get(opening, opening))[
                -1:
            ].strip()
            left, right = (_TEX_BY_CHARACTER.get(bracket, bracket) or "." for bracket in (opening, closing))
            return rf"\left{left}{','.join(arguments)}\right{right}"
        case "a", _:
            column_count = max(int(options.get("co") or 1), 1)
            rows = (
                arguments[start : start + column_count] for start in range(0, len(arguments), column_count)
            )
            return r"\begin{matrix}" + r"\\".join(map("&".join, rows)) + r"\end{matrix}"
    raise ValueError(f"EQ field: unsupported switch {switches[0]!r} with {len(arguments)} arguments")


def _format_overstrike(first: str, second: str) -> str:
    """Overstriking stacks a superscript and a subscript, or puts an accent or a condition above a base."""
    if first.startswith(("^", "_")) and second.startswith(("^", "_")) and first[0] != second[0]:
        return f"{{}}{first}{second}"
    if first == "○" and second.isdecimal() and 0 < int(second) <= 20:
        return format_list_number(int(second), "decimalEnclosedCircle")
    if second.startswith("^{"):
        return f"{_ACCENTS.get(second[2:-1].strip(), rf'\overset{second[1:]}')}{{{first}}}"
    raise ValueError(f"EQ field: cannot overstrike {first!r} with {second!r}")
