"""Background work that can be abandoned: no stalled server may hold up a deadline, Ctrl-C or our exit."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")
_AT_ONCE = 16


class Task(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._done = threading.Event()
        self._error: BaseException | None = None
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except BaseException as error:
            self._error = error
        self._done.set()

    def result(self, deadline: float = float("inf")) -> T:
        """Raises TimeoutError at the deadline, on the monotonic clock."""
        # Short waits, because Windows delivers Ctrl-C only between them.
        while not self._done.wait(max(0.0, min(0.5, deadline - time.monotonic()))):
            if time.monotonic() >= deadline:
                raise TimeoutError
        if self._error:
            raise self._error
        return self._result


def in_parallel(work: Callable[[T], U], inputs: Iterable[T]) -> list[U]:
    results: list[U] = []
    running: list[Task[U]] = []
    for item in inputs:
        if len(running) == _AT_ONCE:
            results.append(running.pop(0).result())
        running.append(Task(lambda item=item: work(item)))  # type: ignore[misc]
    return results + [task.result() for task in running]
