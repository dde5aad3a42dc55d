"""Recognizes the headings of a results table, and parses its cells into arrays.

Each distinct cell value is parsed once, so a table with millions of cells is fast to read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, count
from math import nan
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.candidates import Candidate, build_unique_ids
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_runtime.errors import InputProblems, InvalidValueError, get_error_message
from wenda_runtime.i18n import LocalizedText, MessageParameter, join_clauses
from wenda_runtime.tabular import HeadingAliases, Table

# The columns that are not items, each with its other names.
_ALIASES = {
    "candidate": "candidate_id student_id student_number id_number sis_id"
    " 學號 学号 考號 考号 准考證號 准考证号 考生編號",
    "user": "username user_id id student examinee 帳號 账号 用戶名 用户名 考生 學生 学生",
    "email": "email_address 電子郵件 电子邮件 電子郵件信箱 電子郵件地址 电子邮件地址 郵箱 邮箱 電子信箱",
    "seat": "座號 座号 座位號 座位号 班號 seat_number class_number",
    "name": "full_name student_name 姓名 學生姓名 学生姓名",
    "group": "class section 班級 班级 班別 組別 组别",
    "year": "年級 年级",
    "form": "卷別 卷别 試卷別 试卷别 試卷版本 试卷版本 卷種 卷种 卷型",
    "absent": "缺考",
    "attempt": "",
    "item": "item_id question question_id 題號 题号 題目 题目 試題 试题",
    "score": "mark marks 得分 分數 分数 成績 成绩",
    "points": "max_score out_of 滿分 满分 配分",
    "seconds": "秒數 秒数",
    "other": "total total_score sum rank no. remarks grade"
    " 等第 等級 等级 班排名 校排名 班級名次 班级名次"
    " 總分 总分 總成績 总成绩 合計 合计 名次 排名 序號 序号 備註 备注 性別 性别",
}
HEADING_ALIASES: HeadingAliases = {heading: aliases.split() for heading, aliases in _ALIASES.items()}
ID_HEADINGS = ("candidate", "user", "email", "seat", "name")  # In order of preference.

MIN_SCORE = -1e6
# Sentinel scores, which `resolve_sentinels` removes. They are below every real score.
UNSCORED = -1e7  # The cell has a response, which its item's key must score.
UNGRADED = -2e7
ABSENT = -3e7
INVALID = -4e7

_MAX_ERRORS_PER_ROW = 5
_BLANK_PATTERN = re.compile(r"|[-–—./－]+|n/?a|#n/a|nan|null", re.IGNORECASE)
_UNGRADED_PATTERN = re.compile(
    r"[?？]|requires grading|not (yet )?graded|ungraded|(尚?未|待|需要)(批改|批閱|批阅|評分|评分)",
    re.IGNORECASE,
)
_ABSENT_PATTERN = re.compile(r"abs(ent)?|缺考?|缺席|請假|请假|未考", re.IGNORECASE)


def find_column_index(table: Table, *headings: str) -> int | None:
    """Return the index of the first of `headings` that `table` has, or `None`."""
    return next((table.header.index(heading) for heading in headings if heading in table.header), None)


def find_column(table: Table, heading: str) -> list[str] | None:
    """Return the cells under `heading`, or `None` if `table` has no such column."""
    column = find_column_index(table, heading)
    return None if column is None else [row[column] for row in table.rows]


def is_blank(cell: str) -> bool:
    return _BLANK_PATTERN.fullmatch(cell) is not None


def is_ungraded(cell: str) -> bool:
    return _UNGRADED_PATTERN.fullmatch(cell) is not None


def is_absent(cell: str) -> bool:
    return _ABSENT_PATTERN.fullmatch(cell) is not None


def parse_score(table: Table, cell: str) -> float:
    """Return the score in `cell`, a sentinel, or NaN if it is blank. Raises `InvalidValueError`."""
    if not cell[-1:].isdigit():
        for matches, value in ((is_blank, nan), (is_ungraded, UNGRADED), (is_absent, ABSENT)):
            if matches(cell):
                return value
    if (score := table.parse_number(cell.removesuffix("分").removeprefix("'"))) < MIN_SCORE:
        raise InvalidValueError("results_file.negative_score", value=cell)
    return score


def encode_columns(table: Table, columns: Sequence[int]) -> tuple[NDArray[np.int32], list[str]]:
    """Dictionary-encode `columns`: return codes of shape (rows, columns), and the cell for each code."""
    codes_by_cell: defaultdict[str, int] = defaultdict(count().__next__)
    selected = map(itemgetter(*columns), table.rows)
    cells = chain.from_iterable(selected) if len(columns) > 1 else selected
    codes = np.fromiter(map(codes_by_cell.__getitem__, cells), np.int32, len(table) * len(columns))
    return codes.reshape(len(table), len(columns)), list(codes_by_cell)


def parse_columns(
    table: Table, columns: Sequence[int], parse_cell: Callable[[str], float], problems: InputProblems
) -> NDArray[np.float64]:
    """Return `columns` as numbers of shape (rows, columns).

    A cell for which `parse_cell` raises `ValueError` becomes `INVALID`, and its row is added to `problems`.
    """
    return parse_codes(table, columns, *encode_columns(table, columns), parse_cell, problems)


def parse_codes(
    table: Table,
    columns: Sequence[int],
    codes: NDArray[np.int32],
    distinct_cells: Sequence[str],
    parse_cell: Callable[[str], float],
    problems: InputProblems,
) -> NDArray[np.float64]:
    """Do as `parse_columns`, for `columns` that are already encoded."""
    values, messages_by_code = np.empty(len(distinct_cells)), {}
    for code, cell in enumerate(distinct_cells):
        try:
            values[code] = parse_cell(cell)
        except ValueError as error:
            values[code], messages_by_code[code] = INVALID, get_error_message(error)
    matrix = values[codes]
    invalid_mask = matrix == INVALID
    for row in np.flatnonzero(invalid_mask.any(axis=1)).tolist():
        cell_problems = (
            LocalizedText(
                "runtime.problem",
                location=table.raw_header[columns[index]],
                message=messages_by_code[codes.item(row, index)],
            )
            for index in np.flatnonzero(invalid_mask[row])[:_MAX_ERRORS_PER_ROW]
        )
        problems.add(table.get_location(row), join_clauses(cell_problems))
    return matrix


def find_groups(table: Table) -> list[str] | None:
    """Return each row's class, or `None`. A class numbered within its year gets the year as a prefix."""
    groups, years = find_column(table, "group"), find_column(table, "year")
    if not (groups and years):
        return groups
    return [
        f"{year}-{group}" if year and 0 < len(group.removesuffix("班")) <= 2 else group
        for year, group in zip(years, groups, strict=True)
    ]


