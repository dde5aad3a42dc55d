"""Converts MathType and Equation Editor 3.0 objects to TeX. Symbols remain Unicode characters."""

import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import batched, groupby
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits
from unicodedata import category, east_asian_width

import olefile

from wenda_bank.formats.word.mtef import (
    Character,
    Line,
    Matrix,
    Node,
    Pile,
    Selector,
    Template,
    Typeface,
    parse_mtef,
)
from wenda_bank.formats.word.tex_syntax import FUNCTION_NAME, TEX_ESCAPES, format_fences
from wenda_bank.formats.word.wmf_preview import parse_preview

MAX_EQUATION_BYTES = 2**18

_STREAM_NAME = "Equation Native"
_STREAM_HEADER_BYTES = 28
_SLOT_COUNT = 4  # A large operator has the most: its operand, two limits and its symbol.
_PRIVATE_CHARACTERS = {  # The TeX for MTCode's additions to Unicode.
    **{
        first_code + index: f"\\{command}{{{letter}}}"
        for first_code, command in ((0xF000, "mathfrak"), (0xF080, "mathbb"), (0xF100, "mathcal"))
        for index, letter in enumerate(ascii_uppercase + ascii_lowercase)
    },
    **{
        first_code + index: space
        for first_code in (0xEB00, 0xEF00)  # In MTEF 3 and in MTEF 5.
        for index, space in enumerate(("", "", r"\,", r"\:", r"\;", r"\quad ", r"\qquad ", "", ""))
    },
    **dict.fromkeys(range(0xEF22, 0xEF25), ""),  # Negative spaces.
    0xE98F: "⋅",
}
_SPACE_COMMANDS = {" ": r"\ ", "\xa0": r"\ ", "\t": r"\quad ", "\u3000": r"\quad "}
_FONT_COMMANDS: dict[int, str] = {
    Typeface.TEXT: "mathrm",
    Typeface.EAST_ASIAN_TEXT: "mathrm",
    Typeface.FUNCTION: "operatorname",
    Typeface.VECTOR: "mathbf",
}
_PRIME_COUNTS = {5: 1, 6: 2, 18: 3}
_EMBELLISHMENT_COMMANDS = {
    2: r"\dot",
    3: r"\ddot",
    4: r"\dddot",
    7: r"{}^{‵}",
    8: r"\tilde",
    9: r"\hat",
    10: r"\cancel",
    11: r"\vec",
    12: r"\overleftarrow",
    13: r"\overleftrightarrow",
    14: r"\overset{⇀}",
    15: r"\overset{↼}",
    16: r"\cancel",
    17: r"\bar",
    19: r"\overset{⌢}",
    20: r"\overset{⌣}",
    21: r"\xcancel",
    22: r"\cancel",
    23: r"\bcancel",
    24: r"\ddddot",
    25: r"\underset{⋅}",
    26: r"\underset{⋅⋅}",
    27: r"\underset{⋅⋅⋅}",
    28: r"\underset{⋅⋅⋅⋅}",
    29: r"\underline",
    30: r"\underset{∼}",
    31: r"\underset{⌢}",
    32: r"\underset{⌣}",
    33: r"\underrightarrow",
    34: r"\underleftarrow",
    35: r"\underleftrightarrow",
    36: r"\underset{⇁}",
    37: r"\underset{↽}",
}
_FENCES = {
    Selector.ANGLE: "⟨⟩",
    Selector.PARENTHESIS: "()",
    Selector.BRACE: "{}",
    Selector.BRACKET: "[]",
    Selector.BAR: "||",
    Selector.DOUBLE_BAR: "‖‖",
    Selector.FLOOR: "⌊⌋",
    Selector.CEILING: "⌈⌉",
    Selector.WHITE_BRACKET: "⟦⟧",
}
_OPERATOR_COMMANDS = {
    Selector.SUM: r"\sum",
    Selector.PRODUCT: r"\prod",
    Selector.COPRODUCT: r"\coprod",
    Selector.UNION: r"\bigcup",
    Selector.INTERSECTION: r"\bigcap",
}
_ACCENT_COMMANDS = {Selector.TILDE: r"\widetilde", Selector.HAT: r"\widehat", Selector.ARC: r"\overset{⌢}"}
_SCRIPT_SELECTORS = (Selector.SUBSCRIPT, Selector.SUPERSCRIPT, Selector.SUBSUPERSCRIPT)


