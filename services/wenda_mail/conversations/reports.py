"""Support metrics by period: automatic reply rate, precision, satisfaction and response time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any

from sqlalchemy import case, exists, func
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession
from sqlmodel.sql.expression import Select

from wenda_mail.schema import FeedbackRow, MailRow, ReplyKind, ReplyRow, ReplyState
from wenda_mail.triage.rules import TriageAction

_IS_SENT = col(ReplyRow.state) == ReplyState.SENT  # A reply that waits, failed or bounced answered nobody.


@dataclass
class Ratio:
    numerator: int = 0
    denominator: int = 0

    @property
    def value(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None

    def add_observations(self, is_positive: bool, count: int) -> None:
        self.numerator += count if is_positive else 0
        self.denominator += count


@dataclass
class ReportPeriod:
    start: datetime
    auto_reply_rate: Ratio = field(default_factory=Ratio)  # Among mails that were not ignored.
    precision: Ratio = field(default_factory=Ratio)  # Among confident matches that were labeled or rated.
    satisfaction: Ratio = field(default_factory=Ratio)  # Among ratings.
    response_seconds: list[float] = field(default_factory=list)  # From a mail to an agent's first answer.

    @property
    def median_response_seconds(self) -> float | None:
        return median(self.response_seconds) if self.response_seconds else None


async def load_performance_report(
    session: AsyncSession, starts: Sequence[datetime]
) -> tuple[ReportPeriod, list[ReportPeriod]]:
    """Return the total since `starts[0]`, and the period for each of the ascending `starts`."""
    total, periods = ReportPeriod(starts[0]), [ReportPeriod(start) for start in starts]
    is_from_customer = col(MailRow.action).in_([TriageAction.REPLY, TriageAction.ESCALATE])
    has_sent_answer = exists().where(
        col(ReplyRow.conversation_id) == MailRow.id, col(ReplyRow.kind) == ReplyKind.ANSWER, _IS_SENT
    )
    answer_counts = await _count_by_period(
        session, MailRow.received_at, starts, is_from_customer, has_sent_answer.label("is_answered")
    )
    for index, is_answered, count in answer_counts:
        for period in (total, periods[index]):
            period.auto_reply_rate.add_observations(is_answered, count)

    feedback_counts = await _count_by_period(
        session,
        FeedbackRow.asked_at,
        starts,
        col(FeedbackRow.is_labeled) | col(FeedbackRow.was_helpful).is_not(None),
        FeedbackRow.is_confident,
        FeedbackRow.is_labeled,
        FeedbackRow.was_helpful,
        col(FeedbackRow.label_entry_id) == FeedbackRow.predicted_entry_id,
    )
    for index, is_confident, is_labeled, was_helpful, is_correct, count in feedback_counts:
        for period in (total, periods[index]):
            if is_confident:  # An agent's label takes precedence over a customer's rating.
                period.precision.add_observations(bool(is_correct if is_labeled else was_helpful), count)
            if was_helpful is not None:
                period.satisfaction.add_observations(was_helpful, count)

    first_answers: Select[datetime, Any] = (
        select(MailRow.received_at, func.min(col(ReplyRow.sent_at)))
        .join(
            ReplyRow,
            (col(ReplyRow.conversation_id) == MailRow.conversation_id)
            & (col(ReplyRow.mail_id) == MailRow.id),
        )
        .where(
            MailRow.action == TriageAction.ESCALATE,
            MailRow.received_at >= starts[0],
            ReplyRow.kind == ReplyKind.AGENT,
            _IS_SENT,
        )
        .group_by(col(MailRow.id), col(MailRow.received_at))
    )
    for received_at, answered_at in await session.exec(first_answers):
        for period in (total, periods[bisect_right(starts, received_at) - 1]):
            period.response_seconds.append((answered_at - received_at).total_seconds())
    return total, periods


async def _count_by_period(
    session: AsyncSession, time_column: Any, starts: Sequence[datetime], condition: Any, *group_columns: Any
) -> Sequence[Any]:
    """Return rows of a period's index, the values of `group_columns`, and the count of that combination."""
    period_index = case(*reversed([(time_column >= start, index) for index, start in enumerate(starts)]))
    rows = (
        select(period_index).add_columns(*group_columns).where(condition, time_column >= starts[0]).subquery()
    )
    statement = select(func.count()).with_only_columns(*rows.c, func.count()).group_by(*rows.c)
    return (await (await session.connection()).execute(statement)).all()
