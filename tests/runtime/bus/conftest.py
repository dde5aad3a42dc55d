import pytest

from tests.support.sample_handlers import TOPOLOGY


@pytest.fixture
def topology():
    return TOPOLOGY
