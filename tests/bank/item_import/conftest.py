from uuid import uuid4

import pytest

from tests.bank.item_import.harness import BankHarness
from tests.console.conftest import module_console  # noqa: F401


@pytest.fixture
def bank(module_console, tmp_path):  # noqa: F811
    """A new bank in a database that the module's tests share."""
    return BankHarness(module_console.database, uuid4().hex, tmp_path)
