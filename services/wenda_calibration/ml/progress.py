"""Progress reporting for long computations."""

from collections.abc import Callable

# Called with each newly completed fraction of the work. The fractions sum to 1.
type ProgressCallback = Callable[[float], None]


def ignore_progress(_fraction: float) -> None:
    pass


def scale_progress(on_progress: ProgressCallback, weight: float) -> ProgressCallback:
    """Return the callback for a subtask that is the fraction `weight` of the work."""
    return lambda fraction: on_progress(weight * fraction)
