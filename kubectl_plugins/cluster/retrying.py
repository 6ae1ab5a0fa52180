"""The one way to try something again. To wait for a verdict, use the wait loop instead."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster, backoff
from kubectl_plugins.support.errors import ApiError, Error

T = TypeVar("T")
_MOST_CONFLICTS = 12  # controllers write to the same objects, several times a second while they work


def attempts(cluster: Cluster, seconds: float = float("inf"), longest_pause: float = 2.0) -> Iterator[None]:
    """Yields at once, and then after growing pauses, for as long as an attempt could still be answered in time."""
    end = min(time.monotonic() + seconds, cluster.deadline)
    for pause in backoff(longest_pause):
        yield
        if time.monotonic() + 2 * pause >= end:
            return
        cluster.cancellation.sleep(pause)


def despite(may_pass: Callable[[Error], bool], attempt: Callable[[], T], tries: Iterable[None]) -> T:
    """Raises the last error, once the `tries` have run out."""
    for _ in tries:
        try:
            return attempt()
        except Error as error:
            if not may_pass(error):
                raise
            last = error
    raise last


def is_conflict(error: Error) -> bool:
    return isinstance(error, ApiError) and error.status == 409


def despite_conflicts(cluster: Cluster, attempt: Callable[[], T]) -> T:
    """A conflict means that the attempt saw a state that is gone, so it has to read again."""
    return despite(is_conflict, attempt, itertools.islice(attempts(cluster, longest_pause=0.5), _MOST_CONFLICTS + 1))
