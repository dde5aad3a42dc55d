import subprocess
import sys

from tests.support.markers import on_sqlite_only
from wenda.demo.seed import seed_demo_data
from wenda_runtime.db.schema import OutboxRow


def test_console_imports_no_tokenizer_compiler_or_solver():
    script = "import sys, wenda_console.service; print({'jieba', 'numba', 'highspy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@on_sqlite_only
async def test_health_check_needs_no_login(console):
    await console.start()
    client = await console.open_client()
    assert (await client.get("/healthz")).json() == {"status": "ok"}


@on_sqlite_only
async def test_demo_data_is_seeded_once_sends_no_mail_and_fills_the_pages(console):
    for _ in range(2):
        await seed_demo_data(console.database)
    event_types = sorted(row.type for row in await console.list_rows(OutboxRow))
    assert event_types == ["exam.requested", "results.graded"]
    await console.start(samples=False)
    lead = await console.open_user_client("lin", "lead")
    assert "Nobody is waiting" not in (await lead.get("/inbox")).text
    assert "Measured precision" in (await lead.get("/reports")).text
