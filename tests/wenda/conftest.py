import asyncio

import pytest

from tests.support.command import run_wenda
from tests.support.mail_harness import MailHarness


@pytest.fixture
def mail_harness(settings, database):
    return MailHarness(settings, database)


@pytest.fixture
def run_command(tmp_path, settings, storage):
    """Runs `wenda` on the test's database, in a thread, so that servers in this process keep running."""

    async def run(*arguments, **overrides):
        return await asyncio.to_thread(
            run_wenda, tmp_path, *arguments, data_dir=settings.data_dir, **storage, **overrides
        )

    return run
