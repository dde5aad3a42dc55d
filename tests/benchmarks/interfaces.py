"""Times every command, route and event once on a small installation and once on a large one.

    python -m tests.benchmarks.interfaces [commands] [routes] [events]

It runs on SQLite, or in temporary schemas at WENDA_TEST_DATABASE_URL. Each command is a separate process.
CPU time is that of the command, or of the services' main process and its client: no worker, no PostgreSQL.
Each timing is printed to standard error as it is taken, and the table for both sizes to standard output.
"""

import asyncio
import os
import re
import sys
from collections import defaultdict
from contextlib import AsyncExitStack, contextmanager
from html import unescape
from time import perf_counter

from pydantic_core import to_json
from sqlmodel import select

from tests.benchmarks import interfaces_workloads as workloads
from tests.benchmarks.console import open_empty_console
from tests.benchmarks.interfaces_installation import SIZES, format_mail_id, populate_installation
from tests.compatibility.interfaces import list_commands
from tests.console.harness import fetch_csrf_token
from tests.support.command import run_wenda
from tests.support.http_server import serve_post_requests
from tests.support.processes import run_processes
from tests.support.services import wait_until
from wenda.topology import TOPOLOGY
from wenda_console.app import ROUTERS
from wenda_console.auth.users import create_setup_secret
from wenda_mail.api import hold_replies
from wenda_mail.learning.ratings import build_rating_links
from wenda_runtime.bus.request_reply import send_request
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import InboxRow, OutboxRow
from wenda_runtime.logs import configure_logging

SECTIONS = ("commands", "routes", "events")
HIDDEN_FIELD_PATTERN = re.compile(r'name="(fingerprint|previewed)" value="([^"]*)"')


class Timings:
    def __init__(self):
        self.size_name = ""
        self.seconds = defaultdict(dict)  # Wall and CPU time, by label and size name.
        self.handled_queues = set()

    @contextmanager
    def measure(self, label):
        wall_start, cpu_start = perf_counter(), get_cpu_seconds()
        yield
        seconds = perf_counter() - wall_start, get_cpu_seconds() - cpu_start
        self.seconds[label][self.size_name] = seconds
        print(f"{self.size_name} {format_row(seconds, label)}", file=sys.stderr)

    def print_table(self):
        print("".join(f"{size_name:>8}     CPU" for size_name in SIZES), " (ms)")
        for label, seconds_by_size in self.seconds.items():
            print(format_row([value for size_name in SIZES for value in seconds_by_size[size_name]], label))


def get_cpu_seconds():
    """Return the user and system time of this process and its finished children."""
    return sum(os.times()[:4])


def format_row(seconds, label):
    return f"{''.join(f'{1000 * value:8.0f}' for value in seconds)}  {label[:90]}"


async def time_commands(timings, console, size):
    settings = console.build_settings()
    directory, url = settings.data_dir, settings.database_url
    storage = {"data_dir": directory, "database_url": url.get_secret_value() if url else ""}

    async def time_command(line, **overrides):
        arguments = line.format(**workloads.build_placeholders(size)).split()
        with timings.measure(f"wenda {line}"):
            process = await asyncio.to_thread(run_wenda, directory, *arguments, **storage | overrides)
        assert process.returncode == 0, (line, process.stdout[-500:], process.stderr)

    for line in workloads.COMMANDS:
        await time_command(line)
    await time_command("restore backup.wenda", data_dir=directory / "restored", database_url="")
    for line in ("replies release", "replies discard"):
        await console.run_in_transaction(hold_replies)
        await time_command(line)
    async with AsyncExitStack() as stack:
        with timings.measure("wenda up (until it is ready)"):
            await stack.enter_async_context(
                run_processes(directory, [["up"]], smtp_port=0, console_port=0, **storage)
            )
        await time_command("exam request request.json")


