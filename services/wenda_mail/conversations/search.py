"""Substring search over mails, answers and notes, which ignores case, width and Chinese script."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, FunctionElement, Integer
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlmodel import col, select

from wenda_mail.parsing.identifiers import format_reference_code
from wenda_mail.schema import CustomerRow, MailRow, SearchTextRow
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.text import normalize_width, to_simplified

MAX_TERMS = 8
_CJK_UNIFIED_IDEOGRAPHS = range(0x4E00, 0xA000)


class _SubstringPosition(FunctionElement[int]):
    """The 1-based position of the second argument in the first, or 0. It is faster than LIKE."""

    type = Integer()
    inherit_cache = True


@compiles(_SubstringPosition)
def _compile_substring_position(element: _SubstringPosition, compiler: SQLCompiler, **options: Any) -> str:
    function_name = "instr" if compiler.dialect.name == "sqlite" else "strpos"
    return f"{function_name}({compiler.process(element.clauses, **options)})"


def normalize_for_search(text: str) -> str:
    """Return `text` in NFKC, lower case and Simplified characters.

    Stored search text has this form, so it must not change. Characters are converted one by one: conversion
    by phrase could convert a term differently from the text that contains it.
    """
    return normalize_width(text).lower().translate(_build_simplification_table())


def parse_search_terms(query: str) -> list[str]:
    """Return the normalized terms, longest first. The longest is probably the most selective condition."""
    return sorted(normalize_for_search(query).split()[:MAX_TERMS], key=len, reverse=True)


def build_search_conditions(query: str) -> list[ColumnElement[bool]]:
    """Return one condition on `SearchTextRow` for each term of `query`."""
    return [_SubstringPosition(col(SearchTextRow.words), term) > 0 for term in parse_search_terms(query)]


async def index_mails(uow: UnitOfWork, mail_ids: Collection[str]) -> None:
    """Index stored mails by reference code, customer address and name, subject and question."""
    text_columns = (MailRow.customer, CustomerRow.name, MailRow.subject, MailRow.question)
    statement = (
        select(MailRow.id, MailRow.conversation_id, MailRow.action)
        .add_columns(*map(col, text_columns))
        .outerjoin(CustomerRow, col(CustomerRow.address) == MailRow.customer)
        .where(col(MailRow.id).in_(mail_ids))
        .order_by(col(MailRow.received_at))
    )
    mails: Sequence[Any] = (await uow.execute_statement(statement)).all()
    rows = [
        {
            "mail_id": mail_id,
            "conversation_id": None if action == TriageAction.IGNORE else conversation_id,
            "words": normalize_for_search(
                " ".join(filter(None, [format_reference_code(conversation_id or mail_id), *texts]))
            ),
        }
        for mail_id, conversation_id, action, *texts in mails
    ]
    await uow.insert_rows(SearchTextRow, rows)


def index_text(uow: UnitOfWork, mail: MailRow, text: str) -> None:
    """Index an agent's answer or note under `mail`, so that it is deleted with that mail."""
    uow.add(
        SearchTextRow(mail_id=mail.id, conversation_id=mail.conversation_id, words=normalize_for_search(text))
    )


@cache
def _build_simplification_table() -> list[int | str]:
    """Return a `str.translate` table indexed by code point. A dict would cost an exception for each miss."""
    simplified_characters = to_simplified("\n".join(map(chr, _CJK_UNIFIED_IDEOGRAPHS))).split("\n")
    return [*range(_CJK_UNIFIED_IDEOGRAPHS.start), *simplified_characters]
