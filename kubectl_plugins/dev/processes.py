"""Starts a program, and stops it together with all that it started."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import psutil

from kubectl_plugins.support.errors import Error, TimedOut
from kubectl_plugins.support.signals import raise_if_interrupted

# A daemon can leave its parent and its group, but it keeps its environment.
MARK = "KUBECTL_OP_DEV_RUN"
HURRY = threading.Event()  # once set, nothing is given a grace period
_KILL_SECONDS = 10.0
_serial = itertools.count()


class ProcessTree:
    """A command in a group of its own, so that Ctrl-C reaches op-dev alone. Text is run by the shell."""

    def __init__(
        self,
        command: Sequence[str] | str,
        folder: Path,
        environment: Mapping[str, str],
        on_exit: Callable[[ProcessTree], object] = lambda _: None,
        output: IO[Any] | None = None,
    ) -> None:
        self._mark = f"{environment.get(MARK, os.getpid())}{next(_serial)}."
        self._older = set(psutil.pids())
        self._known: set[psutil.Process] = set()
        self._exited = threading.Event()
        try:
            self._process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                env={**environment, MARK: self._mark},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except (OSError, ValueError) as error:
            name = command if isinstance(command, str) else command[0]
            raise Error(f"{name} cannot be started: {getattr(error, 'strerror', error)}") from None
        self.pid = self._process.pid
        threading.Thread(target=self._await_exit, args=(on_exit,), daemon=True).start()

    def _await_exit(self, on_exit: Callable[[ProcessTree], object]) -> None:
        self._process.wait()
        self._exited.set()
        on_exit(self)

    @property
    def has_exited(self) -> bool:
        return self._exited.is_set()

    @property
    def size(self) -> int:
        return len(self._members())

    @property
    def cpu_seconds(self) -> float:
        """Those of the members that have ended count for their parents."""
        used: list[float] = []
        _each(lambda process: used.extend(process.cpu_times()[:4]), self._members())
        return sum(used)

    def kill(self) -> None:
        """As a node's failure would, with no chance to finish anything."""
        _each(psutil.Process.kill, self._members())

    def wait(self, deadline: float = float("inf")) -> int:
        """The exit status, as a shell would give it."""
        while not self._exited.wait(0.2):  # an endless wait would keep Ctrl-C out on Windows
            raise_if_interrupted()
            if time.monotonic() > deadline:
                raise TimedOut("time ran out during the build", fix="Allow more time with --timeout.")
        code = self._process.returncode
        return code if code >= 0 else 128 - code

    def stop(self, grace: float) -> bool:
        """Returns once the whole tree is gone, and says whether it went without being killed."""
        members = self._members()
        if sys.platform == "win32":
            with contextlib.suppress(OSError):
                self._process.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            _each(psutil.Process.terminate, members)
        return _await_end(self._members, grace, self._pause)

    def _pause(self, seconds: float) -> None:
        (time.sleep if self._exited.is_set() else self._exited.wait)(seconds)

    def _members(self) -> list[psutil.Process]:
        # Reading every process of a busy machine would take longer than the rest of a reload.
        # The number of an older one may have been used again, but its group is cheap to ask for.
        candidates = _processes(pid for pid in psutil.pids() if pid not in self._older or self._in_group(pid))
        members = {
            process
            for process in candidates
            if process in self._known or self._in_group(process.pid) or _is_marked(process, self._mark)
        }
        parents = {process: _parent_of(process) for process in candidates}
        while True:
            pids = {process.pid for process in members}
            if not (children := {process for process, parent in parents.items() if parent in pids} - members):
                break
            members |= children
        self._known = members
        return list(members)

    def _in_group(self, pid: int) -> bool:
        if sys.platform == "win32":
            return pid == self.pid and not self._exited.is_set()
        try:
            return os.getsid(pid) == self.pid
        except OSError:
            return False


def stop_marked(mark: str, grace: float) -> int:
    """Stops every process that descends from the run with this mark, and counts them."""

    def find() -> list[psutil.Process]:
        return [process for process in _processes(psutil.pids()) if _is_marked(process, mark)]

    if found := find():
        _each(psutil.Process.terminate, found)
        _await_end(find, grace, time.sleep)
    return len(found)


def _await_end(find: Callable[[], list[psutil.Process]], grace: float, pause: Callable[[float], object]) -> bool:
    started = time.monotonic()
    killed_at = None
    while True:
        waited = time.monotonic() - started
        pause(min(0.002 + waited / 10, 0.1))
        if not (left := find()):
            return killed_at is None
        if waited >= grace or HURRY.is_set():
            killed_at = waited if killed_at is None else killed_at
            if waited - killed_at > _KILL_SECONDS:
                raise Error(f"process {left[0].pid} cannot be stopped", fix="Stop it yourself, then try again.")
            _each(psutil.Process.kill, left)


def _each(act: Callable[[psutil.Process], object], processes: Iterable[psutil.Process]) -> None:
    # Parents first, as far as numbers tell, or one might replace the child that it has just lost.
    for process in sorted(processes, key=lambda process: process.pid):
        with contextlib.suppress(psutil.Error):
            act(process)


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    alive = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            # A process shows as a zombie while its other threads still hold its ports.
            if pid != os.getpid() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                alive.append(process)
    return alive


def _is_marked(process: psutil.Process, mark: str) -> bool:
    try:
        return process.environ().get(MARK, "").startswith(mark)
    except (psutil.Error, OSError):
        return False


def _parent_of(process: psutil.Process) -> int | None:
    try:
        return process.ppid()
    except psutil.Error:
        return None
