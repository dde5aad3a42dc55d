"""The current time in UTC, and an interruptible sleep."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

CLOCK_TOLERANCE_SECONDS = 5  # The difference between the clocks of two hosts that counts as none.


def get_current_time() -> datetime:
    return datetime.now(UTC)


def get_time_after(seconds: float) -> datetime:
    """Return the time `seconds` from now."""
    return get_current_time() + timedelta(seconds=seconds)


async def wait_until_set(event: asyncio.Event, timeout_seconds: float) -> bool:
    """Wait until `event` is set or the timeout expires, and return whether it is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_seconds):
            await event.wait()
    return event.is_set()
