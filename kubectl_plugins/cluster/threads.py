"""Background work that can be abandoned: no stalled server may hold up a deadline, Ctrl-C or our exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.signals import raise_if_interrupted

T = TypeVar("T")
U = TypeVar("U")
AT_ONCE = 32
READS_AT_ONCE = 128  # a round of a listing has about a hundred, and each further wave would cost a round trip
_FEW, _TIME_TO_STALL = 8, 0.02
_NAME = "kubectl-op request"
_TIME_TO_FINISH, _TIME_TO_IDLE = 1.0, 0.5

_Work = Callable[[], object]
_idle: list[SimpleQueue[_Work | None]] = []  # starting a thread costs as much as a request does
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(work: _Work) -> None:
    with contextlib.suppress(IndexError):
        return _idle.pop().put(work)
    inbox: SimpleQueue[_Work | None] = SimpleQueue()
    inbox.put(work)
    try:
        threading.Thread(target=_serve, args=(inbox,), name=_NAME, daemon=True).start()
    except RuntimeError as error:
        fix = "Raise the limit on memory (ulimit -v) or on processes (ulimit -u, or the container's)."
        raise Error(f"the system refuses another thread: {error}", fix=fix) from None


def _serve(inbox: SimpleQueue[_Work | None]) -> None:
    while work := _next_work(inbox):
        work()
        del work  # it may hold a large answer
        _idle.append(inbox)


def _next_work(inbox: SimpleQueue[_Work | None]) -> _Work | None:
    with contextlib.suppress(Empty):
        return inbox.get(timeout=_TIME_TO_IDLE)
    try:
        _idle.remove(inbox)
    except ValueError:  # someone has just taken it
        return inbox.get()
    return None


@atexit.register
def _let_the_abandoned_finish() -> None:
    """OpenSSL frees itself when the library's caller exits, and would crash a thread in the middle of a handshake."""
    deadline = time.monotonic() + _TIME_TO_FINISH
    for thread in (thread for thread in threading.enumerate() if thread.name == _NAME):
        while thread.is_alive() and time.monotonic() < deadline:
            with contextlib.suppress(IndexError):
                while True:
                    _idle.pop().put(None)
            thread.join(0.01)


class Task(Generic[T]):
    """It runs on a thread of its own, unless it is `queued` for a thread that calls `run`."""

    def __init__(self, work: Callable[[], T], *, queued: bool = False) -> None:
        self._work = work
        self._unfinished = threading.Lock()
        self._unfinished.acquire()
        self._error: BaseException | None = None
        if not queued:
            in_background(self.run)

    def run(self) -> bool:
        """Returns whether it succeeded."""
        try:
            self._result = self._work()
        except BaseException as error:
            self._error = error
        self._unfinished.release()
        return not self._error

    def result(self, deadline: float = float("inf"), check: Callable[[], None] = raise_if_interrupted) -> T:
        """Raises TimeoutError at the deadline, on the monotonic clock. `check` may end the wait by raising."""
        # Short waits, because Windows delivers Ctrl-C only between them.
        while not self._unfinished.acquire(timeout=max(0.0, min(0.5, deadline - time.monotonic()))):
            check()
            if time.monotonic() >= deadline:
                raise TimeoutError
        self._unfinished.release()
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
    queue, few = deque(tasks), min(at_once, _FEW)

    def work_through_queue() -> None:
        with contextlib.suppress(IndexError):
            while queue.popleft().run():
                pass
        queue.clear()

    def add_threads_once_held_up() -> None:
        """A near server answers a few at a time sooner than it would accept a connection for each."""
        waiting = len(tasks) - few
        time.sleep(_TIME_TO_STALL)
        while 0 < len(queue) < waiting:
            waiting = len(queue)
            time.sleep(_TIME_TO_STALL)
        with contextlib.suppress(Error):  # those that run can do it all
            for _ in range(min(len(queue), at_once - few)):
                in_background(work_through_queue)

    try:
        for _ in tasks[:few]:
            in_background(work_through_queue)
        if min(len(tasks), at_once) > few:
            in_background(add_threads_once_held_up)
        if tasks:
            meanwhile()
        return [task.result() for task in tasks]
    finally:
        queue.clear()
