import json

import pytest
from typer.testing import CliRunner

from wenda.cli import app
from wenda_mail.faq.reader import read_faq


@pytest.fixture
def read_faq_text(tmp_path):
    """A function that saves text as a CSV file, and reads it as a FAQ."""

    def read_faq_text(text, encoding="utf-8"):
        (tmp_path / "faq.csv").write_text(text, encoding)
        return read_faq(tmp_path / "faq.csv")

    return read_faq_text


@pytest.fixture
def run_faq(tmp_path, monkeypatch):
    """A function that runs `wenda faq` in this process, which has already loaded jieba's dictionary."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("WENDA_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("WENDA_ADDRESS", "support@example.com")
    monkeypatch.delenv("WENDA_DATABASE_URL", raising=False)
    monkeypatch.setattr("wenda_runtime.logs.configure_logging", lambda *_: None)

    def run_faq(*arguments, as_json=True):
        command = ["faq", *map(str, arguments), *(["--json"] if as_json else [])]
        output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
        return [json.loads(line) for line in output.splitlines()] if as_json else output

    return run_faq
