import pytest

from wenda_mail.learning.repository import (
    export_customer_feedback,
    purge_feedback_before,
    retain_case,
    store_feedback,
    undo_learning,
)
from wenda_mail.learning.training_data import FeedbackRecord
from wenda_runtime.clock import get_time_after
from wenda_runtime.errors import NotFoundError

CUSTOMER = "lin@example.org"


async def test_old_questions_are_purged_unless_they_were_learned_from(mail_harness):
    await mail_harness.run_in_transaction(store_feedback, [FeedbackRecord("m1", CUSTOMER, "q1")])
    await mail_harness.run_in_transaction(retain_case, "q2", None, mail_id="m2", customer=CUSTOMER)
    await mail_harness.run_in_transaction(purge_feedback_before, get_time_after(1))
    rows = await mail_harness.run_in_transaction(export_customer_feedback, CUSTOMER)
    assert [row["question"] for row in rows] == ["q2"]


async def test_undoing_an_unknown_mail_names_it(mail_harness):
    await mail_harness.run_in_transaction(retain_case, "q2", None, mail_id="m2", customer=CUSTOMER)
    with pytest.raises(NotFoundError, match=r"the mail m1$"):
        await mail_harness.run_in_transaction(undo_learning, ["m1", "m2"])
