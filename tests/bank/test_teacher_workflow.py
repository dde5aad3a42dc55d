"""The CLI workflow from a question file to a paper, and from its scores to a calibrated bank."""

import asyncio
import csv
import json

import pytest
from typer.testing import CliRunner

from tests.bank.samples import write_sample_file
from tests.calibration.in_process import build_assembly_service, run_in_process
from tests.support.services import collect_responses, start_services
from wenda.cli import app
from wenda_bank.formats import read_bank
from wenda_bank.repository import load_bank
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import read_table, write_table

ADDENDS = range(1, 7)  # Item sumN asks for N + N.
CANDIDATE_IDS = [f"s{index}" for index in range(14)]


def format_moodle_question(addend):
    answers = "".join(
        f'<answer fraction="{100 if option == 2 * addend else 0}"><text>{option}</text>'
        f"<feedback><text>You said {option}</text></feedback></answer>"
        for option in (2 * addend - 1, 2 * addend, 2 * addend + 1)
    )
    return (
        f'<question type="multichoice"><questiontext format="html">'
        f"<text>What is \\({addend}+{addend}\\)?</text></questiontext>"
        f"<defaultgrade>{1 + addend % 2}</defaultgrade><idnumber>sum{addend}</idnumber>{answers}</question>"
    )


@pytest.fixture
def storage():
    return {}


@pytest.fixture
def invoke_cli(tmp_path, settings, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wenda.settings.load_settings", lambda: settings)
    monkeypatch.setattr("wenda_runtime.logs.configure_logging", lambda *_: None)

    async def invoke_cli(*arguments):
        result = await asyncio.to_thread(
            CliRunner().invoke, app, [*map(str, arguments), "--json"], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        # The services run in this process, and log to the same stream.
        [line] = [line for line in result.stdout.splitlines() if line.startswith("{")]
        return json.loads(line)

    return invoke_cli


@pytest.fixture
async def bank(tmp_path, database, invoke_cli):
    questions = "".join(map(format_moodle_question, ADDENDS))
    bank_path = write_sample_file(tmp_path, "bank.xml", f"<quiz>{questions}</quiz>")
    assert (await invoke_cli("bank", "import", "sums", bank_path))["added"] == len(ADDENDS)


@pytest.fixture
async def services(settings, bank):
    async with start_services(settings, "assembly", "calibration"):
        yield


async def assemble_exam(database, **options):
    request = {
        "bank": "sums",
        "exam_id": "quiz",
        "objective": {"kind": "random"},
        "rules": [{"kind": "count", "min": 6, "max": 6}],
        "seed": 1,
    }
    [(event_type, data)] = await collect_responses(database, "exam.requested", request | options)
    assert event_type == "exam.assembled", data


@pytest.fixture
async def shuffled_exam(settings, database, topology, bank):
    async with run_in_process(settings, database, topology, assembly=build_assembly_service(database)):
        await assemble_exam(database, delivery="shuffled", candidates=CANDIDATE_IDS)


def is_answered_correctly(ability, item):
    """Return whether `ability` exceeds the difficulty of `item`, which increases from sum1 to sum6."""
    return ability > int(item.id[-1]) / 7


def get_key_text(item):
    return item.options["ABC".index(item.answer)]


async def load_p_values(database):
    async with database.read() as session:
        return [item.p for item in (await load_bank(session, "sums")).parse_items()]


async def assert_difficulty_increases(database):
    p_values = await load_p_values(database)
    assert p_values[0] > 0.5 > p_values[-1]
    assert p_values == sorted(p_values, reverse=True)


def write_moodle_grades(path, quiz_items):
    max_scores = [round(item.points * 10 / 9, 2) for item in quiz_items]  # Scaled to the quiz's grade.
    slot_headings = [f"Q. {slot} /{max_score}" for slot, max_score in enumerate(max_scores, 1)]
    rows = [["Surname", "First name", "Email address", "State", "Grade/10.00", *slot_headings]]
    for index in range(40):
        scores = [
            max_score if is_answered_correctly(index / 40, item) else 0.0
            for item, max_score in zip(quiz_items, max_scores, strict=True)
        ]
        rows.append(["S", index, f"{index}@example.org", "Finished", sum(scores), *scores])
    rows[-1][-1] = "Requires grading"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([*rows, ["Overall average", "", "", "", 5, *[0.5] * 6]])


async def test_moodle_grades_of_an_exported_quiz_calibrate_the_bank_once_confirmed(
    tmp_path, database, invoke_cli, services
):
    await assemble_exam(database)
    await invoke_cli("exam", "export", "sums", "quiz", "quiz.xml")
    quiz_items = sorted(read_bank(tmp_path / "quiz.xml"), key=lambda item: item.title)  # Moodle's order.
    write_moodle_grades(tmp_path / "grades.csv", quiz_items)

    with pytest.raises(InvalidInputError) as raised:
        await invoke_cli("results", "import", "sums", "quiz", "grades.csv")
    assert "--yes" in raised.value.message.render("en", "cli")
    assert await load_p_values(database) == [None] * 6

    output = await invoke_cli("results", "import", "sums", "quiz", "grades.csv", "--yes")
    assert (output["status"], output["candidates"]) == ("calibrated", 40)
    assert [column["item"] for column in output["mapping"]] == [item.id for item in quiz_items]
    await assert_difficulty_increases(database)


async def test_a_score_sheet_of_shuffled_word_papers_calibrates_the_bank(
    tmp_path, database, invoke_cli, services
):
    await assemble_exam(database, delivery="shuffled", candidates=CANDIDATE_IDS)
    output = await invoke_cli("exam", "export", "sums", "quiz", "keys/key.docx", "--what", "key")
    assert len(output["files"]) == len(CANDIDATE_IDS)
    await invoke_cli("exam", "export", "sums", "quiz", "sheet.xlsx", "--what", "scores")

    sheet, rows = read_table(tmp_path / "sheet.xlsx"), []
    for rank, row in enumerate(sheet.rows):
        printed_items = read_bank(tmp_path / "keys" / f"key-{row[0]}.docx")
        sums = [2 * int(item.text[item.text.index("+") + 1]) for item in printed_items]
        assert list(map(get_key_text, printed_items)) == list(map(str, sums))
        scores = [
            item.points if rank >= total else 0 for item, total in zip(printed_items, sums, strict=True)
        ]
        rows.append([*row[:5], *scores])
    rows[0][4] = "yes"  # Absent.
    write_table(tmp_path / "sheet.xlsx", sheet.header, rows)

    assert (await invoke_cli("results", "import", "sums", "quiz", "sheet.xlsx"))["candidates"] == 13
    await assert_difficulty_increases(database)


async def test_an_existing_score_sheet_is_not_overwritten(invoke_cli, shuffled_exam):
    await invoke_cli("exam", "export", "sums", "quiz", "sheet.xlsx", "--what", "scores")
    with pytest.raises(InvalidInputError, match="exists"):
        await invoke_cli("exam", "export", "sums", "quiz", "sheet.xlsx", "--what", "scores")


async def test_keys_and_feedback_follow_a_candidates_shuffled_options(tmp_path, invoke_cli, shuffled_exam):
    await invoke_cli("exam", "export", "sums", "quiz", "paper.gift", "--candidate", "s3")
    items = read_bank(tmp_path / "paper.gift")
    assert len(items) == len(ADDENDS)
    for item in items:
        assert get_key_text(item) == str(2 * int(item.id[-1]))
        feedback = [response.feedback for response in item.responses]
        assert feedback == [f"You said {option}" for option in item.options]
