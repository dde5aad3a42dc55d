"""Bar charts of the support team's performance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from wenda_console.schema import Role
from wenda_console.web.authorization import create_page_router
from wenda_console.web.request_context import AuthorizedContext
from wenda_mail import api as mail
from wenda_runtime.clock import get_current_time

router = create_page_router(Role.LEAD)

PERIOD_COUNT = 14
EMPTY_AXIS_MAX_SECONDS = 60


@dataclass(frozen=True)
class Bar:
    start: datetime
    value: float | None
    height: float  # In percent of the axis.


@dataclass(frozen=True)
class BarChart:
    overall_value: float | None
    axis_max: float
    bars: list[Bar]


@router.get("/reports")
async def show_reports(
    context: AuthorizedContext, interval: Annotated[Literal["day", "week"], Query(alias="by")] = "day"
) -> Response:
    today = (
        get_current_time().astimezone(context.time_zone).replace(hour=0, minute=0, second=0, microsecond=0)
    )
    last_start, period_days = (today, 1) if interval == "day" else (today - timedelta(today.weekday()), 7)
    starts = [last_start - timedelta(period_days * offset) for offset in reversed(range(PERIOD_COUNT))]
    overall, periods = await context.run_query(mail.load_performance_report, starts)
    build_chart = partial(_build_chart, overall, periods)
    return context.render_page(
        "support/reports.html",
        interval=interval,
        overall=overall,
        auto_reply_chart=build_chart(lambda period: period.auto_reply_rate.value, axis_max=1),
        precision_chart=build_chart(lambda period: period.precision.value, axis_max=1),
        satisfaction_chart=build_chart(lambda period: period.satisfaction.value, axis_max=1),
        response_time_chart=build_chart(lambda period: period.median_response_seconds),
    )


def _build_chart(
    overall: mail.ReportPeriod,
    periods: Sequence[mail.ReportPeriod],
    get_value: Callable[[mail.ReportPeriod], float | None],
    axis_max: float | None = None,
) -> BarChart:
    """Return a chart with one bar for each period. Without `axis_max`, the highest bar sets the scale."""
    values = [get_value(period) for period in periods]
    axis_max = axis_max or max(filter(None, values), default=EMPTY_AXIS_MAX_SECONDS)
    bars = [
        Bar(period.start, value, 0 if value is None else max(1, round(100 * value / axis_max, 1)))
        for period, value in zip(periods, values, strict=True)
    ]
    return BarChart(get_value(overall), axis_max, bars)
