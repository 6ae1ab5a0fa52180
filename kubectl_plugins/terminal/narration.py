"""What a command says as it works, on stderr. The names say what an event means, not how it looks."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from kubectl_plugins.support.errors import Error
from kubectl_plugins.terminal.text import paint, visible, visible_lines
from kubectl_plugins.terminal.ticker import giving_way


def note(message: str) -> None:
    _say("", "", message)


def action(message: str) -> None:
    _say("► ", "cyan", message)


def success(message: str) -> None:
    _say("✔ ", "green", message)


def warning(message: str) -> None:
    _say("warning: ", "yellow", message)


def failure(message: str, fix: str = "") -> None:
    first, *rest = visible_lines(message) or [""]
    _say("error: ", "red", first)
    for line in (*rest, *visible_lines(fix)):
        note(line)


@giving_way()
def lines(texts: Iterable[str]) -> None:
    """Lines that are safe to show already, and may have colours."""
    for text in texts:
        print(text, file=sys.stderr, flush=True)


class LogLines:
    """A stream for `logging`."""

    def write(self, text: str) -> None:
        lines(visible_lines(text))


@giving_way()
def _say(mark: str, colour: str, message: str) -> None:
    sys.stderr.write(paint(mark, colour, sys.stderr) + visible(message) + "\n")
    sys.stderr.flush()


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


@giving_way()
def answer_to(question: str) -> str:
    sys.stdout.flush()
    sys.stderr.write(f"{visible(question)} ")
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower()


def ask(question: str) -> bool:
    """Anything but yes is no."""
    return answer_to(f"{question} [y/N]") in ("y", "yes")


def confirm(question: str, *, yes: bool) -> None:
    """Returns only with consent: `--yes`, or an answer on a terminal."""
    if yes:
        return
    if not can_ask():
        raise Error("nothing was changed, because there is no terminal to ask on", fix="Add --yes to go ahead.")
    if not ask(question):
        raise Error("cancelled; nothing was changed")