def convert_mathtype_to_tex(ole_bytes: bytes, preview_bytes: bytes = b"") -> str:
    """Return the TeX, without delimiters, of the equation in the OLE compound file `ole_bytes`.

    The author saw the picture `preview_bytes`, and merging documents can attach another equation's object to
    it. So the preview's own copy of the equation is preferred, and the result must match what it draws.
    Raises `ValueError` if it does not, if the object is no equation, or if any part has no conversion.
    """
    preview = parse_preview(preview_bytes)
    with suppress(ValueError):
        return convert_mtef_to_tex(preview.mtef, preview.drawn_text)
    return convert_mtef_to_tex(_read_native_stream(ole_bytes)[_STREAM_HEADER_BYTES:], preview.drawn_text)


def convert_mtef_to_tex(content: bytes, drawn_text: bytes = b"") -> str:
    """Return the TeX for the MTEF data `content`, after checking it against its preview's `drawn_text`."""
    if len(content) > MAX_EQUATION_BYTES:
        raise ValueError(f"MTEF data is larger than {MAX_EQUATION_BYTES} bytes")
    equation = parse_mtef(content)
    if drawn_text and not _is_drawn_as(equation, drawn_text):
        raise ValueError("the equation differs from its preview")
    tex = _convert_node(equation)
    while tex.endswith(" "):  # `str.strip` would leave the backslash of a final `\ `.
        tex = tex[:-1].removesuffix("\\")
    return tex


def _read_native_stream(ole_bytes: bytes) -> bytes:
    try:
        with olefile.OleFileIO(BytesIO(ole_bytes)) as container:
            if container.get_size(_STREAM_NAME) > MAX_EQUATION_BYTES:
                raise ValueError(f"stream {_STREAM_NAME!r} is larger than {MAX_EQUATION_BYTES} bytes")
            return bytes(container.openstream(_STREAM_NAME).read())
    except (OSError, LookupError, ArithmeticError, RecursionError, TypeError, struct.error) as error:
        raise ValueError(f"OLE object has no readable stream {_STREAM_NAME!r}: {error}") from error


def _is_drawn_as(equation: Line, drawn_text: bytes) -> bool:
    """Return whether `drawn_text` has all the Latin letters of `equation`, and exactly its digits.

    Symbol fonts draw Greek letters with the codes of Latin ones, and horizontal braces with those of digits.
    """
    nodes = list(_iter_nodes(equation))
    expected = Counter(
        node.code
        for node in nodes
        if isinstance(node, Character) and chr(node.code) in ascii_letters + digits
    )
    drawn = Counter(drawn_text)
    has_brace = any(
        isinstance(node, Template) and node.selector == Selector.HORIZONTAL_BRACE for node in nodes
    )
    return expected <= drawn and (has_brace or (drawn - expected).keys().isdisjoint(digits.encode()))


def _iter_nodes(node: Node) -> Iterator[Node]:
    yield node
    if not isinstance(node, Character):
        for child in node.children:
            yield from _iter_nodes(child)


def _convert_node(node: Node) -> str:
    match node:
        case Line():
            return _convert_line(node.children)
        case Character():
            return _convert_character(node)
        case Pile(children=[line]):
            return _convert_node(line)
        case Pile():
            return _format_array(node.alignment, 1, node.children)
        case Matrix():
            return _format_array(node.alignment, node.column_count, node.children)
        case Template():
            if node.selector not in _TEMPLATE_CONVERTERS:
                raise ValueError(f"MTEF template {node.selector.name} has no conversion to TeX")
            slots = [_convert_node(child) for child in node.children if not isinstance(child, Character)]
            return _TEMPLATE_CONVERTERS[node.selector](node, slots + [""] * (_SLOT_COUNT - len(slots)))


def _convert_line(nodes: Sequence[Node]) -> str:
    fragments: list[str] = []
    script_operators: set[str] = set()  # Those that the last atom has. TeX allows one `_` and one `^`.
    for node, tex in _iter_atoms(nodes):
        if not tex:
            continue
        operators = _get_script_operators(node)
        if operators and tex[0] in "_^":
            if not fragments or operators & script_operators:
                tex = "{}" + tex
            else:
                operators |= script_operators
        script_operators = operators
        fragments.append(tex)
    return "".join(fragments)


def _get_script_operators(node: Node) -> set[str]:
    """Return the script operators with which the TeX of `node` ends."""
    if isinstance(node, Character):
        return {"^"} if _PRIME_COUNTS.keys() & node.embellishments or node.code == ord("'") else set()
    if isinstance(node, Template) and node.selector in _SCRIPT_SELECTORS:
        return {operator for operator, slot in zip("_^", node.children, strict=False) if slot != Line([])}
    has_limits = (
        isinstance(node, Template) and Selector.INTEGRAL <= node.selector <= Selector.HORIZONTAL_BRACKET
    )
    return {"_", "^"} if has_limits else set()


