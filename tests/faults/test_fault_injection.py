import pytest

from tests.faults.fault_injection import FaultInjectionRun


@pytest.mark.parametrize("is_embedded", [True, False], ids=["embedded", "replicas"])
async def test_nothing_is_lost_under_one_fault_of_each_type(tmp_path, is_embedded):
    counts = await FaultInjectionRun(tmp_path, seed=1).run(
        is_embedded=is_embedded,
        mail_count=200,
        exam_count=6,
        fault_count=8 if is_embedded else 12,
        duration_seconds=15,
    )
    assert counts["replies"] > 100
    assert set(counts["faults"].values()) == {1}
