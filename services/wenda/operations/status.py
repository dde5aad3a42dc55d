"""The status of the whole system, read from its database, and the problems that need an operator."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel.ext.asyncio.session import AsyncSession

from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_mail import api as mail_api
from wenda_runtime.bus.monitoring import BusStatus, fetch_queue_depths, load_bus_status
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.clock_recovery import has_postdated_rows
from wenda_runtime.db.status_flags import load_status_flags
from wenda_runtime.i18n import LocalizedText

MAX_DELAY_MINUTES = 15

type Problem = tuple[str, LocalizedText]  # A stable name, and a message without customer data.


@dataclass(frozen=True)
class SystemStatus:
    """The field names are keys of `--json` output."""

    bus: BusStatus
    mail: mail_api.MailBacklog
    queues: dict[str, int | None]
    last_mail_at: datetime | None
    problems: dict[str, LocalizedText]

    def render_problems(self) -> dict[str, str]:
        """Return the problems in English, for JSON output and alerts."""
        return {name: str(message) for name, message in self.problems.items()}


async def load_status(session: AsyncSession, settings: Settings) -> SystemStatus:
    bus_status = await load_bus_status(session, await mail_api.list_paused_queues(session, settings))
    backlog = await mail_api.load_backlog(session)
    flags = await load_status_flags(session)
    last_mail_at = await mail_api.find_last_mail_time(session)
    queue_depths = await fetch_queue_depths(session, settings, TOPOLOGY.queue_names)
    problems = [
        *_find_bus_problems(bus_status, queue_depths),
        *_find_mail_problems(backlog, flags, last_mail_at, settings.silence_hours),
    ]
    if await has_postdated_rows(session):
        problems.append(("clock-set-back", LocalizedText("operations.clock_set_back")))
    if key_problem := await mail_api.find_missing_key_problem(session):
        problems.append(("secret-key-missing", key_problem))
    return SystemStatus(bus_status, backlog, queue_depths, last_mail_at, dict(problems))


def compute_age(timestamp: datetime | None) -> timedelta:
    """Return the time since `timestamp`, or zero for `None`."""
    return get_current_time() - timestamp if timestamp else timedelta()


def _find_bus_problems(status: BusStatus, queue_depths: dict[str, int | None]) -> Iterator[Problem]:
    if None in queue_depths.values():
        yield "broker-unreachable", LocalizedText("cli.problem_broker_unreachable")
    needed_services = {queue.partition(".")[0] for queue, depth in queue_depths.items() if depth}
    if missing_services := sorted(needed_services - {service for service, _ in status.services}):
        yield "service-missing", LocalizedText("cli.problem_service_missing", services=missing_services)
    if compute_age(status.oldest_due_at) > timedelta(minutes=MAX_DELAY_MINUTES):
        yield "outbox-late", LocalizedText("cli.problem_outbox_late", minutes=MAX_DELAY_MINUTES)
    if status.parked:
        yield "events-parked", LocalizedText("cli.problem_events_parked")


def _find_mail_problems(
    backlog: mail_api.MailBacklog, flags: dict[str, str], last_mail_at: datetime | None, silence_hours: float
) -> Iterator[Problem]:
    if compute_age(last_mail_at) > timedelta(hours=silence_hours):
        yield "mailbox-silent", LocalizedText("cli.problem_mailbox_silent", hours=silence_hours)
    if mail_api.MAILBOX_FAILING in flags:
        yield (
            "mailbox-failing",
            LocalizedText("cli.problem_mailbox_failing", detail=flags[mail_api.MAILBOX_FAILING]),
        )
    if mail_api.FAQ_FAILING in flags:
        yield "faq-failing", LocalizedText("cli.problem_faq_failing", detail=flags[mail_api.FAQ_FAILING])
    if mail_api.RELAY_FAILING in flags:
        yield (
            "relay-failing",
            LocalizedText("cli.problem_relay_failing", detail=flags[mail_api.RELAY_FAILING]),
        )
    if mail_api.REPLIES_HELD in flags:
        yield "replies-held", LocalizedText("cli.problem_replies_held")
    if compute_age(backlog.oldest_reply_at) > timedelta(minutes=MAX_DELAY_MINUTES):
        yield "replies-late", LocalizedText("cli.problem_replies_late", minutes=MAX_DELAY_MINUTES)
