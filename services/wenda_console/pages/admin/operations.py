"""The status of services, queues and parked events. The data of an event is never shown."""

from fastapi import Response

from wenda_assembly import api as assembly
from wenda_calibration import api as calibration
from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.form_fields import IntegerId
from wenda_console.web.i18n import _
from wenda_console.web.labels import SERVICE_LABELS
from wenda_console.web.pagination import Page, PageNumber
from wenda_console.web.request_context import AuthorizedContext
from wenda_mail import api as mail
from wenda_runtime.bus.monitoring import fetch_queue_depths, load_bus_status
from wenda_runtime.bus.parked_events import drop_events, list_parked_events, replay_events
from wenda_runtime.db.status_flags import load_status_flags

router = create_page_router(Role.OPERATOR)

QUEUE_NAMES = [queue.name for queue in (*mail.QUEUES, *assembly.QUEUES, *calibration.QUEUES)]
WARNINGS_BY_FLAG = {
    mail.MAILBOX_FAILING: _("The mailbox could not be read (IMAP):"),
    mail.RELAY_FAILING: _("Sending is paused:"),
    mail.REPLIES_HELD: _("Replies are held since a restore. See: wenda replies --help"),
}


@router.get("/operations")
async def show_status(context: AuthorizedContext, page: PageNumber = 1) -> Response:
    bus_status = await context.run_query(load_bus_status)
    flags = await context.run_query(load_status_flags)
    processes_by_service = {
        name: [process for service, process in bus_status.services if service == name]
        for name in SERVICE_LABELS
    }
    return context.render_page(
        "admin/operations.html",
        bus=bus_status,
        key_problem=await context.run_query(mail.find_missing_key_problem),
        services=processes_by_service,
        problems={warning: flags[flag] for flag, warning in WARNINGS_BY_FLAG.items() if flag in flags},
        queue_depths=await context.run_query(fetch_queue_depths, context.settings, QUEUE_NAMES),
        backlog=await context.run_query(mail.load_backlog),
        page=Page.from_leading_rows(page, await context.run_query(list_parked_events)),
    )


@router.post("/operations/parked/{row_id}/replay")
async def replay_parked_event(context: AuthorizedContext, row_id: IntegerId) -> Response:
    await context.run_transaction(replay_events, [row_id])
    return context.build_redirect("/operations", _("Replayed."))


@router.post("/operations/parked/{row_id}/drop")
async def drop_parked_event(context: AuthorizedContext, row_id: IntegerId) -> Response:
    await context.run_transaction(drop_events, [row_id])
    return context.build_redirect("/operations", _("Deleted."))
