"""The reply templates: the bundled ones, and a team's stored overrides."""

from collections.abc import Mapping
from functools import lru_cache, partial
from importlib.resources import files
from itertools import product

import jinja2
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import SandboxedEnvironment
from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.schema import TemplateRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, NotFoundError

MAX_TEMPLATE_CHARACTERS = 100_000
NOTIFICATION_TEMPLATE = "notice.txt"
HTML_TEMPLATE = "frame.html"
BUNDLED_TEMPLATES = {
    file.name: file.read_text("utf-8")
    for file in sorted((files(__package__) / "templates").iterdir(), key=lambda file: file.name)
}

_SAMPLE_TEXT = "SAMPLE"
_TEXT_SAMPLE_VALUES = dict.fromkeys(("answer", "rating_link", "reference", "desk_name"), _SAMPLE_TEXT)
_SAMPLE_VALUES: dict[str, dict[str, object]] = {
    HTML_TEMPLATE: {"paragraphs": [[_SAMPLE_TEXT]], "language": "en"},
    NOTIFICATION_TEMPLATE: dict.fromkeys(("reference", "reason", "customer", "subject"), _SAMPLE_TEXT),
}
# The variable that holds the answer, by the first component of a template's name.
_REQUIRED_VARIABLES = {"frame": "paragraphs", "answer": "answer", "agent": "answer"}


async def load_templates(session: AsyncSession) -> dict[str, str]:
    """Return the effective source of every template, by name."""
    return BUNDLED_TEMPLATES | dict((await session.exec(select(TemplateRow.name, TemplateRow.source))).all())


async def load_template(session: AsyncSession, name: str) -> str:
    _validate_name(name)
    return (await load_templates(session))[name]


async def store_template(uow: UnitOfWork, name: str, source: str) -> None:
    """Override the template `name`. `source` is validated first, so that an error cannot block replies."""
    _validate_name(name)
    _validate_source(name, source)
    await uow.merge(TemplateRow(name=name, source=source))


async def reset_template(uow: UnitOfWork, name: str) -> None:
    """Delete the override of the template `name`."""
    _validate_name(name)
    await uow.execute_statement(delete(TemplateRow).where(col(TemplateRow.name) == name))


def render_template(name: str, source: str, /, **values: object) -> str:
    """Render `source` in a sandbox. Values are HTML-escaped if `name` ends in `.html`.

    Raise `InvalidInputError` if it fails or leaves out the answer. A condition on the answer's text can make
    a template do so for some replies only, which no validation finds.
    """
    try:
        output = _render_source(name, source, values)
        is_complete = _has_answer(name, source, values, output)
    except Exception as error:
        raise InvalidInputError("mail.template_failed", name=name) from error
    if not is_complete:
        raise InvalidInputError("mail.template_failed", name=name)
    return output


def _render_source(name: str, source: str, values: Mapping[str, object]) -> str:
    return _compile_template(source, name.endswith(".html")).render(values).strip()


def _has_answer(name: str, source: str, values: Mapping[str, object], output: str) -> bool:
    """Return whether `output` is not empty, and depends on the variable that holds the answer, if any."""
    variable = _REQUIRED_VARIABLES.get(name.partition(".")[0])
    if not variable or source == BUNDLED_TEMPLATES[name]:
        return bool(output)
    # Filters may change the answer's text, so it is not searched for. An extended answer is rendered instead.
    answer = values[variable]
    extended_answer = [*answer, [_SAMPLE_TEXT]] if isinstance(answer, list) else f"{_SAMPLE_TEXT} {answer}"
    return output != _render_source(name, source, {**values, variable: extended_answer})


@lru_cache(maxsize=64)
def _compile_template(source: str, is_html: bool) -> jinja2.Template:
    environment = SandboxedEnvironment(autoescape=is_html, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(source)


def _validate_name(name: str) -> None:
    if name not in BUNDLED_TEMPLATES:
        raise NotFoundError("template.not_found", name=name, names=list(BUNDLED_TEMPLATES))


def _validate_source(name: str, source: str) -> None:
    """Render `source` with each combination of empty variables. The answer must always be in the output."""
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        raise InvalidInputError("template.too_long", name=name, limit=MAX_TEMPLATE_CHARACTERS)
    values = _SAMPLE_VALUES.get(name, _TEXT_SAMPLE_VALUES)
    required_variable = _REQUIRED_VARIABLES.get(name.partition(".")[0])
    choices = [[value] if key == required_variable else [value, ""] for key, value in values.items()]
    samples = [dict(zip(values, combination, strict=True)) for combination in product(*choices)]
    try:
        _validate_variables(source, values)
        outputs = [_render_source(name, source, sample) for sample in samples]
        has_answer = all(map(partial(_has_answer, name, source), samples, outputs, strict=True))
    except jinja2.TemplateSyntaxError as error:
        raise InvalidInputError(
            "template.syntax_error", name=name, line=error.lineno, cause=str(error), variables=list(values)
        ) from error
    except Exception as error:
        raise InvalidInputError(
            "template.render_error", name=name, cause=str(error), variables=list(values)
        ) from error
    if required_variable and not has_answer:
        raise InvalidInputError("template.answer_missing", name=name, variable=required_variable)


def _validate_variables(source: str, values: Mapping[str, object]) -> None:
    """Raise `UndefinedError` for an unknown variable, even one in a branch that no sample takes."""
    syntax_tree = SandboxedEnvironment().parse(source)
    assigned_names = {node.name for node in syntax_tree.find_all(jinja2.nodes.Name) if node.ctx == "store"}
    if unknown_names := find_undeclared_variables(syntax_tree) - assigned_names - values.keys():
        raise jinja2.UndefinedError(f"{min(unknown_names)!r} is undefined")
