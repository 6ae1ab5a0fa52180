"""On a terminal, a line that shows that a slow command is alive. It gives way to whatever else is printed."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.terminal.text import paint, takes_escapes

_SECONDS_OF_SILENCE, _TICK = 2.0, 0.5
_screen = threading.Lock()
_is_shown, _others, _silent_since = False, 0, 0.0


@contextmanager
def ticking() -> Iterator[None]:
    stopped, started = threading.Event(), time.monotonic()

    def tick() -> None:
        global _is_shown
        while not stopped.wait(_TICK):
            with _screen:
                now = time.monotonic()
                if not (_others or stopped.is_set()) and now - max(started, _silent_since) >= _SECONDS_OF_SILENCE:
                    _is_shown = True
                    _write(paint(f"working: {format_duration(round(now - started))}", "dim", sys.stderr))

    if takes_escapes(sys.stderr):
        threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        with giving_way():
            stopped.set()


@contextmanager
def giving_way() -> Iterator[None]:
    """For as long as something else has the screen."""
    global _is_shown, _others, _silent_since
    with _screen:
        _others += 1
        if _is_shown:
            _is_shown = False
            _write("")
    try:
        yield
    finally:
        with _screen:
            _others, _silent_since = _others - 1, time.monotonic()


def _write(text: str) -> None:
    sys.stderr.write(f"\r\x1b[K{text}")
    sys.stderr.flush()
