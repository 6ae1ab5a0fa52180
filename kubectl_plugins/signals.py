"""The signals that end a plugin."""

import signal
from collections.abc import Callable

SAME_INTERRUPT = 0.5  # a one-file binary gets Ctrl-C twice: from the terminal, and from its own launcher


def on_ending_signals(handler: Callable[[int, object], None], *more: str) -> None:
    """Handles INT, TERM, HUP and `more`, as far as the platform has them."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", *more):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN):  # nohup
            signal.signal(number, handler)
