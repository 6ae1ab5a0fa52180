"""Calls a job off, in all its threads, from any thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubectl_plugins.support.errors import Cancelled
from kubectl_plugins.support.signals import raise_if_interrupted

_NOTICE = 0.25  # a parent's cancellation and Ctrl-C on Windows are seen only between sleeps


class Cancellation:
    """Give it to `Cluster.cancelled_by`. After `cancel()`, calls on that cluster send nothing and raise Cancelled."""

    def __init__(self, parent: Cancellation | None = None) -> None:
        self._parent = parent
        self._is_set = False
        self._writes = 0
        self._changed = threading.Condition()

    def cancel(self) -> None:
        with self._changed:
            self._is_set = True
            self._changed.notify_all()

    @property
    def is_cancelled(self) -> bool:
        return self._is_set or bool(self._parent and self._parent.is_cancelled)

    def check(self) -> None:
        """Every loop that waits calls this."""
        raise_if_interrupted()
        if self.is_cancelled:
            raise Cancelled("it was cancelled")

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda: self._is_set, min(left, _NOTICE))
            self.check()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around whatever can change the cluster. None begins once this is cancelled."""
        with self._changed:
            self.check()
            self._writes += 1
        try:
            yield
        finally:
            with self._changed:
                self._writes -= 1
                self._changed.notify_all()

    def await_writes(self, seconds: float) -> None:
        """Those that were on their way already cannot be called back."""
        with self._changed:
            self._changed.wait_for(lambda: not self._writes, seconds)
