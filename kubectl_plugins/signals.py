"""The signals that end a plugin."""

import _thread
import signal
import time
from collections.abc import Callable

SAME_INTERRUPT = 0.5  # a one-file binary gets Ctrl-C twice: from the terminal, and from its own launcher


class Interrupt(KeyboardInterrupt):
    """Python drops an exception that is raised inside a finalizer, so one that we outlive is sent again."""

    under_way = False

    def __init__(self) -> None:
        Interrupt.under_way = True

    def __del__(self) -> None:
        Interrupt.under_way = False
        _thread.start_new_thread(_interrupt_again, ())  # not threading, whose locks we may be holding


def _interrupt_again() -> None:
    time.sleep(2 * SAME_INTERRUPT)
    _thread.interrupt_main()


def on_ending_signals(handler: Callable[[int, object], None], *more: str) -> None:
    """Handles INT, TERM, HUP and `more`, as far as the platform has them."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", *more):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN):  # nohup
            signal.signal(number, handler)
