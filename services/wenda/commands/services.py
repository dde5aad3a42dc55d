"""`wenda demo`; and `wenda up` and `wenda serve`, which run until SIGTERM or Ctrl-C."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from wenda.commands.database_access import run_with_database
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_json, print_text
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from wenda.settings import Settings

ServiceName = Literal["mail", "assembly", "calibration", "console"]

app = typer.Typer()


@app.command("demo")
def run_demo(as_json: JsonFlag = False) -> None:
    """Run all three flows on bundled samples in a temporary directory, and show each step."""
    import asyncio
    from tempfile import TemporaryDirectory

    from wenda.commands.demo_output import StepPrinter
    from wenda.demo.scenario import run_scenario
    from wenda_runtime.logs import configure_logging

    configure_logging("warning")
    print_text(LocalizedText("cli.demo_starting"), to_stderr=True)
    with TemporaryDirectory(prefix="wenda-demo-") as directory:
        asyncio.run(run_scenario(Path(directory), print_json if as_json else StepPrinter().print_step))


@app.command("up")
def run_all_services(
    with_demo_data: Annotated[bool, typer.Option("--demo", help="Load the samples first.")] = False,
) -> None:
    """Run all services in one process."""
    from wenda.settings import load_settings

    if with_demo_data:
        from wenda.demo.seed import seed_demo_data

        run_with_database(seed_demo_data)
    _run_services(load_settings(), get_args(ServiceName))


@app.command("serve")
def run_service(name: ServiceName) -> None:
    """Run one service. It needs RabbitMQ to exchange events with the others."""
    from wenda.settings import load_settings

    settings = load_settings()
    if not settings.amqp_url:
        raise InvalidInputError("cli.serve_needs_broker")
    _run_services(settings, [name])


def _run_services(settings: Settings, service_names: Sequence[str]) -> None:
    from wenda.bootstrap import serve_services
    from wenda_runtime.logs import configure_logging
    from wenda_runtime.process.runner import run_process

    configure_logging(settings.log_level)
    run_process(partial(serve_services, settings, service_names))
