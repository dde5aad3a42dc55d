"""The invariants that must hold after a fault injection run."""

import asyncio
import json
from collections import Counter, defaultdict

import pytest
from sqlmodel import select

from tests.faults.load import retry_until_success, store_sample_data, submit_by_outbox
from tests.support.lms import connect_lms
from tests.support.services import start_services, wait_until
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_assembly.api import load_exposure
from wenda_bank.repository import load_bank
from wenda_calibration.schema import SittingRow
from wenda_mail.events import REPLY_QUEUE
from wenda_mail.schema import ConversationRow, CustomerRow, MailboxCursorRow, MailRow, ReplyRow
from wenda_runtime.bus.monitoring import fetch_queue_depths, load_bus_status
from wenda_runtime.db.schema import InboxRow, ParkedEventRow, ResponseRow
from wenda_runtime.db.status_flags import load_status_flags

IDLE_SECONDS = 4


async def check_invariants(run, workload, accepted_mail_ids):
    """Wait until the system is idle, assert that nothing was lost or applied twice, and return counts."""

    async def has_all_tracked_mail():
        query = select(MailRow.customer).where(MailRow.customer.in_(run.expected_outcomes))
        rows = await retry_until_success(lambda: run.database.fetch_rows(query))
        return {row.customer for row in rows} == run.expected_outcomes.keys()

    await wait_until(has_all_tracked_mail)  # Mail in the mailbox is in no queue.
    await wait_until_idle(run.database, run.settings)
    async with run.database.read() as session:
        assert await load_status_flags(session) == {}
        assert (await session.exec(select(MailboxCursorRow.pending_poll_counts))).all() == [{}]
        assert set(await session.exec(select(CustomerRow.undeliverable))) == {None}
        conversations = (await session.exec(select(ConversationRow))).all()
        assert (await session.exec(select(ParkedEventRow.error))).all() == []
        mails = (await session.exec(select(MailRow))).all()
        replies = (await session.exec(select(ReplyRow))).all()
        responses = [json.loads(body) for body in await session.exec(select(ResponseRow.body))]
        exposure = await load_exposure(session, sample_data.BANK_NAME)
        bank = await load_bank(session, sample_data.BANK_NAME)
    mail_counts = check_mail(run, accepted_mail_ids, mails, replies)
    check_conversations(run, conversations, replies)
    if run.rabbitmq:
        responses = await drain_lms_queue(run.rabbitmq.url)
    request_counts = check_requests(workload, responses, exposure)
    expected_items = await calibrate_without_faults(run.directory, workload)
    assert get_item_statistics(bank.parse_items()) == pytest.approx(
        get_item_statistics(expected_items), abs=1e-6
    )
    return mail_counts | request_counts


def check_mail(run, accepted_mail_ids, mails, replies):
    assert set(accepted_mail_ids) <= {mail.id for mail in mails}
    # A client that did not get its 250 reply sends again, and triage ignores that duplicate.
    mail_counts = Counter(mail.customer for mail in mails if mail.reason != "repeat")
    senders = [*(f"c{index}@example.org" for index in range(len(accepted_mail_ids))), *run.expected_outcomes]
    assert mail_counts == dict.fromkeys(senders, 1)
    assert Counter(reply.mail_id for reply in replies) == {
        mail.id: 1 for mail in mails if mail.action == "reply"
    }
    assert {reply.recipient: reply.state for reply in replies if reply.state != "sent"} == {
        sender: outcome for sender, outcome in run.expected_outcomes.items() if outcome == "failed"
    }

    delivery_counts = Counter(
        envelope.content.partition(b"Message-ID: ")[2].split(b"@")[0][-16:].decode()
        for envelope in run.relay.envelopes
    )
    assert set(delivery_counts) == {reply.id for reply in replies if reply.state == "sent"}
    duplicate_count = delivery_counts.total() - len(delivery_counts)
    interruption_count = sum(
        run.fault_counts[name] for name in ("kill_mail_service", "set_clock_back", "interrupt_relay")
    )
    assert duplicate_count <= REPLY_QUEUE.batch_size * interruption_count
    return {"mails": len(accepted_mail_ids), "replies": len(replies), "replies sent twice": duplicate_count}


