"""File formats for question banks, exam papers and results. A file's suffix selects its format."""

from wenda_bank.formats.readers import read_bank, read_questions

__all__ = ["read_bank", "read_questions"]
