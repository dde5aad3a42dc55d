"""Column types and SQL expressions that behave the same on SQLite and PostgreSQL.

Released migrations import `SERIAL` and `UtcTime` from this module, so neither can be moved or renamed.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    FunctionElement,
    Integer,
    TypeDecorator,
    any_,
    bindparam,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlmodel import Field

# SQLite auto-increments only a column that is declared INTEGER, which has 64 bits there.
SERIAL = BigInteger().with_variant(Integer(), "sqlite")


class UtcTime(TypeDecorator[datetime]):
    """A timezone-aware datetime. SQLite stores no time zone, so values are stored and loaded as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


def build_serial_key() -> Any:
    """Return the field definition of an auto-incrementing primary key."""
    return Field(default=None, primary_key=True, sa_type=SERIAL)


def is_in_bound_list(column: Any, parameter_name: str) -> ColumnElement[bool]:
    """Return the condition that `column` is in the list bound to `parameter_name`.

    On PostgreSQL it binds one array, because `IN` would need a prepared statement for each list length.
    """
    array_parameter = bindparam(parameter_name, type_=ARRAY(column.type))
    return _DialectCondition(column == any_(array_parameter), column.in_(bindparam(parameter_name)))


class _DialectCondition(FunctionElement[bool]):
    """Compiles to its first argument on PostgreSQL, and to its second on SQLite."""

    inherit_cache = True


@compiles(_DialectCondition)
def _compile_dialect_condition(element: _DialectCondition, compiler: SQLCompiler, **options: Any) -> str:
    postgresql_condition, sqlite_condition = element.clauses
    condition = sqlite_condition if compiler.dialect.name == "sqlite" else postgresql_condition
    return compiler.process(condition, **options)
