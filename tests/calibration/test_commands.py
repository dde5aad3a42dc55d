"""The commands `calibrate`, `sitting` and `item`."""

import asyncio
import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.calibration.simulation import TrueParameters, build_result_rows, simulate_choices
from wenda.cli import app
from wenda_bank.item import Item
from wenda_calibration import api
from wenda_runtime.errors import InvalidInputError

PARAMETERS = TrueParameters.from_seed(10)
ITEM_IDS = PARAMETERS.item_ids
SITTING_SCORES = PARAMETERS.simulate_scores(30)
ITEMS = [Item(id=item_id, concepts={"集合": 1}) for item_id in ITEM_IDS]
CALIBRATE_CHOICES = ("calibrate", "options.csv", "--key", "key.csv", "--omitted", "8")
CALIBRATE_SCORES = ("calibrate", "scores.csv", "--bank", "bank.csv")


@pytest.fixture
def storage():
    return {}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WENDA_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("WENDA_DATABASE_URL", raising=False)
    monkeypatch.setattr("wenda_runtime.logs.configure_logging", lambda *_: None)


def invoke_cli(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def invoke_cli_json(*arguments):
    return [json.loads(line) for line in invoke_cli(*arguments, "--json").splitlines()]


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def choice_files(tmp_path):
    """Choices of 200 candidates with one omission, and a key that is wrong for q1."""
    codes = simulate_choices(PARAMETERS.simulate_scores(200))
    codes[0, 1] = 8
    rows = [["學號", *ITEM_IDS], *([index, *row] for index, row in enumerate(codes.tolist()))]
    (tmp_path / "options.csv").write_text("\n".join(",".join(map(str, row)) for row in rows), "utf-8")
    (tmp_path / "key.csv").write_text(
        "item,key\nq1,3\n" + "".join(f"{item_id},1\n" for item_id in ITEM_IDS[1:])
    )


@pytest.fixture
def bank_file(tmp_path):
    (tmp_path / "bank.csv").write_text("id,points\nq1,0.78947\nq2,2\n")


@pytest.fixture
async def closed_result(stopped_calibration):
    """The output of `sitting close`, which ran while the service was stopped."""
    await stopped_calibration.store_items(ITEMS)
    async with stopped_calibration.run_service():
        rows = build_result_rows(SITTING_SCORES, ITEM_IDS, group="甲班")
        await stopped_calibration.send_results(rows, final=False)
    [result] = await asyncio.to_thread(invoke_cli_json, "sitting", "close", "maths", "quiz")
    return result


def test_calibrate_scores_choices_by_a_key(choice_files):
    [result] = invoke_cli_json(*CALIBRATE_CHOICES, "--model", "2PL")
    assert (result["model"], result["candidates"], result["converged"]) == ("2pl", 200, True)
    assert (result["items"][1]["n"], result["items"][1]["options"][-1]["n"]) == (200, 1)


def test_calibrate_prints_flags(choice_files):
    assert "q1: Probably mis-keyed: the key may be 1, not 3." in invoke_cli(*CALIBRATE_CHOICES)


def test_calibrate_rejects_an_unknown_report_format(choice_files):
    with pytest.raises(InvalidInputError, match=r"must end in \.html"):
        invoke_cli(*CALIBRATE_CHOICES, "--report", "report.pdf")


def test_calibrate_takes_points_from_the_bank_and_tolerates_rounding(tmp_path, bank_file):
    (tmp_path / "scores.csv").write_text("id,q1,q2\na,0.79,1\nb,0.26,1\n")
    [result] = invoke_cli_json(*CALIBRATE_SCORES)
    assert result["items"][1]["p"] == 0.5


def test_calibrate_rejects_a_score_above_the_banks_points(tmp_path, bank_file):
    (tmp_path / "scores.csv").write_text("id,q1,q2\na,0.79,1\nb,0.26,11\n")
    with pytest.raises(
        InvalidInputError, match="candidate 'b', item 'q2': the score 11 is above its 2 points"
    ):
        invoke_cli(*CALIBRATE_SCORES)


async def test_sitting_close_updates_the_bank_and_the_item_history(stopped_calibration, closed_result):
    [entry] = await asyncio.to_thread(invoke_cli_json, "item", "history", "maths", "q1")
    assert entry["sitting_id"] == "quiz"
    assert entry["findings"]["bank"]["b"] == (await stopped_calibration.load_items())["q1"].b


async def test_sitting_report_reproduces_the_calibration(stopped_calibration, closed_result, tmp_path):
    await asyncio.to_thread(invoke_cli_json, "sitting", "report", "maths", "quiz", "report.csv")
    assert float(read_csv(tmp_path / "report.csv")[0]["b"]) == round(closed_result["items"][0]["b"], 4)
    assert float(read_csv(tmp_path / "report-groups.csv")[1]["集合"]) == round(SITTING_SCORES.mean(), 3)
    page = await api.render_sitting_report(stopped_calibration.database, "maths", "quiz", ".html")
    assert "甲班" in page.decode()


async def test_sitting_withdraw_restores_the_bank(stopped_calibration, closed_result):
    await asyncio.to_thread(invoke_cli_json, "sitting", "withdraw", "maths", "quiz")
    assert list((await stopped_calibration.load_items()).values()) == ITEMS
    [sitting] = await asyncio.to_thread(invoke_cli_json, "sitting", "list")
    assert sitting["state"] == "withdrawn"


async def test_sitting_report_is_in_the_requested_language(closed_result, tmp_path):
    await asyncio.to_thread(
        invoke_cli_json, "sitting", "report", "maths", "quiz", "report.html", "--language", "zh-Hans"
    )
    assert "需要检查的答案" in (tmp_path / "report.html").read_text("utf-8")


async def test_sitting_rescore_applies_a_corrected_key(stopped_calibration):
    item = Item(id="q1", text="Which?", options=("x", "y", "z"), answer="A", points=1)
    await stopped_calibration.store_items([item])
    rows = [
        {"candidate": str(index), "scores": {"q1": int(choice == "A")}, "choices": {"q1": choice}}
        for index, choice in enumerate("ABBBBBBC")
    ]
    async with stopped_calibration.run_service():
        await stopped_calibration.calibrate_results(rows)
    await stopped_calibration.store_items([item.model_copy(update={"answer": "B"})])
    await asyncio.to_thread(invoke_cli_json, "sitting", "rescore", "maths", "quiz", "q1")
    [result] = await asyncio.to_thread(invoke_cli_json, "sitting", "show", "maths", "quiz")
    assert result["items"][0]["mean_fraction"] == 0.75


async def test_sitting_show_explains_a_hold_and_sitting_accept_ends_it(stopped_calibration):
    harness, parameters = stopped_calibration, TrueParameters(np.full(10, 1.5), np.linspace(-2, 2, 10))
    await harness.store_items(ITEMS)
    scores = parameters.simulate_scores(80)
    async with harness.run_service():
        await harness.calibrate_results(build_result_rows(scores, ITEM_IDS), exam_id="history")
        await harness.calibrate_results(build_result_rows(scores[:40, ::-1], ITEM_IDS))
    output = await asyncio.to_thread(invoke_cli, "sitting", "show", "maths", "quiz")
    assert "wenda sitting accept maths quiz" in " ".join(output.split())
    await asyncio.to_thread(invoke_cli_json, "sitting", "accept", "maths", "quiz")
    assert {sitting.state for sitting in await harness.run_query(api.list_sittings)} == {"calibrated"}
