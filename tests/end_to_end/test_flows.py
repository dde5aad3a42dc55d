"""The three flows through real processes, on the bundled samples."""

import asyncio
import json
import smtplib
from statistics import fmean

import pytest

from tests.support.command import run_wenda_json
from tests.support.lms import connect_lms
from tests.support.processes import run_processes
from tests.support.smtp import SUPPORT_ADDRESS, SmtpSink, build_mail, find_free_port, get_body_text
from wenda.demo.sample_data import SAMPLES_DIRECTORY, build_exam_request, simulate_results
from wenda_bank.formats import read_bank

ITEMS = {item.id: item for item in read_bank(SAMPLES_DIRECTORY / "bank.csv")}
SERVE_COMMANDS = [("serve", name) for name in ("mail", "assembly", "calibration")]


def send_with_smtplib(port, content):
    with smtplib.SMTP("127.0.0.1", port, "test") as client:
        client.sendmail("lin@example.org", SUPPORT_ADDRESS, content)


def get_classical_statistics(item_fields):
    return item_fields["p"], item_fields["discrimination"]


async def assert_mail_is_answered(port, relay):
    await asyncio.to_thread(send_with_smtplib, port, b"\xff\xfe not a mail")
    await asyncio.to_thread(
        send_with_smtplib, port, build_mail("请问如何申请退费？", message_id="<q@example.org>")
    )
    [reply] = await relay.wait_for_messages(1)
    assert "申请退费" in get_body_text(reply)
    assert reply["In-Reply-To"] == "<q@example.org>"


async def assert_invalid_requests_are_rejected(lms):
    for request, expected_text in (
        (b"{", "not valid JSON"),
        (build_exam_request("x") | {"bank": "math"}, "'maths'"),
    ):
        response = await lms.send_request("exam.requested", request)
        assert response["type"] == "exam.rejected"
        assert expected_text in response["data"]["reason"]


async def assert_results_change_the_next_exam(lms, export_items):
    response = await lms.send_request("exam.requested", build_exam_request("week-1"), message_id="request-1")
    assert (response["type"], response["correlationid"]) == ("exam.assembled", "request-1")
    first_exam = response["data"]
    item_ids = first_exam["forms"][0]["items"]
    assert len(set(item_ids)) == 20
    assert 20 * 60 <= sum(ITEMS[item_id].seconds for item_id in item_ids) <= 25 * 60

    results = simulate_results("week-1", [ITEMS[item_id] for item_id in item_ids])
    assert (await lms.send_request("results.graded", results))["type"] == "results.accepted"
    assert (await lms.receive())["type"] == "items.calibrated"
    calibrated_items = await export_items()
    changed_ids = {
        item_id
        for item_id, item in ITEMS.items()
        if get_classical_statistics(vars(item)) != get_classical_statistics(vars(calibrated_items[item_id]))
    }
    assert changed_ids == set(item_ids)

    second_exam = (await lms.send_request("exam.requested", build_exam_request("week-2")))["data"]
    expected_objective = fmean(
        calibrated_items[item_id].discrimination for item_id in second_exam["forms"][0]["items"]
    )
    assert second_exam["objective"] == pytest.approx(expected_objective, abs=1e-3)
    assert second_exam["objective"] != pytest.approx(first_exam["objective"])


@pytest.mark.parametrize(
    ("commands", "storage"),
    [(SERVE_COMMANDS, "postgresql"), ([("up",)], "sqlite")],
    ids=["serve", "up"],
    indirect=["storage"],
)
async def test_a_deployment_runs_all_three_flows_and_stops_cleanly(tmp_path, commands, storage, broker):
    relay, port = SmtpSink(), find_free_port()
    mail_settings = {"address": SUPPORT_ADDRESS, "smtp_port": port, "relay_url": relay.url}
    settings = storage | broker | mail_settings | {"console_port": 0}

    async def run_command(*arguments):
        return await asyncio.to_thread(run_wenda_json, tmp_path, *arguments, **settings)

    async def export_items():
        await run_command("bank", "export", "maths", tmp_path / "exported.csv")
        return {item.id: item for item in read_bank(tmp_path / "exported.csv")}

    await run_command("faq", "import", SAMPLES_DIRECTORY / "faq.csv")
    await run_command("bank", "import", "maths", SAMPLES_DIRECTORY / "bank.csv")
    async with (
        relay.listen(),
        run_processes(tmp_path, commands, **settings) as processes,
        connect_lms(**broker) as lms,
    ):
        await assert_mail_is_answered(port, relay)
        await assert_invalid_requests_are_rejected(lms)
        await assert_results_change_the_next_exam(lms, export_items)

        [status] = await run_command("status")
        assert {service for service, _ in status["bus"]["services"]} >= {"mail", "assembly", "calibration"}
        assert (status["bus"]["parked"], status["mail"]["waiting_for_a_person"]) == (0, 1)
        assert [await process.stop() for process in processes] == [0] * len(commands)

    logs = [record for process in processes for record in process.read_logs()]
    assert any(
        record.get("correlation_id") == "request-1" and record["service"] == "assembly" for record in logs
    )
    assert "退费" not in json.dumps(logs, ensure_ascii=False)


def test_the_demo_runs_all_three_flows_without_a_broker_and_ignores_the_settings(tmp_path):
    steps = run_wenda_json(tmp_path, "demo", database_url="postgresql:///not-to-be-touched")
    *mails, first_exam, calibration, second_exam = steps
    assert [mail["action"] for mail in mails] == ["reply", "reply", "escalate"]
    assert "錄影" in mails[0]["reply"]
    assert "电子发票" in mails[1]["reply"]
    assert all(
        get_classical_statistics(old) != get_classical_statistics(new)
        for old, new in zip(calibration["before"], calibration["after"], strict=True)
    )
    assert {item["id"] for item in first_exam["items"]} != {item["id"] for item in second_exam["items"]}
    assert list(tmp_path.iterdir()) == []
