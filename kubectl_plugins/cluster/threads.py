"""Background work that can be abandoned: no stalled server may hold up a deadline, Ctrl-C or our exit."""

from __future__ import annotations

import atexit
import threading
import time
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from kubectl_plugins.support.signals import raise_if_interrupted

T = TypeVar("T")
U = TypeVar("U")
_AT_ONCE = 32
_NAME = "kubectl-op request"
_TIME_TO_FINISH = 1.0


def in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, name=_NAME, daemon=True).start()


@atexit.register
def _let_the_abandoned_finish() -> None:
    """OpenSSL frees itself when the library's caller exits, and would crash a thread in the middle of a handshake."""
    deadline = time.monotonic() + _TIME_TO_FINISH
    for thread in threading.enumerate():
        if thread.name == _NAME:
            thread.join(max(0.0, deadline - time.monotonic()))


class Task(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._done = threading.Event()
        self._error: BaseException | None = None
        in_background(lambda: self._run(work))

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except BaseException as error:
            self._error = error
        self._done.set()

    def result(self, deadline: float = float("inf"), check: Callable[[], None] = raise_if_interrupted) -> T:
        """Raises TimeoutError at the deadline, on the monotonic clock. `check` may end the wait by raising."""
        # Short waits, because Windows delivers Ctrl-C only between them.
        while not self._done.wait(max(0.0, min(0.5, deadline - time.monotonic()))):
            check()
            if time.monotonic() >= deadline:
                raise TimeoutError
        if self._error:
            raise self._error
        return self._result


def in_parallel(work: Callable[[T], U], inputs: Iterable[T], meanwhile: Callable[[], None] = lambda: None) -> list[U]:
    results: list[U] = []
    running: list[Task[U]] = []
    for item in inputs:
        if len(running) == _AT_ONCE:
            results.append(running.pop(0).result())
        running.append(Task(lambda item=item: work(item)))  # type: ignore[misc]
    if running:
        meanwhile()
    return results + [task.result() for task in running]
