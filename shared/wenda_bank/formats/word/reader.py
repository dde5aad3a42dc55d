"""Reads the questions of a Word document."""

from wenda_bank.formats.archives import ZipPackage
from wenda_bank.formats.paper.reader import read_paper
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.formats.word.document import WordDocumentParser
from wenda_bank.formats.word.libreoffice import convert_to_docx
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import ZIP_SIGNATURE, open_archive


def read_word_document(content: bytes, suffix: str, context: ParseContext) -> None:
    """Add the questions in the document `content` to `context`. LibreOffice converts any but a .docx file."""
    if suffix != ".docx":
        content = convert_to_docx(content, suffix, context.source)
    if not content.startswith(ZIP_SIGNATURE):
        raise InvalidInputError("question_file.legacy_word_file", source=context.source)
    with open_archive(content, context.source) as archive:
        lines = WordDocumentParser(ZipPackage(archive, context.source), context).parse_lines()
    read_paper(lines, context)
