"""Reads graded results from spreadsheets and LMS exports."""

from wenda_bank.formats.results.candidates import Candidate
from wenda_bank.formats.results.cells import summarize_names
from wenda_bank.formats.results.reader import read_scores
from wenda_bank.formats.results.score_matrix import NOT_PRESENTED, OMITTED, ChoiceMatrix, ScoreMatrix

__all__ = [
    "NOT_PRESENTED",
    "OMITTED",
    "Candidate",
    "ChoiceMatrix",
    "ScoreMatrix",
    "read_scores",
    "summarize_names",
]
