"""The feedback loop between assembly and calibration."""

import pytest

from tests.calibration.loop_simulation import simulate_rounds


@pytest.fixture
def storage():
    return {}


async def test_twenty_rounds_halve_the_rmse_of_b_and_raise_discrimination(settings, database):
    result = await simulate_rounds(settings, database, seed=0)
    assert result.final_rmse < result.initial_rmse / 2
    assert result.paper_discriminations[-1] > result.paper_discriminations[0] + 0.05
