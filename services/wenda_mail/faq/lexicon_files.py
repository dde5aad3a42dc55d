"""Import and export of the lexicon as a table with columns for terms, synonyms and stop words."""

import re
from pathlib import Path

from wenda_mail.matching.cases import Lexicon
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import HeadingAliases, read_table, write_table

HEADING_ALIASES: HeadingAliases = {
    "term": ("terms", "word", "詞", "词", "詞語", "词语", "術語", "术语", "標準詞", "标准词"),
    "synonyms": ("synonym", "同義詞", "同义词"),
    "stop_word": ("stop words", "停用詞", "停用词"),
}
_WORD_SEPARATOR = re.compile(r"[\r\n|｜,，、;；]")


def read_lexicon(path: Path) -> Lexicon:
    """Read a lexicon. A row with synonyms becomes a synonym group that starts with the row's term."""
    table = read_table(path, HEADING_ALIASES)
    if not set(HEADING_ALIASES) & set(table.header):
        raise InvalidInputError("faq.lexicon_columns_missing", source=table.source)
    term_column, synonym_column, stop_word_column = (
        [_split_words(cell) for cell in table.get_column(name)] if name in table.header else [()] * len(table)
        for name in HEADING_ALIASES
    )
    rows = list(zip(term_column, synonym_column, strict=True))
    return Lexicon(
        terms=tuple(term for terms, synonyms in rows if not synonyms for term in terms),
        synonyms=tuple(terms + synonyms for terms, synonyms in rows if synonyms),
        stop_words=tuple(word for words in stop_word_column for word in words),
    )


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    """Write `lexicon` as a table that `read_lexicon` accepts."""
    rows = [
        *((term, "", "") for term in lexicon.terms),
        *((term, "|".join(synonyms), "") for term, *synonyms in lexicon.synonyms),
        *(("", "", word) for word in lexicon.stop_words),
    ]
    write_table(path, list(HEADING_ALIASES), rows)


def _split_words(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, _WORD_SEPARATOR.split(cell))))
