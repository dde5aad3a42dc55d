"""Reading of a FAQ file: a table with one or several phrasings in each row, or a page of questions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, tzinfo
from hashlib import blake2b
from pathlib import Path

from wenda_mail.faq.entries import Faq, FaqEntry, compute_expiry
from wenda_runtime.errors import InputProblems, InvalidInputError, InvalidValueError
from wenda_runtime.files import read_file
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import (
    HeadingAliases,
    Sheet,
    Table,
    get_displayed_text,
    normalize_heading,
    parse_sheets,
)
from wenda_runtime.tabular.grid import IMAGE_CHARACTER
from wenda_runtime.tabular.numbers import normalize_number_text
from wenda_runtime.tabular.reader import HeadingMatcher

MAX_QUOTED_CHARACTERS = 40
MAX_ID_CHARACTERS = 200
QUESTION_HEADINGS = ("questions", "q", "問題", "问题", "問句", "问句", "提問", "提问", "常見問題", "常见问题")
STANDARD_QUESTION_HEADINGS = (
    "standard question",
    "標準問",
    "标准问",
    "標準問題",
    "标准问题",
    "標準問法",
    "标准问法",
)
ANSWER_HEADINGS = ("answers", "a", "答案", "回答", "解答", "標準答案", "标准答案")
AGENTS_ONLY_HEADINGS = (
    "for agents only",
    "agent only",
    "internal",
    "internal only",
    "僅供客服使用",
    "仅供客服使用",
    "客服專用",
    "客服专用",
    "僅限客服",
    "仅限客服",
    "僅限人工",
    "仅限人工",
)
LAST_DAY_HEADINGS = ("last day", "最後有效日", "最后有效日", "有效期限", "有效期至", "到期日", "到期日期")
HEADING_ALIASES: HeadingAliases = {
    "id": (
        "faq id",
        "entry",
        "entry id",
        "編號",
        "编号",
        "代號",
        "代号",
        "問題編號",
        "问题编号",
        "代碼",
        "代码",
    ),
    "question": (*QUESTION_HEADINGS, *STANDARD_QUESTION_HEADINGS),
    "answer": (*ANSWER_HEADINGS, "reply", "答覆", "答复", "回覆", "回复"),
    "agents_only": (
        *AGENTS_ONLY_HEADINGS,
        "僅供內部使用",
        "仅供内部使用",
        "僅限內部",
        "仅限内部",
        "內部",
        "内部",
    ),
    "expires": (*LAST_DAY_HEADINGS, "expires at", "expiry", "expiry date", "expiration date", "valid until"),
}
PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".docx")

_OPTIONAL_COLUMNS = {"agents_only": "agents_only", "expires_at": "expires"}  # By `FaqEntry` field.
_TEXT_FIELDS = ("id", "question", "answer")
_HEADING_LABELS = {
    "question": LocalizedText("faq.question_heading"),
    "answer": LocalizedText("faq.answer_heading"),
}
_SIMILAR_QUESTIONS_HEADING = re.compile(
    r"((相似|[類类]似|[擴扩]展|其他)[問问][題题法句]?|similar(questions?)?|phrasings?|variants?|question|[問问][題题法])\d*"
)
_PARENTHESIZED_SUFFIX = re.compile(r"\(.*\)$")  # As in 相似問(選填).
_PHRASING_SEPARATOR = re.compile(r"[\r\n|｜;；]+|##")
_TRUE_VALUES = {"yes", "y", "true", "1", "x", "v", "✓", "✔", "是"}
_FALSE_VALUES = {"", "no", "n", "false", "0", "否"}
# Words in the name of an unrecognized column or sheet that suggest a restriction on its entries.
_RESTRICTION_HINT = re.compile(
    r"[內内]部|[對对]外|公[開开]|[機机保]密|人工|[啟启停禁]用|[狀状][態态]|[上下]架|草稿|作[廢废]|[到過过]期|有效|失效|截止"
    r"|internal|staff|private|confidential|public|publish|enabled|disabled|active|status|visib|hidden"
    r"|draft|obsolete|archive|expir|until|valid|deadline"
)
# Phrases in a cell, or in a line of a page, that say that something is not for customers.
_INTERNAL_NOTICE = re.compile(
    r"[僅仅只][供限給给](客服|[內内]部)|客服([專专]用|限定)|[內内]部([使專专]?用|限定|[參参]考)|^\W*([內内]部|internal)\W*$"
    r"|(勿|不可?|不得)([對对]外|外[流傳传洩泄]|(告知|提供[給给]?)([客顧顾][戶户人客]))"
    r"|internal (use|only)|(staff|agents?)[ -]only|do not (share|send) (with|to) customers",
    re.IGNORECASE,
)
_AUDIT_DATE_HINT = re.compile(r"建立|[創创]建|新增|更新|修改|creat|added|updat|modif|edit")
_DATE = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_YEAR_LAST_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")


def read_faq(path: Path, time_zone: tzinfo | None = None) -> Faq:
    """Read the FAQ in `path`. Raise an `InvalidInputError` that lists all invalid rows, if there are any."""
    problems = InputProblems()
    faq = read_valid_rows(path, problems, time_zone)
    problems.raise_if_any()
    return faq


def read_valid_rows(path: Path, problems: InputProblems, time_zone: tzinfo | None = None) -> Faq:
    """Read the valid entries of the FAQ in `path`, and add the invalid ones to `problems`.

    A date without a time zone is in `time_zone`, or else in local time.
    """
    content, source = read_file(path), str(path)
    builder = _EntryBuilder(problems, time_zone)
    notes, ambiguities = InputProblems(), InputProblems()
    if path.suffix.lower() in PAGE_SUFFIXES:
        sheets = _read_page(content, source, builder, notes, ambiguities)
    else:
        sheets = parse_sheets(content, source, HEADING_ALIASES, notes, with_formats=True)
    for table in _select_tables([sheet.build_table(problems) for sheet in sheets], notes) if sheets else ():
        _report_unused_parts(table, notes, ambiguities)
        builder.add_table(table)
    if not (entries := builder.build_entries()):
        problems.raise_if_any()
        raise InvalidInputError("faq.file_empty", source=source)
    return Faq(entries, source, frozenset(builder.generated_ids), builder.missing_fields, notes, ambiguities)


def _read_page(
    content: bytes, source: str, builder: _EntryBuilder, notes: InputProblems, ambiguities: InputProblems
) -> list[Sheet]:
    """Add the questions of a page to `builder`, and return its FAQ tables."""
    from wenda_mail.faq.page_reader import parse_page

    matcher = HeadingMatcher(HEADING_ALIASES)
    page = parse_page(
        content, source, notes, lambda headings: [matcher.find_column_name(text) or "" for text in headings]
    )
    for question, answer in page.pairs:
        location = LocalizedText(
            "faq.question_location", source=source, question=question[:MAX_QUOTED_CHARACTERS]
        )
        builder.add_row(location, [("question", question), ("answer", answer)])
    for text in dict.fromkeys(filter(_INTERNAL_NOTICE.search, page.texts)):
        ambiguities.add(source, LocalizedText("faq.text_may_restrict", text=text[:MAX_QUOTED_CHARACTERS]))
    return [
        Sheet(
            source, "", [(number, row) for number, row in enumerate(rows, 1) if any(row)], " ", matcher, notes
        )
        for rows in page.tables
    ]


def _select_tables(tables: Sequence[Table], notes: InputProblems) -> list[Table]:
    """Return the tables that have questions and answers, with field names as their headers."""
    tables = [replace(table, header=_map_headings_to_fields(table.header)) for table in tables]
    faq_tables = [table for table in tables if {"question", "answer"} <= set(table.header)]
    best_table = max(tables, key=lambda table: len(set(table.header) & set(HEADING_ALIASES)))
    for table in faq_tables or [best_table]:
        for field in ("question", "answer", *set(table.header) & set(HEADING_ALIASES)):
            table.get_column(field, _HEADING_LABELS.get(field))  # Raises if it is missing or duplicated.
    for table in tables:
        if table.rows and table not in faq_tables:
            notes.add(_locate_table(table), LocalizedText("faq.sheet_ignored"))
    return faq_tables


def _report_unused_parts(table: Table, notes: InputProblems, ambiguities: InputProblems) -> None:
    """Name each unrecognized column. A hidden row, or a name that suggests a restriction, is an ambiguity."""
    location = _locate_table(table)
    if table.hidden_row_numbers:
        message = LocalizedText("faq.hidden_rows_may_restrict", rows=table.format_hidden_rows())
        ambiguities.add(location, message)
    if (
        table.sheets
        and "agents_only" not in table.header
        and _RESTRICTION_HINT.search(table.sheets[0].casefold())
    ):
        ambiguities.add(location, LocalizedText("faq.sheet_may_restrict"))
    for column_index, (field, heading) in enumerate(zip(table.header, table.raw_header, strict=True)):
        if field in HEADING_ALIASES or field == "similar":
            continue
        if not (values := {normalize_number_text(row[column_index]).casefold() for row in table.rows} - {""}):
            continue
        name = normalize_heading(heading)
        has_booleans = values <= _TRUE_VALUES | _FALSE_VALUES and (len(table) > 1 or values != {"1"})
        has_dates = all(
            _DATE.match(value) or _YEAR_LAST_DATE.match(value) for value in values
        ) and not _AUDIT_DATE_HINT.search(name)
        has_notice = any(map(_INTERNAL_NOTICE.search, (heading, *values)))
        if has_booleans or has_dates or has_notice or _RESTRICTION_HINT.search(name):
            ambiguities.add(location, LocalizedText("faq.column_may_restrict", heading=heading))
        else:
            notes.add(location, LocalizedText("faq.column_ignored", heading=heading))


def _locate_table(table: Table) -> LocalizedText | str:
    return (
        LocalizedText("location.sheet", source=table.source, sheet=table.sheets[0])
        if table.sheets
        else table.source
    )


def _map_headings_to_fields(header: Sequence[str]) -> list[str]:
    """Return each column's field name.

    The first column of questions is `question`, with one phrasing in each cell. Any other is `similar`, and
    its cells may hold several.
    """
    fields: list[str] = []
    for heading in header:
        base_heading = _PARENTHESIZED_SUFFIX.sub("", normalize_heading(heading))
        if heading == "question" and "question" not in fields:
            fields.append(heading)
        elif _SIMILAR_QUESTIONS_HEADING.fullmatch(base_heading) or (
            not heading and fields[-1:] == ["similar"]
        ):
            fields.append("similar" if "question" in (*header, *fields) else "question")
        else:
            fields.append(heading)
    return fields


class _EntryBuilder:
    """Groups rows into entries by id, or else by answer. A row with neither continues the previous entry."""

    def __init__(self, problems: InputProblems, time_zone: tzinfo | None) -> None:
        self.generated_ids: set[str] = set()
        self.missing_fields: dict[str, frozenset[str]] = {}
        self._problems = problems
        self._time_zone = time_zone
        self._entries: dict[str, FaqEntry] = {}
        self._phrasings: dict[str, dict[str, None]] = {}  # An ordered set for each entry id.
        self._first_locations: dict[str, LocalizedText] = {}
        self._previous_entry: FaqEntry | None = None

    def add_table(self, table: Table) -> None:
        """Add the rows of `table`. The first one does not continue an entry of the previous table."""
        self._previous_entry = None
        for row_index, row in enumerate(table.rows):
            cells = [  # A date is read by value, because its format may omit the year.
                (name, get_displayed_text(cell) if name in _TEXT_FIELDS else cell.strip(IMAGE_CHARACTER))
                for name, cell in zip(table.header, row, strict=True)
            ]
            self.add_row(table.get_location(row_index), cells)

    def add_row(self, location: LocalizedText, cells: Sequence[tuple[str, str]]) -> None:
        """Add a row, given as pairs of a field name and a cell. An invalid row becomes a problem."""
        with self._problems.collect_at(location):
            self._first_locations.setdefault(self._merge_row(cells), location)

    def build_entries(self) -> tuple[FaqEntry, ...]:
        """Return the complete entries. One without a question or an answer becomes a problem."""
        entries = []
        for entry in self._entries.values():
            if not entry.answer:
                self._problems.add(self._first_locations[entry.id], LocalizedText("faq.answer_missing"))
            elif not self._phrasings[entry.id]:
                self._problems.add(self._first_locations[entry.id], LocalizedText("faq.question_missing"))
            else:
                entries.append(replace(entry, phrasings=tuple(self._phrasings[entry.id])))
        return tuple(entries)

    def _merge_row(self, cells: Sequence[tuple[str, str]]) -> str:
        """Merge a row into its entry, and return the entry's id."""
        row = dict(cells)
        previous_entry, self._previous_entry = self._previous_entry, None  # No row continues an invalid row.
        similar_questions = (
            text for field, cell in cells if field == "similar" for text in _PHRASING_SEPARATOR.split(cell)
        )
        phrasings = [text.strip() for text in (row["question"], *similar_questions) if text.strip()]
        entry_id = self._resolve_entry_id(row, previous_entry)
        entry = self._entries.get(entry_id, FaqEntry(entry_id, "", ()))
        if entry.answer and row["answer"] not in ("", entry.answer):
            raise InvalidValueError("faq.answer_conflict", entry_id=entry_id)
        expiries = (_parse_expiry(row.get("expires", ""), self._time_zone), entry.expires_at)
        self._previous_entry = self._entries[entry_id] = replace(
            entry,
            answer=entry.answer or row["answer"],
            agents_only=_parse_boolean(row.get("agents_only", "")) or entry.agents_only,
            expires_at=min(filter(None, expiries), default=None),
        )
        self._phrasings.setdefault(entry_id, {}).update(dict.fromkeys(phrasings))
        missing_fields = frozenset(field for field, column in _OPTIONAL_COLUMNS.items() if column not in row)
        self.missing_fields[entry_id] = self.missing_fields.get(entry_id, missing_fields) & missing_fields
        return entry_id

    def _resolve_entry_id(self, row: dict[str, str], previous_entry: FaqEntry | None) -> str:
        if len(row.get("id", "")) > MAX_ID_CHARACTERS:
            raise InvalidValueError("faq.id_too_long", max_length=MAX_ID_CHARACTERS)
        if row.get("id"):
            return row["id"]
        if previous_entry and row["answer"] == previous_entry.answer:
            return previous_entry.id
        if row["answer"]:
            generated_id = "q" + blake2b(row["answer"].encode(), digest_size=5).hexdigest()
            self.generated_ids.add(generated_id)
            return generated_id
        # A row with a new question does not continue `previous_entry`: its answer may be missing by mistake.
        if previous_entry and (not row["question"] or row["question"] in self._phrasings[previous_entry.id]):
            return previous_entry.id
        raise InvalidValueError("faq.phrasing_without_entry")