def check_conversations(run, conversations, replies):
    """Assert that each customer has an answer that left, or else waits for an agent."""
    answered_ids = {reply.conversation_id for reply in replies if reply.state == "sent"}
    assert {row.id: row.state for row in conversations} == {
        row.id: "answered" if row.id in answered_ids else "waiting" for row in conversations
    }
    reasons_by_outcome = {"sent": "matched", "failed": "reply-failed", "stub": "unreadable"}
    assert {row.customer: row.reason for row in conversations if row.customer in run.expected_outcomes} == {
        sender: reasons_by_outcome[outcome] for sender, outcome in run.expected_outcomes.items()
    }


def check_requests(workload, responses, exposure):
    responses_by_request = defaultdict(dict)
    for response in responses:
        if response["type"] != "items.calibrated":
            responses_by_request[response["correlationid"]][response["id"]] = response
    oversized_responses = responses_by_request.pop("oversized", {}).values()
    assert {response["type"] for response in oversized_responses} <= {"exam.rejected"}
    assert {request_id: len(by_id) for request_id, by_id in responses_by_request.items()} == {
        str(index): 1 for index in range(len(workload.requests))
    }

    expected_exposure = Counter()
    for index, (_, body) in enumerate(workload.requests):
        [response] = responses_by_request[str(index)].values()
        assert response["type"].endswith(".rejected") == (b"exam_id" not in body), response
        expected_exposure.update(item for form in response["data"].get("forms", ()) for item in form["items"])
    assert exposure == expected_exposure
    duplicate_count = len(responses) - len({response["id"] for response in responses})
    return {
        "requests": len(workload.requests),
        "responses published again under the same id": duplicate_count,
    }


async def wait_until_idle(database, settings, idle_seconds=IDLE_SECONDS):
    """Wait until no work is queued and the inbox has stopped growing: queue depths omit prefetched events."""

    async def load_progress():
        async with database.read() as session:
            status = await load_bus_status(session)
            depths = await fetch_queue_depths(session, settings, TOPOLOGY.queue_names)
            latest_query = select(InboxRow.handled_at).order_by(InboxRow.handled_at.desc()).limit(1)
            last_handled_at = (await session.exec(latest_query)).first()
            # A late sitting triggers a recalibration of all later ones, which can outlast any idle period.
            pending_query = select(SittingRow.id).where(SittingRow.counted_parts < SittingRow.parts)
            pending_sitting_ids = (await session.exec(pending_query)).all()
        pending_count = status.due + status.scheduled + len(pending_sitting_ids)
        return pending_count == 0 and set(depths.values()) == {0}, last_handled_at

    async def is_idle():
        is_drained, last_handled_at = await retry_until_success(load_progress)
        await asyncio.sleep(idle_seconds)
        return is_drained and await retry_until_success(load_progress) == (True, last_handled_at)

    await wait_until(is_idle, timeout_seconds=600)


async def drain_lms_queue(amqp_url):
    async with connect_lms(amqp_url, "wenda") as lms:
        queue, events = await lms.channel.get_queue("wenda.lms"), []
        while message := await queue.get(fail=False):
            events.append(json.loads(message.body))
            await message.ack()
    return events


async def calibrate_without_faults(directory, workload):
    """Return the items after a reference run of the workload's results in a new database."""
    settings = Settings(data_dir=directory / "reference")
    async with open_database(settings) as database:
        await store_sample_data(database)
        async with start_services(settings, "calibration"):
            for index, (event_type, body) in enumerate(sorted(workload.requests)):
                if event_type == "results.graded":
                    await submit_by_outbox(database, event_type, body, str(index))
            await wait_until_idle(database, settings, idle_seconds=0.2)
        async with database.read() as session:
            return (await load_bank(session, sample_data.BANK_NAME)).parse_items()


def get_item_statistics(items):
    return {
        (item.id, name): getattr(item, name) for item in items for name in ("p", "discrimination", "a", "b")
    }