def append_groups(table: Table, groups: Sequence[str]) -> Table:
    """Return `table` with a last column of classes."""
    rows = [[*row, group] for row, group in zip(table.rows, groups, strict=True)]
    return replace(table, header=[*table.header, "group"], raw_header=[*table.raw_header, "group"], rows=rows)


def build_score_matrix(
    table: Table, candidate_ids: list[str], item_ids: list[str], scores: NDArray[np.float64]
) -> ScoreMatrix:
    """Return `scores` with the candidates of `table`, which has one row for each."""
    groups, forms, blanks = find_groups(table), find_column(table, "form"), [""] * len(table)
    numbers, names = (find_column(table, heading) or blanks for heading in ("seat", "name"))
    return ScoreMatrix(
        candidate_ids,
        item_ids,
        scores,
        scores == UNGRADED,
        groups=groups,
        forms=forms,
        source_rows=replace(table, rows=[[]] * len(table)),
        candidates=list(
            map(Candidate, candidate_ids, groups or blanks, numbers, names, forms or blanks, strict=True)
        ),
    )


def resolve_sentinels(matrix: ScoreMatrix, problems: InputProblems) -> ScoreMatrix:
    """Drop the rows of absent candidates and invalid rows, and move the other sentinels into masks.

    A negative score becomes 0. One beyond the table's highest score is a code, such as -99, and is invalid.
    """
    row_minimums = np.fmin.reduce(matrix.scores, axis=1)
    if matrix.layout == "table" and (row_minimums < 0).any():
        limit = max(1, np.fmax.reduce(matrix.scores, axis=None), *matrix.max_points.values())
        code_mask = (matrix.scores < -limit) & (matrix.scores >= MIN_SCORE)
        for row in np.flatnonzero(code_mask.any(axis=1) & (row_minimums > ABSENT)).tolist():
            column = int(code_mask[row].argmax())
            message = LocalizedText("results_file.negative_score", value=f"{matrix.scores[row, column]:g}")
            location = matrix.item_ids[column]
            problems.add(
                matrix.get_location(row), LocalizedText("runtime.problem", location=location, message=message)
            )
            row_minimums[row] = INVALID
    absent_mask = np.isnan(row_minimums) | (row_minimums == ABSENT)
    present_rows = np.flatnonzero(~absent_mask & (row_minimums != INVALID)).tolist()
    present = {(entry.group, entry.id) for entry in map(matrix.candidates.__getitem__, present_rows)}
    absentees = [
        replace(candidate, is_marked_absent=matrix.layout == "table" and row_minimums.item(row) == ABSENT)
        for row in np.flatnonzero(absent_mask).tolist()
        if (candidate := matrix.candidates[row]).id and (candidate.group, candidate.id) not in present
    ]
    if len(present_rows) < len(matrix.candidates):
        matrix = matrix.select_rows(present_rows)
    scores, notes = matrix.scores, list(matrix.notes)
    ungraded_mask, unscored_mask = scores == UNGRADED, scores == UNSCORED
    scores[ungraded_mask | unscored_mask] = nan
    if absentees:
        labels = summarize_names([absentee.label for absentee in absentees])
        notes.append(LocalizedText("results_file.absent_candidates", candidate_ids=labels))
    has_responses = bool(unscored_mask.any())  # Then scoring decides which blanks are omitted responses.
    if not has_responses and (ungraded_count := int(np.count_nonzero(ungraded_mask))):
        notes.append(LocalizedText("results_file.ungraded_answers", count=ungraded_count))
    if negative_count := int(np.count_nonzero(scores < 0)):
        notes.append(LocalizedText("results_file.negative_scores", count=negative_count))
    return replace(
        matrix,
        candidate_ids=build_unique_ids(matrix.candidates),
        scores=np.maximum(scores, 0) if negative_count else scores,
        signed_scores=scores if negative_count else None,
        ungraded_mask=ungraded_mask,
        unscored_mask=unscored_mask if has_responses else None,
        absentees=absentees,
        notes=notes,
    )


def summarize_names(names: Sequence[LocalizedText | str], limit: int = 10) -> MessageParameter:
    """Return a message parameter that lists the first `limit` of `names`, and counts the rest."""
    if len(names) <= limit:
        return list(names)
    return LocalizedText("results_file.truncated_list", names=list(names[:limit]), count=len(names) - limit)
