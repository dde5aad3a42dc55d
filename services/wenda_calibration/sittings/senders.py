"""The LMSs that have sent a sitting's results, which also learn of what others do to that sitting."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete
from sqlmodel import col, select

from wenda_calibration.schema import SittingRow, SittingSenderRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import SHARED_LMS, EventMetadata, Message, generate_id, is_amqp_lms


async def record_sitting_sender(uow: UnitOfWork, sitting: SittingRow, requester: str | None) -> None:
    if is_amqp_lms(requester):
        statement = uow.build_upsert(SittingSenderRow).values(sitting=sitting.id, requester=requester)
        await uow.execute_statement(statement.on_conflict_do_nothing())


async def transfer_shared_sittings(uow: UnitOfWork, requester: str, banks: Collection[str]) -> None:
    """Make `requester` the sender of the sittings of `banks` that the shared LMS account has sent."""
    if sitting_keys := await delete_sitting_senders(uow, SHARED_LMS, banks):
        rows = [{"sitting": sitting_key, "requester": requester} for sitting_key in sitting_keys]
        await uow.execute_statement(uow.build_upsert(SittingSenderRow).on_conflict_do_nothing(), rows)


async def delete_sitting_senders(uow: UnitOfWork, requester: str, banks: Collection[str]) -> list[int]:
    """Stop sending the events of the sittings of `banks` to `requester`, and return the sittings' keys."""
    statement = delete(SittingSenderRow).where(
        col(SittingSenderRow.requester) == requester,
        col(SittingSenderRow.sitting).in_(select(SittingRow.id).where(col(SittingRow.bank).in_(banks))),
    )
    return list((await uow.execute_statement(statement.returning(col(SittingSenderRow.sitting)))).scalars())


async def publish_sitting_outcome(
    uow: UnitOfWork, sitting: SittingRow, request: EventMetadata, parts: Iterable[Message]
) -> None:
    """Respond to `request` with `parts`, and send them to the other senders of `sitting`."""
    senders = await uow.exec(select(SittingSenderRow.requester).where(SittingSenderRow.sitting == sitting.id))
    # An LMS joins parts by their correlation id, so the parts of each copy share one.
    copy_id = generate_id()
    causes = [
        EventMetadata(copy_id, copy_id, requester=name) for name in senders if name != request.requester
    ]
    for part in parts:
        uow.publish_response(request, part)
        for cause in causes:
            uow.publish_event(part, cause)
