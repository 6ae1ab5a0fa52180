"""A stand-in for ansible-runner, first on the operator's PATH, that asks op-dev whether to run the real one."""

from __future__ import annotations

import contextlib
import os
import shlex
import socket
import threading
from collections.abc import Mapping
from pathlib import Path

from kubectl_plugins.dev.projects.resync.calls import read_call
from kubectl_plugins.dev.projects.resync.scheduler import Scheduler
from kubectl_plugins.support.errors import Error

# Ansible's own Python runs this once for every resource, so it imports only what is built in.
# It stays the runner's parent to report how that ended; op-dev signals the runner itself.
_SCRIPT = r"""
import _signal, _socket, posix, sys

address, runner, *arguments = sys.argv[1:]
environment = dict(posix.environ)
environment[b"PATH"] = environment[b"PATH"].partition(b":")[2]
try:
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(address)
    line.sendall("\0".join(arguments).encode("utf-8", "surrogateescape") + b"\n")
    answer = line.recv(1)
except OSError:
    answer = b""
if answer == b"D":
    posix._exit(0)
if answer != b"R" or not (child := posix.fork()):
    posix.execve(runner, [runner, *arguments], environment)
for number in (_signal.SIGINT, _signal.SIGTERM):
    _signal.signal(number, lambda number, _: posix.kill(child, number))
status = posix.waitpid(child, 0)[1]
code = posix.WEXITSTATUS(status) if posix.WIFEXITED(status) else 128 + posix.WTERMSIG(status)
try:
    line.sendall(b"%d\n" % code)
    line.recv(1)
finally:
    posix._exit(code)
"""
_DONE, _RUN = b"D", b"R"


class Shim:
    """Serves one operator process, from `open` to `close`."""

    def __init__(self, folder: Path, python: str, runner: str, scheduler: Scheduler) -> None:
        self._folder = folder
        self._address = folder / "socket"
        self._command = [python, "-I", "-S", str(folder / "shim.py"), str(self._address), runner]
        self._scheduler = scheduler
        self._listener: socket.socket | None = None
        self._threads: list[threading.Thread] = []

    def environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {**environment, "PATH": f"{self._folder}:{environment.get('PATH', os.defpath)}"}

    def open(self) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        (self._folder / "shim.py").write_text(_SCRIPT)
        launcher = self._folder / "ansible-runner"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(self._command)} "$@"\n')
        launcher.chmod(0o700)
        self._address.unlink(missing_ok=True)
        self._listener = listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(str(self._address))
        except OSError as error:
            fix = "Name a shorter folder in TMPDIR, or add --resync all."
            raise Error(f"cannot listen on {self._address}: {error}", fix=fix) from None
        listener.listen(128)
        listener.settimeout(0.25)
        self._scheduler.begin()
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def close(self) -> None:
        """The operator is gone by now. A run's record is finished before the next process can read it."""
        listener, self._listener = self._listener, None
        if listener:
            listener.close()
        for thread in self._threads:
            thread.join(5)

    def _accept(self, listener: socket.socket) -> None:
        while self._listener is listener:
            with contextlib.suppress(OSError):
                thread = threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True)
                thread.start()
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            if self._listener is listener:
                self._scheduler.report()

    def _serve(self, line: socket.socket) -> None:
        """Hanging up without an answer makes the shim run the real runner."""
        with contextlib.suppress(OSError), line, line.makefile("rb") as reader:
            call = read_call(os.fsdecode(reader.readline().removesuffix(b"\n")).split("\0"))
            if call is None:
                self._scheduler.note_doubt()
            elif (run := self._scheduler.admit(call)) is None:
                line.sendall(_DONE)
            else:
                status = b""
                try:
                    line.sendall(_RUN)
                    status = reader.readline()
                finally:
                    # The operator writes the status as soon as the shim exits, and ours must not collide with that.
                    self._scheduler.finish(run, exited_well=status == b"0\n")
