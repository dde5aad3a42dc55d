import io
import json

import pytest
import structlog

from wenda_runtime.logs import configure_logging, log


@pytest.mark.parametrize("is_terminal", [False, True])
def test_record_is_one_line_and_is_json_except_on_a_terminal(is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    configure_logging("info", stream)
    log.info("mail.received", outcome="two\nlines")
    structlog.reset_defaults()
    [line] = stream.getvalue().splitlines()
    assert "mail.received" in line
    assert line.startswith("{") is not is_terminal
    assert is_terminal or json.loads(line)["outcome"] == "two\nlines"
