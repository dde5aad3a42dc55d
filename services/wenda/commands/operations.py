"""`wenda status`, `doctor`, `trace` and `parked`: an operator's commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from wenda.commands.database_access import run_query, run_transaction
from wenda.commands.options import JsonFlag
from wenda.commands.output import (
    format_value,
    localize_text,
    print_json,
    print_records,
    print_result,
    print_table,
    print_text,
)
from wenda_mail import api as mail
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from sqlmodel.ext.asyncio.session import AsyncSession

ParkedIdsArgument = Annotated[list[int], typer.Argument(help="The ids that `wenda parked list` shows.")]

app = typer.Typer()
parked_app = typer.Typer(help="Events that failed on every retry.", no_args_is_help=True)
app.add_typer(parked_app, name="parked")


@app.command("status")
def show_status(as_json: JsonFlag = False) -> None:
    """Show the running services, the backlogs, and the problems that need attention."""
    from wenda.operations.status import compute_age, load_status
    from wenda.settings import load_settings

    settings = load_settings()
    status = run_query(load_status, settings)
    if as_json:
        print_json(vars(status) | {"problems": status.render_problems()})
        return
    print_text(f"Database: {settings.describe_database()}.")
    if status.bus.services:
        print_table(("service", "process"), status.bus.services)
    else:
        print_text(LocalizedText("cli.no_services"))
    print_table(
        ("queue", "waiting"),
        ((name, "unknown" if depth is None else depth) for name, depth in status.queues.items()),
    )
    lag_seconds = compute_age(status.bus.oldest_due_at).total_seconds()
    print_text(f"Outbox: {status.bus.due} due, {lag_seconds:.0f} s behind; {status.bus.scheduled} scheduled.")
    print_text(f"Parked events: {status.bus.parked}.")
    print_text(f"Conversations waiting for an agent: {status.mail.waiting_for_a_person}.")
    print_text(f"Replies waiting to be sent: {status.mail.replies_waiting}.")
    if status.mail.replies_waiting:
        error = status.mail.sending_error
        cause = mail.localize_stored_error(error) if error else LocalizedText("cli.replies_not_attempted")
        print_text(f"  Since {format_value(status.mail.oldest_reply_at)}: {localize_text(cause)}")
    for message in status.problems.values():
        print_text(f"! {localize_text(message)}")


@app.command("doctor")
def run_doctor(as_json: JsonFlag = False) -> None:
    """Check the settings, database, broker, relay and mailbox, and suggest a fix for each failure."""
    import asyncio

    from wenda.operations.diagnostics import run_diagnostics
    from wenda_runtime.logs import configure_logging

    async def print_check_results() -> int:
        failure_count = 0
        async for result in run_diagnostics():
            failure_count += not result.has_passed
            label = "ok" if result.has_passed else "FAILS"
            detail, remedy = localize_text(result.detail), localize_text(result.remedy)
            text = f"{label:6} {result.name}: {detail}\n       {remedy}"
            print_result(result.to_json(), as_json, text.rstrip())
        return failure_count

    configure_logging("error")
    raise typer.Exit(1 if asyncio.run(print_check_results()) else 0)


@app.command("trace")
def show_trace(
    identifier: Annotated[
        str, typer.Argument(metavar="ID", help="A correlation id, or a conversation's id.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Show the events of a mail or a request, and how each was handled."""
    from wenda_runtime.bus.history import TraceStep, load_trace_steps

    async def load_steps(session: AsyncSession) -> list[TraceStep]:
        return await load_trace_steps(session, {identifier, *await mail.list_mail_ids(session, identifier)})

    steps = run_query(load_steps)
    if not steps:
        print_text(LocalizedText("cli.no_trace", identifier=identifier), to_stderr=True)
        raise typer.Exit(1)
    for step in steps:
        details = " ".join(
            f"{name}={value}" for name, value in step.details.items() if value not in (None, [])
        )
        timestamp = step.at.astimezone().isoformat(" ", "milliseconds")
        print_result(
            step, as_json, f"{timestamp}  {step.correlation_id}  {step.where}: {step.outcome}  {details}"
        )


@parked_app.command("list")
def list_parked_events(as_json: JsonFlag = False) -> None:
    """List parked events with their errors."""
    from wenda_runtime.bus import parked_events

    columns = ("id", "parked_at", "queue", "correlation_id", "error")
    rows = run_query(parked_events.list_parked_events)
    records = [{column: getattr(row, column) for column in columns} for row in rows]
    print_records(records, columns, as_json, "Nothing is parked.")


@parked_app.command("replay")
def replay_parked_events(numbers: ParkedIdsArgument, as_json: JsonFlag = False) -> None:
    """Return parked events to their queues."""
    from wenda_runtime.bus.parked_events import replay_events

    run_transaction(replay_events, numbers)
    print_result({"replayed": numbers}, as_json, f"Replayed {len(set(numbers))}.")


@parked_app.command("drop")
def drop_parked_events(numbers: ParkedIdsArgument, as_json: JsonFlag = False) -> None:
    """Delete parked events permanently."""
    from wenda_runtime.bus.parked_events import drop_events

    run_transaction(drop_events, numbers)
    print_result({"dropped": numbers}, as_json, f"Dropped {len(set(numbers))}.")