async def time_routes(timings, console, size, results):
    directory = console.build_settings().data_dir
    placeholders, hidden_fields = workloads.build_placeholders(size), {}

    async def time_request(client, request):
        """Send a request. A form includes the hidden fields of the previous page, as in a browser."""
        url, body = (request, None) if isinstance(request, str) else request
        method, options = "GET" if body is None else "POST", {}
        if isinstance(body, bytes):
            options = {"content": body}
        elif body is not None:
            form = hidden_fields | body | {"csrf": getattr(client, "csrf", "")}
            file_name = form.pop("file", None)
            files = file_name and {"file": (file_name, (directory / file_name).read_bytes())}
            options = {"data": form, "files": files}
        with timings.measure(f"{method} {url}"):
            response = await client.request(method, url.format(**placeholders), **options)
        assert response.status_code < 400, (url, response.text[-1500:])
        hidden_fields.clear()
        if "html" in response.headers.get("content-type", ""):
            for name, value in HIDDEN_FIELD_PATTERN.findall(response.text):
                hidden_fields.setdefault(name, []).append(unescape(value))
        return response

    placeholders["secret"] = await console.run_in_transaction(create_setup_secret)
    anonymous_client = await fetch_csrf_token(await console.open_client())
    for request in workloads.SETUP_REQUESTS:
        await time_request(anonymous_client, request)
        await fetch_csrf_token(anonymous_client)
    async with console.database.read() as session:
        mail_id = format_mail_id(0)
        links = await build_rating_links(session, console.build_settings(public_url=console.url), [mail_id])
    placeholders["token"] = links[mail_id].rpartition("/")[2]
    user_client = await console.open_user_client("lin", "lead", "teacher", "operator", banks=["big"])
    for request in workloads.PAGE_REQUESTS:
        await time_request(user_client, request)
    await wait_until_idle(console)
    api_client = await console.open_api_client(banks=["big"])
    for request in workloads.build_api_requests(size, results):
        response = await time_request(api_client, request)
    placeholders["request"] = response.headers["location"].rpartition("/")[2]
    await time_request(api_client, "/api/requests/{request}")


async def time_events(timings, console, size, results):
    await wait_until_idle(console)
    with timings.measure("event mail.received"):
        await console.send_mail("請問如何申請退費？")
        await wait_until_idle(console)
    for event_type, data in workloads.build_events(size, results):
        with timings.measure(f"event {event_type}"):
            await send_request(console.database, event_type, to_json(data))
            await wait_until_idle(console)
    async with console.database.read() as session:
        timings.handled_queues.update(await session.exec(select(InboxRow.queue).distinct()))


async def wait_until_idle(console):
    """Wait until the outbox has no event that is due."""

    async def is_idle():
        due_ids = select(OutboxRow.id).where(OutboxRow.due_at <= get_current_time())
        return not await console.database.fetch_rows(due_ids.limit(1))

    await wait_until(is_idle)


def find_uncovered(timings):
    """Return the commands, routes and events that were not timed, by section."""
    routes = [(method, route) for router in ROUTERS for route in router.routes for method in route.methods]
    requests = [label.partition("?")[0].split(" ", 1) for label in timings.seconds]
    return {
        "commands": [
            f"wenda {name}"
            for name in list_commands()
            if not any(f"{label} ".startswith(f"wenda {name} ") for label in timings.seconds)
        ],
        "routes": [
            f"{method} {route.path}"
            for method, route in routes
            if not any(
                method == request_method and route.path_regex.match(path) for request_method, path in requests
            )
        ],
        "events": [
            queue.message_class.type for queue in TOPOLOGY.queues if queue.name not in timings.handled_queues
        ],
    }


async def main(sections):
    configure_logging("error")
    timings = Timings()
    for timings.size_name, size in SIZES.items():
        async with AsyncExitStack() as stack:
            console = await open_empty_console(stack)
            with timings.measure("building the installation"):
                results = await populate_installation(console, size)
            if "commands" in sections:
                await time_commands(timings, console, size)
            webhook_url = stack.enter_context(serve_post_requests(lambda _: (200, {})))
            await console.start("mail", "assembly", "calibration", samples=False, notify_webhook=webhook_url)
            if "routes" in sections:
                await time_routes(timings, console, size, results)
            if "events" in sections:
                await time_events(timings, console, size, results)
    timings.print_table()
    for section in sections:
        print(f"{section.capitalize()} not covered: {', '.join(find_uncovered(timings)[section]) or 'none'}")


if __name__ == "__main__":
    if unknown_sections := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"unknown section {unknown_sections.pop()!r}; expected one of {', '.join(SECTIONS)}")
    asyncio.run(main(sys.argv[1:] or SECTIONS))
