"""Builds and parses small Word documents."""

import docx

from tests.bank.samples import parse_sample_file
from wenda_bank.formats.exams.word_writer import serialize_document


def build_document(*blocks):
    """Each block is a string of lines, a list of table rows, or a function that modifies the document."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, str):
            for line in block.strip().split("\n"):
                document.add_paragraph(line.strip())
        elif isinstance(block, list):
            for row, texts in zip(document.add_table(len(block), len(block[0])).rows, block, strict=True):
                for cell, text in zip(row.cells, texts, strict=True):
                    cell.text = text
        else:
            block(document)
    return serialize_document(document)


def parse_document(directory, *blocks, **options):
    return parse_sample_file(directory, "exam.docx", build_document(*blocks), **options)


def parse_document_items(directory, *blocks, **options):
    context = parse_document(directory, *blocks, **options)
    assert not context.drafts
    return list(context.items.values())
