"""The commands for imports, drafts, archiving and deletion."""

import json

import pytest
from typer.testing import CliRunner

from wenda.cli import app

CSV = "題目編號,題目,A,B,答案\nq1,甲是？,一,二,A\nq2,乙是？,三,四,E\n"


@pytest.fixture
def run_bank_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WENDA_DATA_DIR", str(tmp_path))
    monkeypatch.setattr("wenda_runtime.logs.configure_logging", lambda _: None)
    (tmp_path / "a.csv").write_bytes(CSV.encode("shift_jisx0213"))

    def run_bank_command(*arguments):
        result = CliRunner().invoke(app, ["bank", *arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return list(map(json.loads, result.stdout.splitlines()))

    return run_bank_command


def test_draft_is_corrected_and_its_import_undone_archived_and_deleted(run_bank_command):
    [summary] = run_bank_command("import", "b", "a.csv", "--skip-faulty", "--encoding", "shift_jisx0213")
    assert (summary["added"], [draft["id"] for draft in summary["drafts"]]) == (1, ["q2"])
    assert "乙是？" in run_bank_command("draft", "list", "b")[0]["source"]
    assert run_bank_command("draft", "fix", "b", "q2", "--answer", "四")[0]["answer"] == "B"
    [result] = run_bank_command("undo-import", "b")
    assert (result["import_id"], result["deleted"], result["kept"]) == (summary["import_id"], ["q1"], ["q2"])
    assert [record["state"] for record in run_bank_command("imports", "b")] == ["undone"]
    run_bank_command("archive", "b", "q2")
    assert (run_bank_command("show", "b"), len(run_bank_command("show", "b", "--archived"))) == ([], 1)
    run_bank_command("archive", "b")
    assert (run_bank_command("list"), len(run_bank_command("list", "--archived"))) == ([], 1)
    run_bank_command("delete", "b", "--yes")
    assert run_bank_command("list", "--archived") == []
