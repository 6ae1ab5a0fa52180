"""The reload loop. One thread builds, stops and starts in turn, so two copies can never overlap."""

from __future__ import annotations

import contextlib
import gc
import os
import queue
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NoReturn

from kubectl_plugins.dev.processes import ProcessTree
from kubectl_plugins.dev.reload.operator import Operator
from kubectl_plugins.dev.reload.samples import Samples
from kubectl_plugins.dev.reload.sources import Digests, SourceFiles, differences
from kubectl_plugins.dev.reload.starting import POLL_SECONDS, Start
from kubectl_plugins.dev.reload.watching import LAG_SECONDS, Watcher
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.signals import raise_if_interrupted

Event = Literal["hint", "by hand"] | ProcessTree  # a tree stands for its exit

_LONGEST_BURST = 2.0  # beyond the debounce: a file that never rests must not hold a reload back for ever
_BUILDS_THAT_MAKE_A_LOOP = 4


class ReloadLoop:
    def __init__(
        self,
        operator: Operator,
        sources: SourceFiles,
        settings: Settings,
        say: Narrator,
        samples: Samples | None = None,
    ) -> None:
        self._samples = samples
        self._start: tuple[Start, str] | None = None  # one that is yet to succeed, and what to say then
        self._operator = operator
        self._sources = sources
        self._settings = settings
        self._say = say
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._hinted = threading.Event()
        self._seen: Digests = sources.scan()
        self._rewrites: Counter[Path] = Counter()  # for how many builds in a row each file has changed meanwhile

    def run(self) -> NoReturn:
        threading.Thread(target=self._read_keys, daemon=True).start()
        with Watcher(self._sources, self._hint, self._say, poll=self._settings.poll):
            self._reload("", time.monotonic())
            how_to_save = iter(self._settings.how_to_save.splitlines())  # said once
            while True:
                raise_if_interrupted()
                with contextlib.suppress(queue.Empty):  # an endless wait would keep Ctrl-C out on Windows
                    self._handle(self._events.get(timeout=POLL_SECONDS if self._start else 0.5))
                if self._start and (took := self._start[0].took()) is not None:
                    self._say.success(self._start[1].format(f"{took:.2f}s"))
                    self._start = None
                    self._apply_samples()
                    for line in how_to_save:
                        self._say.note(line)

    def _apply_samples(self) -> None:
        if self._samples and self._operator.is_running and not self._start:
            self._samples.apply()

    def _is_sample(self, path: Path) -> bool:
        return bool(self._samples and self._samples.holds(path))

    def _hint(self) -> None:
        if not self._hinted.is_set():
            self._hinted.set()
            self._events.put("hint")

    def _read_keys(self) -> None:
        while True:
            try:
                if not (typed := os.read(0, 1024)):
                    return
                if b"r" in typed.lower().split():
                    self._events.put("by hand")
            except OSError:  # we are a background job, for now
                time.sleep(1)

    def _handle(self, event: Event) -> None:
        noticed = time.monotonic()
        if isinstance(event, ProcessTree):
            if event is self._operator.process:
                self._operator.stop()
                report = self._say.failure if event.wait() else self._say.warning
                when = " as it started" if self._start else ""
                lacking = "If it lacks a flag or a variable, add that with --args or --env.\n" if self._start else ""
                self._start = None
                report(
                    f"the operator exited with status {event.wait()}{when}",
                    f"{lacking}Save a file, or type r and Enter, to start it.",
                )
        elif event == "by hand":
            self._seen = self._sources.scan()
            self._reload("asked by hand", noticed)
        elif self._hinted.is_set():
            before, self._seen = self._seen, self._settle()
            if changed := [path for path in self._relevant(before, self._seen) if not self._is_sample(path)]:
                self._reload(self._describe(changed), noticed)
            elif self._relevant(before, self._seen):
                self._apply_samples()

    def _settle(self) -> Digests:
        """The sources, once nothing that matters has changed for the length of the debounce."""
        latest, quiet_at = self._seen, 0.0
        give_up_at = time.monotonic() + self._settings.debounce + _LONGEST_BURST
        while True:
            self._hinted.clear()
            looked = time.monotonic()
            previous, latest = latest, self._sources.scan()
            if self._relevant(previous, latest):
                quiet_at = min(looked + self._settings.debounce - LAG_SECONDS, give_up_at)
            left = quiet_at - time.monotonic()
            if left <= 0 or not self._hinted.wait(left):
                return latest

    def _relevant(self, old: Digests, new: Digests) -> list[Path]:
        return [path for path in differences(old, new) if self._is_sample(path) or self._operator.depends_on(path)]

    def _reload(self, cause: str, since: float) -> None:
        if cause:
            self._say.action(f"{cause}: reloading")
        try:
            try:
                launch = self._operator.prepare(self._seen)
            finally:
                self._absorb_build_output()
            self._operator.swap(launch, self._events.put)
        except Error as error:
            state = "The old process keeps running." if self._operator.process else "Waiting for a change."
            self._say.failure(error.message, f"{error.fix}\n{state}")
        else:
            words = "reloaded in {}" if cause else "started in {}; save a file or type r and Enter to reload"
            self._start = Start(self._operator, self._say, since), words
        gc.collect(1)  # the plugins seldom collect by themselves, and this one runs for days

    def _absorb_build_output(self) -> None:
        """What the build itself wrote is no reason for another. Anything else saved meanwhile is."""
        if not self._operator.has_run_tools:
            return
        now = self._sources.scan()
        changed = self._relevant(self._seen, now)
        absorbed = {path for path in changed if self._operator.project.is_generated(path)}
        if self._settings.build:
            self._rewrites = Counter({path: self._rewrites[path] + 1 for path in changed})
        for path, count in self._rewrites.items():
            if count >= _BUILDS_THAT_MAKE_A_LOOP and path not in absorbed:
                absorbed.add(path)
                message = f"{self._name(path)} changes during every build, so that is not reloaded for"
                self._say.warning(message, "If the build writes it, name it in --ignore. If you did, type r and Enter.")
        kept = {path: content for path, content in self._seen.items() if path not in absorbed}
        self._seen = kept | {path: now[path] for path in absorbed if path in now}

    def _describe(self, changed: Sequence[Path]) -> str:
        others = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
        return f"{self._name(changed[0])}{others} changed"

    def _name(self, path: Path) -> str:
        root = self._settings.root
        return path.relative_to(root).as_posix() if root in path.parents else str(path)
