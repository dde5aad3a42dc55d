"""`wenda assemble`, as a teacher runs it."""

import json

import pytest
from typer.testing import CliRunner

from tests.assembly.builders import build_count_rule
from wenda.cli import app

BANK_CSV = "id,type,discrimination\nq1,single,0.2\nq2,single,0.6\nq3,essay,\nq4,single,0.5\n"


@pytest.fixture
def run_assemble_command(tmp_path):
    def run_command(*rules, options=()):
        bank_path, request_path = tmp_path / "bank.csv", tmp_path / "exam.json"
        bank_path.write_text(BANK_CSV)
        request_path.write_text(json.dumps({"rules": rules}), encoding="utf-8-sig")
        return CliRunner().invoke(app, ["assemble", str(bank_path), str(request_path), *options])

    return run_command


def test_json_output_has_the_optimal_form(run_assemble_command):
    result = run_assemble_command(build_count_rule(2), options=["--json"])
    assert json.loads(result.stdout)["forms"][0]["items"] == ["q2", "q4"]


def test_text_output_reports_the_defaults_and_optimality(run_assemble_command):
    output = run_assemble_command(build_count_rule(3)).stdout
    assert "1 item has no discrimination" in output
    assert "Objective 0.4667, the best possible" in output


def test_infeasible_request_exits_with_status_1_and_a_reason(run_assemble_command):
    result = run_assemble_command(build_count_rule(2, where={"type": "essay"}))
    assert result.exit_code == 1
    assert "needs 2 essay items; the bank has 1" in result.stdout
