"""Runs the services' real handlers with a thread as executor, so that no test starts a worker process."""

import asyncio
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

from tests.support.services import run_in_background
from wenda_assembly.handler import ExamRequestHandler
from wenda_calibration.sittings.calibrator import SittingDueHandler
from wenda_calibration.sittings.handlers import OptionOrderHandler, ResultsHandler
from wenda_runtime.process.runner import Service, run_services


def build_calibration_service(database):
    return Service(
        [ResultsHandler(database), SittingDueHandler(database, asyncio.to_thread), OptionOrderHandler()]
    )


def build_assembly_service(database):
    return Service([ExamRequestHandler(database, SimpleNamespace(run=asyncio.to_thread))])


def run_in_process(settings, database, topology, **services):
    service_factories = {name: partial(nullcontext, service) for name, service in services.items()}
    return run_in_background(partial(run_services, settings, database, topology, service_factories))
