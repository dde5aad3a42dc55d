"""Structured logging to standard error: readable lines on a terminal, JSON otherwise."""

import logging
import sys
from typing import TextIO

import structlog
from pydantic_core import to_json
from structlog.typing import FilteringBoundLogger, Processor

log: FilteringBoundLogger = structlog.get_logger()


def configure_logging(level: str, stream: TextIO | None = None) -> None:
    """Write Wenda's logs from `level` up, and libraries' warnings, to `stream` in one format."""
    stream = stream or sys.stderr
    is_terminal = stream.isatty()
    shared_processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="%H:%M:%S" if is_terminal else "iso", utc=not is_terminal),
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(sort_keys=False, exception_formatter=structlog.dev.plain_traceback)
        if is_terminal
        else structlog.processors.JSONRenderer(lambda record, **_: to_json(record, fallback=str).decode())
    )
    structlog.configure(
        processors=[*shared_processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )

    library_handler = logging.StreamHandler(stream)
    library_handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared_processors)
    )
    logging.basicConfig(handlers=[library_handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # The bus logs a lost connection in one line. These loggers would add a traceback for every attempt.
    for logger_name in ("aiormq", "aio_pika", "sqlalchemy.pool"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
