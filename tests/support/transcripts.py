"""What a user sees, through a pipe or on a terminal, compared with a file. `make golden` rewrites those."""

import contextlib
import fcntl
import os
import pty
import struct
import termios
import threading

import pyte

from tests.support.programs import ROOT

GOLDEN = ROOT / "tests/data/golden"
UPDATING = bool(os.environ.get("KUBECTL_OP_TEST_UPDATE"))


def assert_golden(name, text):
    path = GOLDEN / f"{name}.txt"
    if UPDATING:
        path.write_text(text)
    assert text == path.read_text(), "if the change is meant, run make golden"


class Terminal:
    """A pty, with an emulator on its other side. `stream` is the side for the program."""

    def __init__(self, columns, rows=50):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.stream = open(slave, "w", encoding="utf-8")  # noqa: SIM115
        self._screen = pyte.HistoryScreen(columns, rows, history=1000)
        self._emulator = pyte.ByteStream(self._screen)
        self._marks = threading.Semaphore(0)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        """It closes its side itself, or it could go on to read from the next terminal that gets this descriptor."""
        with contextlib.suppress(OSError), open(self._master, "rb", buffering=0) as master:
            while data := master.read(65536):
                self._emulator.feed(data)
                for _ in range(data.count(0)):
                    self._marks.release()

    def text(self):
        """All that it shows, and what has scrolled away."""
        self.stream.write("\0")  # a terminal ignores this, and once it has arrived, so has the rest
        self.stream.flush()
        assert self._marks.acquire(timeout=30)
        columns = range(self._screen.columns)
        scrolled = ("".join(line[column].data for column in columns) for line in self._screen.history.top)
        return "\n".join(line.rstrip() for line in (*scrolled, *self._screen.display)).rstrip() + "\n"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
