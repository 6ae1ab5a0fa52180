"""Background work that can be abandoned: no stalled server may hold up a deadline, Ctrl-C or our exit."""

from __future__ import annotations

import atexit
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar

from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.signals import raise_if_interrupted

T = TypeVar("T")
U = TypeVar("U")
AT_ONCE = 32
READS_AT_ONCE = 128  # a round of a listing has about a hundred, and each further wave would cost a round trip
_NAME = "kubectl-op request"
_TIME_TO_FINISH = 1.0


def in_background(work: Callable[[], object]) -> None:
    try:
        threading.Thread(target=work, name=_NAME, daemon=True).start()
    except RuntimeError as error:
        fix = "Raise the limit on memory (ulimit -v) or on processes (ulimit -u, or the container's)."
        raise Error(f"the system refuses another thread: {error}", fix=fix) from None


@atexit.register
def _let_the_abandoned_finish() -> None:
    """OpenSSL frees itself when the library's caller exits, and would crash a thread in the middle of a handshake."""
    deadline = time.monotonic() + _TIME_TO_FINISH
    for thread in threading.enumerate():
        if thread.name == _NAME:
            thread.join(max(0.0, deadline - time.monotonic()))


class Task(Generic[T]):
    """It runs on a thread of its own, unless it is `queued` for a thread that calls `run`."""

    def __init__(self, work: Callable[[], T], *, queued: bool = False) -> None:
        self._work = work
        self._done = threading.Event()
        self._error: BaseException | None = None
        if not queued:
            in_background(self.run)

    def run(self) -> bool:
        """Returns whether it succeeded."""
        try:
            self._result = self._work()
        except BaseException as error:
            self._error = error
        self._done.set()
        return not self._error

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


def in_parallel(
    work: Callable[[T], U],
    inputs: Iterable[T],
    meanwhile: Callable[[], object] = lambda: None,
    *,
    at_once: int = AT_ONCE,
) -> list[U]:
    """The results, in order. A slow input holds up no other, and none is started after one has failed."""
    tasks = [Task(partial(work, item), queued=True) for item in inputs]
    queue = deque(tasks)

    def work_through_queue() -> None:
        with contextlib.suppress(IndexError):
            while queue.popleft().run():
                pass
        queue.clear()

    try:
        for _ in tasks[:at_once]:
            in_background(work_through_queue)
        if tasks:
            meanwhile()
        return [task.result() for task in tasks]
    finally:
        queue.clear()
