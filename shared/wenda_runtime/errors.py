"""Exception types with localized messages, and the collection of all problems in a user's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wenda_runtime.i18n import LocalizedText, MessageParameter, join_clauses, join_lines
from wenda_runtime.validation import translate_constraint_error

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_REPORTED_FIELD_ERRORS = 10
MAX_REPORTED_PROBLEMS = 1000


class LocalizedError(Exception):
    """An error for a person to read. It takes a catalog code with its parameters, or a `LocalizedText`."""

    def __init__(self, message: str | LocalizedText, /, **parameters: MessageParameter) -> None:
        self.message = LocalizedText(message, **parameters) if isinstance(message, str) else message
        super().__init__(self.message)

    @property
    def code(self) -> str:
        return self.message.code

    @property
    def parameters(self) -> dict[str, MessageParameter]:
        return self.message.parameters


class InvalidInputError(LocalizedError):
    """A request cannot be carried out as given, so the bus does not retry it. HTTP 422, exit status 2."""


class NotFoundError(InvalidInputError):
    """The object that a request names does not exist. HTTP 404."""


class ConflictError(InvalidInputError):
    """A request conflicts with the current state of its object. HTTP 409."""


class RateLimitError(InvalidInputError):
    """A client has made too many attempts. HTTP 429."""


class ServiceUnavailableError(InvalidInputError):
    """The service that must handle a request is not running or does not respond. HTTP 503."""


class InvalidValueError(LocalizedError, ValueError):
    """One value is invalid. Pydantic validators and row parsers raise it, and callers add the location."""


class DatabaseConnectionError(LocalizedError):
    """No connection to the database could be established."""


class StaleStateError(Exception):
    """The state that a handler read in `prepare` has changed, so the event must be prepared again."""


def get_error_message(error: Exception) -> LocalizedText:
    """Return the message of `error`. For a pydantic error it names each invalid field, but not its value."""
    if isinstance(error, LocalizedError):
        return error.message
    from pydantic_core import ValidationError

    if not isinstance(error, ValidationError):
        return LocalizedText("validation.library_error", detail=str(error))
    clauses = [
        _locate_field_error(details)
        for details in error.errors(include_url=False)[:MAX_REPORTED_FIELD_ERRORS]
    ]
    if error.error_count() > MAX_REPORTED_FIELD_ERRORS:
        clauses.append(LocalizedText("runtime.more", count=error.error_count() - MAX_REPORTED_FIELD_ERRORS))
    return join_clauses(clauses)


def get_field_error_message(details: ErrorDetails) -> LocalizedText:
    """Return the message for one element of pydantic's `errors()`, without the name of the field."""
    cause = details.get("ctx", {}).get("error")
    return get_error_message(cause) if isinstance(cause, Exception) else translate_constraint_error(details)


def _locate_field_error(details: ErrorDetails) -> LocalizedText:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in details["loc"])
    message = get_field_error_message(details)
    return LocalizedText("runtime.problem", location=path.lstrip("."), message=message) if path else message


def format_error(error: BaseException) -> str:
    """Return the type and first line of `error`, for logs. Database drivers put row values on later lines."""
    first_line = str(error).partition("\n")[0][:500]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


@dataclass(frozen=True)
class InputProblem:
    """An error or a note about one location in a file. A plain string is the user's own text."""

    location: LocalizedText | str
    message: LocalizedText | str

    def to_text(self) -> LocalizedText:
        return LocalizedText("runtime.problem", location=self.location, message=self.message)

    def to_json(self) -> dict[str, str]:
        """Return the problem in English, with the keys that `--json` output has."""
        return {"place": str(self.location), "cause": str(self.message)}

    def __str__(self) -> str:
        return str(self.to_text())


class InputProblems(list[InputProblem]):
    """The problems found so far in a file, collected so that they can be reported together."""

    def add(self, location: LocalizedText | str, message: LocalizedText | str | Exception) -> None:
        self.append(
            InputProblem(location, get_error_message(message) if isinstance(message, Exception) else message)
        )

    @contextmanager
    def collect_at(self, location: LocalizedText | str) -> Iterator[None]:
        """Record a `ValueError` from the block as a problem at `location`, and continue after the block."""
        try:
            yield
        except ValueError as error:
            self.add(location, error)

    def raise_if_any(self, advice: LocalizedText | str | None = None) -> None:
        """Raise an error that lists the problems, followed by `advice`, unless there is no problem."""
        if not self:
            return
        lines: list[LocalizedText | str] = [problem.to_text() for problem in self[:MAX_REPORTED_PROBLEMS]]
        if len(self) > 1:
            lines.insert(0, LocalizedText("runtime.problem_count", count=len(self)))
        if len(self) > MAX_REPORTED_PROBLEMS:
            lines.append(LocalizedText("runtime.more", count=len(self) - MAX_REPORTED_PROBLEMS))
        raise InvalidInputError(join_lines([*lines, advice] if advice else lines))
