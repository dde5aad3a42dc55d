"""Converting MathType and Equation Editor objects to TeX."""

import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenda_bank.formats.word.mathtype import convert_mathtype_to_tex, convert_mtef_to_tex
from wenda_bank.formats.word.mtef import MAX_DEPTH, Selector, Typeface
from wenda_bank.markup.renderer import render_html

END = b"\0"
NULL_LINE = b"\1\1"
HEADER = b"\5\1\0\6\0DSMT6\0\0"
DEFINITIONS = (
    b"\x13WinAllBasicCodePages\0"
    b"\x11\5Times New Roman\0"
    b"\x12\0\2\x21\x2f\x45\x8f\1\x41\x50\xf0\2\1\2\0"  # Sizes of 12 pt and 58%, a space of 150%, two styles.
    b"\x10\0\0\0\0\0\0\0\x0f\1"  # Black.
    b"\x66\3abc\x0a"  # A record of a later version.
)
FREE_SECTOR = 0xFFFFFFFF
END_OF_CHAIN = 0xFFFFFFFE


def encode_text(text, typeface=Typeface.VARIABLE):
    return b"".join(struct.pack("<BBBH", 2, 0, 128 + typeface, ord(character)) for character in text)


def encode_embellished(character, *embellishments):
    records = b"".join(bytes([6, 0, embellishment]) for embellishment in embellishments)
    return struct.pack("<BBBH", 2, 1, 131, ord(character)) + records + END


def encode_line(*parts):
    return b"\1\0" + b"".join(encode_text(part) if isinstance(part, str) else part for part in parts) + END


def encode_template(selector, variation, *slots):
    lines = (encode_line(slot) if slot else NULL_LINE for slot in slots)
    return bytes([3, 0, selector, variation, 0]) + b"".join(lines) + END


def encode_equation(*parts):
    return HEADER + DEFINITIONS + encode_line(*parts) + END


def build_ole_object(mtef, stream_name="Equation Native"):
    """Return a compound file whose only stream is padded to eight sectors, so that it needs no mini FAT."""

    def encode_entry(name, entry_type, child_id, first_sector, size):
        name_bytes = (name + "\0").encode("utf-16-le")
        links = (FREE_SECTOR, FREE_SECTOR, child_id)
        return struct.pack(
            "<64sHBB3I36xIQ", name_bytes, len(name_bytes), entry_type, 1, *links, first_sector, size
        )

    header = struct.pack(
        "<8s16x5H6x10I",
        bytes.fromhex("d0cf11e0a1b11ae1"),
        *(0x3E, 3, 0xFFFE, 9, 6),
        *(0, 1, 1, 0, 4096, END_OF_CHAIN, 0, END_OF_CHAIN, 0, 0),
    )
    allocation_table = struct.pack("<10I", 0xFFFFFFFD, END_OF_CHAIN, *range(3, 10), END_OF_CHAIN)
    directory = encode_entry("Root Entry", 5, 1, END_OF_CHAIN, 0)
    directory += encode_entry(stream_name, 2, FREE_SECTOR, 2, 4096)
    sectors = (header.ljust(512, b"\xff"), allocation_table.ljust(512, b"\xff"), directory.ljust(512, b"\0"))
    return b"".join(sectors) + (bytes(28) + mtef).ljust(4096, b"\0")