def _parse_boolean(cell: str) -> bool:
    value = normalize_number_text(cell).casefold()
    if value not in _TRUE_VALUES | _FALSE_VALUES:
        raise InvalidValueError("faq.invalid_boolean", value=cell[:MAX_QUOTED_CHARACTERS])
    return value in _TRUE_VALUES


def _parse_expiry(cell: str, time_zone: tzinfo | None) -> datetime | None:
    """Parse an ISO 8601 time, or a date as the end of that day."""
    if not cell:
        return None
    text = normalize_number_text(cell)
    with suppress(ValueError, OverflowError, OSError):
        if date_match := _DATE.fullmatch(text):
            return compute_expiry(date(*map(int, date_match.groups())), time_zone)
        if date_match := _YEAR_LAST_DATE.fullmatch(text):
            month, day = sorted(map(int, date_match.groups()[:2]))
            if day > 12 or day == month:  # Otherwise the order of day and month is ambiguous.
                return compute_expiry(date(int(date_match[3]), month, day), time_zone)
        if text.isdigit():  # As in 20301231.
            return compute_expiry(date.fromisoformat(text), time_zone)
        expiry = datetime.fromisoformat(text)
        return expiry.replace(tzinfo=expiry.tzinfo or time_zone).astimezone(time_zone)
    raise InvalidValueError("faq.invalid_date", value=cell[:MAX_QUOTED_CHARACTERS])
