import pytest
from pydantic_core import from_json
from sqlmodel import select

from tests.calibration.in_process import build_calibration_service, run_in_process
from tests.support.services import collect_responses
from wenda_bank.item import Item
from wenda_bank.repository import load_bank, store_items
from wenda_runtime.db.schema import ResponseRow


class CalibrationHarness:
    """Drives the calibration service as an LMS does, and inspects its database."""

    def __init__(self, settings, database, topology):
        self.settings = settings
        self.database = database
        self.topology = topology

    def run_service(self, **setting_overrides):
        """Return a context manager that runs one replica of the service."""
        settings = type(self.settings).model_validate(dict(self.settings) | setting_overrides)
        service = build_calibration_service(self.database)
        return run_in_process(settings, self.database, self.topology, calibration=service)

    async def store_items(self, items, bank="maths"):
        """Store `items`, each of which is an `Item` or only an id."""
        async with self.database.write() as uow:
            await store_items(uow, bank, [Item(id=item) if isinstance(item, str) else item for item in items])

    async def load_items(self, bank="maths"):
        async with self.database.read() as session:
            return {item.id: item for item in (await load_bank(session, bank)).parse_items()}

    async def send_results(self, rows, until=None, **fields):
        """Return the type and data of the first response, or of the first with the type `until`."""
        data = {"bank": "maths", "exam_id": "quiz", "results": rows} | fields
        return (await collect_responses(self.database, "results.graded", data, until=until))[-1]

    async def calibrate_results(self, rows, **fields):
        """Send `rows`, and return the data of `items.calibrated`."""
        _, data = await self.send_results(rows, until="items.calibrated", **fields)
        return data

    async def list_calibrated_events(self):
        """Return the data of every published `items.calibrated`, in order."""
        query = select(ResponseRow.body).where(ResponseRow.type == "items.calibrated")
        async with self.database.read() as session:
            return [from_json(body)["data"] for body in await session.exec(query.order_by(ResponseRow.id))]

    async def run_query(self, query, *arguments):
        async with self.database.read() as session:
            return await query(session, *arguments)

    async def run_in_transaction(self, operation, *arguments):
        async with self.database.write() as uow:
            return await operation(uow, *arguments)


@pytest.fixture
def stopped_calibration(settings, database, topology):
    return CalibrationHarness(settings, database, topology)


@pytest.fixture
async def running_calibration(stopped_calibration):
    async with stopped_calibration.run_service():
        yield stopped_calibration
