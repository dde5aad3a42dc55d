"""Selects the reader for a question file. Readers are imported lazily, to keep start-up fast."""

import re
from collections.abc import Callable
from pathlib import Path

from wenda_bank.formats.archives import DirectoryPackage, ZipPackage, build_file_resolver
from wenda_bank.formats.parse_context import DifficultyDirection, FileResolver, ParseContext
from wenda_bank.formats.tabular.table_reader import read_tables
from wenda_bank.item import Item
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import decode_text, open_archive, read_file
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText, join_lines
from wenda_runtime.tabular import TABLE_SUFFIXES

_MAX_REPORTED_SKIPPED = 20
_GIFT_SYNTAX = re.compile(r"^\s*(?:::|\$CATEGORY:)|\{\s*(?:[=~#]|(?:T|F|TRUE|FALSE)?\s*[#}])", re.MULTILINE)
_AIKEN_SYNTAX = re.compile(r"^[ \t]*ANSWER[ \t]*[:：]", re.IGNORECASE | re.MULTILINE)
_NUMBERED_TEXT_SYNTAX = re.compile(r"[【\[]答案|答案\s*[:：]|[參参]考答案\s*$", re.MULTILINE)


def read_bank(path: Path) -> list[Item]:
    """Return the items in a file. Raises `InvalidInputError` if any question is invalid or a draft."""
    context = read_questions(path)
    context.errors.raise_if_any()
    for item_id, draft in context.drafts.items():
        context.errors.add(context.locations[item_id], draft.reason)
    context.errors.raise_if_any()
    return list(context.items.values())


@pause_gc()
def read_questions(
    path: Path,
    high_means: DifficultyDirection | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> ParseContext:
    """Parse a file, and return its verified items, its drafts, and the errors in its other questions.

    Raises `InvalidInputError` if the file as a whole cannot be parsed, or has no supported question.
    """
    context = ParseContext(str(path), high_means, on_progress)
    _read_path(path, context)
    if not context.locations and not context.errors:
        summary = LocalizedText("question_file.no_items", source=context.source)
        reasons = (problem.to_text() for problem in context.skipped[:_MAX_REPORTED_SKIPPED])
        raise InvalidInputError(join_lines([summary, *reasons]))
    return context


def _read_path(path: Path, context: ParseContext) -> None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    resolve_file = build_file_resolver(DirectoryPackage(path.parent))
    if path.is_dir() or path.name == "imsmanifest.xml":
        from wenda_bank.formats.lms_reader import read_package

        read_package(DirectoryPackage(path if path.is_dir() else path.parent), context)
    elif suffix in (".zip", ".imscc"):
        with open_archive(read_file(path), context.source) as archive:
            _read_archive(ZipPackage(archive, context.source), context)
    elif suffix in (".xml", ".qti"):
        from wenda_bank.formats.lms_reader import read_xml_document

        read_xml_document(read_file(path), context.source, context, resolve_file)
    elif suffix in (".docx", ".doc", ".wps", ".rtf", ".odt"):
        from wenda_bank.formats.word.reader import read_word_document

        read_word_document(read_file(path), suffix, context)
    elif suffix == ".pdf":
        from wenda_bank.formats.pdf.reader import read_pdf_document

        read_pdf_document(read_file(path), context)
    elif suffix in (".gift", ".aiken", ".txt"):
        _read_text_file(read_file(path), suffix, context, resolve_file)
    else:
        read_tables(read_file(path), context, resolve_file)


def _read_archive(package: ZipPackage, context: ParseContext) -> None:
    """Read an LMS's package, or a table that is zipped with its pictures, as the console exports it."""
    from wenda_bank.formats.lms_reader import read_package

    names = [name for name in package.list_names() if not name.startswith("__MACOSX/")]
    table_names = [name for name in names if name.lower().endswith((*TABLE_SUFFIXES, ".xls", ".ods"))]
    if len(table_names) == 1 and not any(name.lower().endswith((".xml", ".qti")) for name in names):
        [name] = table_names
        read_tables(package.read_member(name) or b"", context, build_file_resolver(package, name))
    else:
        read_package(package, context)


def _read_text_file(content: bytes, suffix: str, context: ParseContext, resolve_file: FileResolver) -> None:
    """Detect the format by its syntax, since GIFT, Aiken and Excel's tables all use the suffix `.txt`."""
    text = re.sub(r"\r\n?", "\n", decode_text(content, context.source))
    gift_match_count = len(_GIFT_SYNTAX.findall(text)) if suffix == ".txt" else 0
    if suffix == ".aiken" or (suffix == ".txt" and len(_AIKEN_SYNTAX.findall(text)) > gift_match_count):
        from wenda_bank.formats.moodle.aiken_reader import read_aiken

        read_aiken(text, context)
    elif suffix == ".gift" or gift_match_count > len(_NUMBERED_TEXT_SYNTAX.findall(text)):
        from wenda_bank.formats.moodle.gift_reader import read_gift

        read_gift(text, context, resolve_file)
    elif _NUMBERED_TEXT_SYNTAX.search(text):
        from wenda_bank.formats.paper.reader import read_numbered_text

        read_numbered_text(text, context)
    else:
        read_tables(content, context, resolve_file)
