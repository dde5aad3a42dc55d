"""All tuning of the cyclic garbage collector, which would otherwise scan live objects repeatedly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

COMMAND_THRESHOLD = 200_000  # Importing libraries allocates many objects and little garbage.
SERVICE_THRESHOLD = 10_000  # More objects than one batch of events keeps alive.


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disable collection while a large result is built. Rescanning it would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def tune_gc_for_command() -> Iterator[None]:
    """Collect rarely while a command runs, and skip the full scan at interpreter exit."""
    gc.set_threshold(COMMAND_THRESHOLD)
    try:
        yield
    finally:
        gc.freeze()


def tune_gc_for_service() -> None:
    """Exclude the objects created at start-up from collection. Scanning them stalls a service for 0.1 s."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(SERVICE_THRESHOLD)