def build_preview(drawn_text, mtef=b""):
    def encode_record(function, parameters):
        parameters += bytes(len(parameters) % 2)
        return struct.pack("<IH", 3 + len(parameters) // 2, function) + parameters

    records = [encode_record(0x0A32, struct.pack("<4H", 0, 0, len(drawn_text), 0) + drawn_text)]
    for part in filter(None, (mtef[:20], mtef[20:])):
        comment = (
            b"AppsMFCC" + struct.pack("<HII", 1, len(mtef), len(part)) + b"Design Science, Inc.\0" + part
        )
        records.append(encode_record(0x0626, struct.pack("<HH", 15, len(comment)) + comment))
    return b"\1\0\x09\0".ljust(18, b"\0") + b"".join(records)


SQUARED = encode_template(Selector.SUPERSCRIPT, 0, "", "2")
PILE = b"\4\0\1\1" + encode_line("x=1") + encode_line("[y]") + END
MATRIX = b"\5\0\1\2\1\2\2\0\0" + b"".join(map(encode_line, "abcd")) + END
EQUATIONS = {
    r"\frac{a+b}{2}": [encode_template(Selector.FRACTION, 0, "a+b", "2")],
    r"\sqrt[3]{x}": [encode_template(Selector.ROOT, 1, "x", "3")],
    "v_{0}^{2}": ["v", encode_template(Selector.SUBSCRIPT, 0, "0", ""), SQUARED],
    "x^{2}{}^{2}": ["x", SQUARED, SQUARED],
    "a{}_{92}^{235}U": ["a", encode_template(Selector.SUBSUPERSCRIPT, 1, "92", "235"), "U"],
    r"\vec{a}''": [encode_embellished("a", 5, 11, 5)],
    r"\left[0,1\right)": [encode_template(Selector.INTERVAL, 0x12, "0,1")],
    r"\left\{\begin{array}{l}x=1\\ {}[y]\end{array}\right.": [encode_template(Selector.BRACE, 1, PILE)],
    r"\begin{array}{cc}a&b\\ c&d\end{array}": [MATRIX],
    r"\sum\limits_{i=1}^{n}{i}": [encode_template(Selector.SUM, 0x70, "i", "i=1", "n")],
    r"\int_{0}^{1}{x}": [encode_template(Selector.INTEGRAL, 0x31, "x", "0", "1")],
    r"\overrightarrow{AB}": [encode_template(Selector.VECTOR, 2, "AB")],
    r"\xrightarrow[{b}]{a}": [encode_template(Selector.ARROW, 0x2C, "a", "b")],
    r"\sin θ": [encode_text("sin", Typeface.FUNCTION), "θ"],
    r"5\mathrm{kg}": ["5", encode_text("kg", Typeface.TEXT)],
    r"F_{\text{合力}}": ["F", encode_template(Selector.SUBSCRIPT, 0, "合力", "")],
    r"\{5\%\}": ["{5%} "],
    r"x∈\mathbb{R}": ["x∈\uf091"],
}


@pytest.mark.parametrize(("expected_tex", "parts"), EQUATIONS.items(), ids=range(len(EQUATIONS)))
def test_equation_is_converted_to_tex_that_renders(expected_tex, parts):
    assert convert_mathtype_to_tex(build_ole_object(encode_equation(*parts))) == expected_tex
    assert "\\" not in render_html(rf"\({expected_tex}\)", "plain")


def test_equation_editor_3_has_options_in_the_tag_and_other_template_numbers():
    dotted_x, two = b"\x32\x83x\0\6\2\0\0", b"\2\x882\0"
    fraction = b"\3\x0e\0\0" + b"\1" + dotted_x + END + b"\1" + two + END + END
    square = b"\3\x0f\0\0\x0b\x11\1" + two + END + END
    assert (
        convert_mtef_to_tex(b"\3\1\1\3\0\x0a\1" + fraction + square + END + END) == r"\frac{\dot{x}}{2}^{2}"
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"not an OLE object", "no readable stream"),
        (build_ole_object(b"", "Workbook"), "no readable stream"),
        (build_ole_object(encode_equation("a\ue123")), "0xe123"),
        (build_ole_object(b"\2" + HEADER), "expected 3 or 5, found 2"),
        (build_ole_object(HEADER + b"\1\0" * (MAX_DEPTH + 1)), "levels of nesting"),
    ],
    ids=["not OLE", "spreadsheet", "unknown symbol", "old version", "deep nesting"],
)
def test_object_without_an_exact_conversion_is_refused(content, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        convert_mathtype_to_tex(content)


def test_object_whose_equation_entry_is_a_storage_is_refused():
    content = bytearray(build_ole_object(encode_equation("x")))
    content[content.index("Equation Native".encode("utf-16-le")) + 66] = 1  # The entry's type.
    with pytest.raises(ValueError, match="no readable stream"):
        convert_mathtype_to_tex(bytes(content))


def test_object_that_matches_its_preview_is_converted():
    assert convert_mathtype_to_tex(build_ole_object(encode_equation("2πr")), build_preview(b"r2p")) == "2πr"


@pytest.mark.parametrize("drawn_text", [b"3pr", b"2pR", b"21pr"])
def test_object_of_another_equation_than_its_preview_is_refused(drawn_text):
    with pytest.raises(ValueError, match="differs from its preview"):
        convert_mathtype_to_tex(build_ole_object(encode_equation("2πr")), build_preview(drawn_text))


@pytest.mark.parametrize("ole_bytes", [build_ole_object(encode_equation("CO")), b""], ids=["other", "none"])
def test_equation_inside_the_preview_is_preferred(ole_bytes):
    assert convert_mathtype_to_tex(ole_bytes, build_preview(b"2pr", encode_equation("2πr"))) == "2πr"


def test_truncated_equation_is_refused():
    content = encode_equation(MATRIX, SQUARED)
    for length in range(len(content)):
        with pytest.raises(ValueError, match="MTEF"):
            convert_mtef_to_tex(content[:length])


@given(st.dictionaries(st.integers(0, 1800), st.integers(0, 255), max_size=8))
def test_corrupt_object_raises_only_value_error(bytes_by_offset):
    content = bytearray(build_ole_object(encode_equation(MATRIX, SQUARED, PILE)))
    for offset, value in bytes_by_offset.items():
        content[offset] = value
    with suppress(ValueError):
        assert isinstance(convert_mathtype_to_tex(bytes(content)), str)
