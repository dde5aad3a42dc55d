"""The data of `wenda up --demo`: the samples, two weeks of simulated mail, an exam and its results."""

from pydantic_core import to_json

from wenda.demo import sample_data
from wenda.demo.simulated_mail import simulate_mail
from wenda_assembly import api as assembly
from wenda_bank.formats import read_bank
from wenda_console import api as console
from wenda_runtime.bus.request_reply import send_request
from wenda_runtime.db.database import Database

EXAM_ID = "practice-1"
BLUEPRINT = console.Blueprint(
    title="期中複習",
    rows="concepts",
    cells=[
        (concept, level, count)
        for concept in ("數與式", "方程式", "函數", "幾何", "統計與機率")
        for level, count in (("easy", 1), ("medium", 2))
    ],
)


async def seed_demo_data(database: Database) -> None:
    """Fill an empty database, once. The exam and its results are queued for the services to handle."""
    if not await sample_data.load_samples(database):
        return
    await simulate_mail(database)
    async with database.write() as uow:
        await console.store_blueprint(uow, sample_data.BANK_NAME, BLUEPRINT)
    items = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")[::3]
    rules = [
        {"kind": "include", "where": {"id": [item.id for item in items]}},
        {"kind": "count", "max": len(items)},
    ]
    request = {"bank": sample_data.BANK_NAME, "exam_id": EXAM_ID, "title": "第一次練習", "rules": rules}
    await assembly.request_exam(database, request)
    await send_request(database, "results.graded", to_json(sample_data.simulate_results(EXAM_ID, items)))
