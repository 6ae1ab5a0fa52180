"""The signals that end a plugin."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

INTERRUPTED = 130  # the exit code
SAME_INTERRUPT = 0.5  # a one-file binary gets Ctrl-C twice: from the terminal, and from its own launcher

_pending = False


def interrupt() -> NoReturn:
    """For a signal handler. Python drops an exception that lands in a finalizer, so this sets a flag as well."""
    global _pending
    _pending = True
    raise KeyboardInterrupt


def is_interrupted() -> bool:
    return _pending


def raise_if_interrupted() -> None:
    """Every loop that waits calls this, so that an interrupt which was dropped still ends it."""
    unwinding = isinstance(sys.exc_info()[1], KeyboardInterrupt)
    if _pending and not unwinding and threading.current_thread() is threading.main_thread():
        raise KeyboardInterrupt


def acknowledge_interrupt() -> None:
    """For whoever catches the interrupt and still has work to do."""
    global _pending
    _pending = False


def on_ending_signals(handler: Callable[[int, object], None], *more: str) -> None:
    """Handles INT, TERM, HUP and `more`, as far as the platform has them."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", *more):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN):  # nohup
            signal.signal(number, handler)