def _iter_atoms(nodes: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    """Yield each node with its TeX. A run of upright letters is yielded once, with its last node."""
    for command, group in groupby(nodes, _get_font_command):
        run = list(group)
        if not command:
            yield from ((node, _convert_node(node)) for node in run)
            continue
        text = "".join(
            (" " if node.starts_function and command == "operatorname" else "") + chr(node.code)
            for node in run
            if isinstance(node, Character)
        )
        if command == "operatorname":
            yield run[-1], "".join(map(_format_function_name, text.split()))
        else:
            yield run[-1], f"\\{command}{{{text}}}"


def _format_function_name(name: str) -> str:
    return f"\\{name} " if FUNCTION_NAME.fullmatch(name) else f"\\mathrm{{{name}}}"


def _get_font_command(node: Node) -> str:
    """Return the command that sets a run of characters like `node`, or an empty string for math italic."""
    if not isinstance(node, Character) or node.embellishments:
        return ""
    character = chr(node.code)
    if character in ascii_letters:
        return _FONT_COMMANDS.get(node.typeface, "")
    return "text" if category(character) == "Lo" and east_asian_width(character) == "W" else ""


def _convert_character(node: Character) -> str:
    character = chr(node.code)
    if node.code in _PRIVATE_CHARACTERS:
        tex = _PRIVATE_CHARACTERS[node.code]
    elif character in _SPACE_COMMANDS:
        tex = _SPACE_COMMANDS[character]
    elif node.typeface == Typeface.MARKER:
        tex = ""
    elif category(character) in ("Co", "Cs", "Cc", "Cn") or character == "\ufffd":
        raise ValueError(f"MTCode character {node.code:#06x} has no conversion to TeX")
    else:
        tex = character.translate(TEX_ESCAPES)
    prime_count = 0
    for embellishment in node.embellishments:
        if embellishment in _PRIME_COUNTS:
            prime_count += _PRIME_COUNTS[embellishment]
        elif embellishment in _EMBELLISHMENT_COMMANDS:
            tex = f"{_EMBELLISHMENT_COMMANDS[embellishment]}{{{tex}}}"
        else:
            raise ValueError(f"MTEF embellishment {embellishment} has no conversion to TeX")
    return tex + "'" * prime_count


def _format_array(alignment: int, column_count: int, cells: Sequence[Node]) -> str:
    cell_texts = list(map(_convert_node, cells))
    if not any(cell_texts):  # Authors insert an empty matrix as a space.
        return r"\quad "
    rows = map("&".join, batched(cell_texts, column_count, strict=True))
    columns = {2: "c", 3: "r"}.get(alignment, "l") * column_count
    # After `\\`, a bracket would start the optional row spacing.
    content = r"\\ ".join("{}" + row if row.startswith("[") else row for row in rows)
    return f"\\begin{{array}}{{{columns}}}{content}\\end{{array}}"


def _format_scripts(subscript: str, superscript: str) -> str:
    return (f"_{{{subscript}}}" if subscript else "") + (f"^{{{superscript}}}" if superscript else "")


def _stack_labels(base: str, lower_label: str, upper_label: str) -> str:
    tex = f"\\underset{{{lower_label}}}{{{base}}}" if lower_label else base
    return f"\\overset{{{upper_label}}}{{{tex}}}" if upper_label else tex


def _convert_fence(template: Template, slots: list[str]) -> str:
    left, right = tuple(_FENCES[template.selector])
    sides = template.variation & 3 or 3
    return format_fences(left if sides & 1 else "", slots[0], right if sides & 2 else "")


def _convert_interval(template: Template, slots: list[str]) -> str:
    return format_fences("()[]"[template.variation & 3], slots[0], "()[]"[template.variation >> 4 & 3])


def _convert_dirac(template: Template, slots: list[str]) -> str:
    has_bra, has_ket = template.variation & 1, template.variation & 2
    content = "|".join(filter(None, slots))
    return format_fences("⟨" if has_bra else "|", content, "⟩" if has_ket else "|")


def _convert_root(_: Template, slots: list[str]) -> str:
    radicand, index = slots[:2]
    index = f"{{{index}}}" if "]" in index else index
    return f"\\sqrt[{index}]{{{radicand}}}" if index else f"\\sqrt{{{radicand}}}"


def _convert_fraction(_: Template, slots: list[str]) -> str:
    """Stack a slanted fraction too: a plain slash would not group the operands of `a+b` over `c`."""
    return f"\\frac{{{slots[0]}}}{{{slots[1]}}}"


def _convert_bar(template: Template, slots: list[str]) -> str:
    command = r"\overline" if template.selector == Selector.OVERBAR else r"\underline"
    tex = f"{command}{{{slots[0]}}}"
    return f"{command}{{{tex}}}" if template.variation & 1 else tex


def _convert_arrow(template: Template, slots: list[str]) -> str:
    upper_label, lower_label = slots[:2]
    if template.variation & 0x0C == 0x08 and not lower_label:  # MTEF 3 has only one slot.
        upper_label, lower_label = "", upper_label
    direction = template.variation >> 4 & 3
    if template.variation & 3 or direction == 3:
        return _stack_labels("⟷⇄⇌⇌"[template.variation & 3], lower_label, upper_label)
    command = r"\xleftarrow" if direction == 1 else r"\xrightarrow"
    return command + (f"[{{{lower_label}}}]" if lower_label else "") + f"{{{upper_label}}}"


def _convert_large_operator(template: Template, slots: list[str]) -> str:
    operand, lower_limit, upper_limit, symbol = slots[:_SLOT_COUNT]
    if template.selector == Selector.INTEGRAL:
        symbols = (
            ("∮", "∮", "∯", "∰") if template.variation & 0x0C else (r"\int", r"\int", r"\iint", r"\iiint")
        )
        symbol = symbols[template.variation & 3]
    elif template.selector in _OPERATOR_COMMANDS:
        symbol = _OPERATOR_COMMANDS[template.selector]
    else:  # The author typed the symbol.
        characters = [child for child in template.children if isinstance(child, Character)]
        symbol = symbol or _convert_line(characters)
        if template.selector == Selector.SUM_OPERATOR:
            return _stack_labels(symbol, lower_limit, upper_limit) + operand
        symbol = f"{{{symbol}}}"
    scripts = _format_scripts(lower_limit, upper_limit)
    position = r"\limits" if scripts and template.variation & 0x40 and symbol.startswith("\\") else ""
    return f"{symbol}{position}{scripts}{{{operand}}}"


def _convert_horizontal_fence(template: Template, slots: list[str]) -> str:
    content, label = slots[:2]
    if template.variation & 1:
        return f"\\overbrace{{{content}}}" + _format_scripts("", label)
    return f"\\underbrace{{{content}}}" + _format_scripts(label, "")


def _convert_long_division(_: Template, slots: list[str]) -> str:
    return _stack_labels(f"\\overline{{){slots[0]}}}", "", slots[1])


def _convert_scripts(template: Template, slots: list[str]) -> str:
    scripts = _format_scripts(slots[0], slots[1])
    return "{}" + scripts if scripts and template.variation & 1 else scripts


def _convert_vector(template: Template, slots: list[str]) -> str:
    position = "under" if template.variation & 4 else "over"
    direction = ("right", "left", "right", "leftright")[template.variation & 3]
    return f"\\{position}{direction}arrow{{{slots[0]}}}"


def _convert_strike(template: Template, slots: list[str]) -> str:
    command = {4: r"\bcancel", 6: r"\xcancel"}.get(template.variation, r"\cancel")
    return f"{command}{{{slots[0]}}}"


_TEMPLATE_CONVERTERS: dict[Selector, Callable[[Template, list[str]], str]] = {
    **dict.fromkeys(_FENCES, _convert_fence),
    **dict.fromkeys(_SCRIPT_SELECTORS, _convert_scripts),
    **dict.fromkeys(_ACCENT_COMMANDS, lambda node, slots: f"{_ACCENT_COMMANDS[node.selector]}{{{slots[0]}}}"),
    **dict.fromkeys(
        (*_OPERATOR_COMMANDS, Selector.INTEGRAL, Selector.INTEGRAL_OPERATOR, Selector.SUM_OPERATOR),
        _convert_large_operator,
    ),
    Selector.INTERVAL: _convert_interval,
    Selector.DIRAC: _convert_dirac,
    Selector.ROOT: _convert_root,
    Selector.FRACTION: _convert_fraction,
    Selector.UNDERBAR: _convert_bar,
    Selector.OVERBAR: _convert_bar,
    Selector.ARROW: _convert_arrow,
    Selector.LIMIT: lambda _, slots: _stack_labels(*slots[:3]),
    Selector.HORIZONTAL_BRACE: _convert_horizontal_fence,
    Selector.HORIZONTAL_BRACKET: _convert_horizontal_fence,
    Selector.LONG_DIVISION: _convert_long_division,
    Selector.VECTOR: _convert_vector,
    Selector.STRIKE: _convert_strike,
    Selector.BOX: lambda _, slots: f"\\boxed{{{slots[0]}}}",
}
