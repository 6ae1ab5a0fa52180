"""The sandbox with the operator in it: starts and stops that, and tells when it has settled."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.discovery import discover
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.retrying import attempts, despite
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.check.cases import Case
from kubectl_plugins.dev.check.gate import GATE, InjectedFault
from kubectl_plugins.dev.check.ledger import TOKEN, Activity, Ledger
from kubectl_plugins.dev.projects.base import Launch
from kubectl_plugins.dev.reload.operator import Operator
from kubectl_plugins.dev.sandbox.audit_log import Tail
from kubectl_plugins.dev.sandbox.webhooks import CONFIGURATIONS
from kubectl_plugins.health.operators.log_entries import without_colours
from kubectl_plugins.health.operators.logs import quoted
from kubectl_plugins.support.errors import ApiError, Error
from kubectl_plugins.support.signals import raise_if_interrupted

_POLL = 0.1
_SECONDS_TO_START = 90.0
_BUSY = 0.2  # of a core
_IDLE_SECONDS = 0.6
_LONGEST_STEP = 30.0  # and five times the quiet that is asked for
_LAST_LINES = 8


class Exited(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class OutOfTime(Exception):
    pass


class Lab:
    """A working operator is taken to pause for `longest_pause` at most. `on_tick` is called while it waits."""

    def __init__(
        self,
        cluster: Cluster,
        ledger: Ledger,
        output: Path,
        faults: dict[str, InjectedFault],
        longest_pause: float,
        on_tick: Callable[[], object],
    ) -> None:
        self.cluster = cluster
        self.ledger = ledger
        self.faults = faults
        self.longest_pause = longest_pause
        self.deadline = float("inf")
        self.output: list[Obj] = []  # the operator's lines since the lab was last cleared
        self.crds: Sequence[Obj] = ()
        self._tail = Tail(output)
        self._on_tick = on_tick
        self._numbers = itertools.count(1)
        self._kinds: dict[tuple[str, str], Kind | None] = {}
        self._cpu = (0.0, 0.0)  # when it was last read, and how much had been used
        self._last_busy = 0.0
        self._fewest_processes = float("inf")

    def use(self, operator: Operator, launch: Launch) -> None:
        self.operator, self._launch, self._fewest_processes = operator, launch, float("inf")
        self.crds = list(operator.read_manifests().crds.values())
        self._kinds.clear()

    def kind_of(self, resource: Obj) -> Kind | None:
        key = resource.text("apiVersion"), resource.kind
        if key not in self._kinds:
            self._kinds[key] = discover(self.cluster, *key)
        return self._kinds[key]

    def refusal_of(self, resource: Obj) -> str:
        if not (kind := self.kind_of(resource)):
            return f"it serves no {resource.text('apiVersion')}"
        hasty = self.cluster.without_retries()
        try:
            hasty.request("POST", kind.path(hasty.namespace), params={"dryRun": "All"}, body=resource)
        except ApiError as error:
            return error.message
        return ""

    def new_activity(self, case: Case) -> tuple[str, Activity]:
        token = f"check-{next(self._numbers):05d}"
        return token, self.ledger.activities.setdefault(token, Activity(case))

    def start(self) -> None:
        """Returns once it follows one of its kinds. Raises Exited if it ends before that."""
        self.stop()
        self.ledger.listed.clear()
        self.operator.swap(self._launch)
        plurals, give_up_at = {defined_kind(crd).plural for crd in self.crds}, time.monotonic() + _SECONDS_TO_START
        while awaited := self.operator.awaits() or (
            plurals.isdisjoint(self.ledger.listed) and "it watches none of its kinds"
        ):
            if time.monotonic() > give_up_at:
                raise Error(f"the operator has not started: {awaited}", fix=self.last_words())
            self.pause()

    def start_alone(self) -> None:
        """With no resource that could be to blame if it ends."""
        try:
            self.start()
            self.settle(_IDLE_SECONDS)
        except Exited as ended:
            raise Error(
                f"the operator exited with status {ended.status} as it started", fix=self.last_words()
            ) from None

    def stop(self, *, kill: bool = False) -> None:
        if kill and self.operator.process:
            self.operator.process.kill()
        self.operator.stop()
        self._read()

    def last_mentioned(self) -> Case | None:
        """The case that the operator's output names last."""
        tokens = (token for line in reversed(self.output) for token in TOKEN.findall(line["text"]))
        return next((self.ledger.activities[token].case for token in tokens if token in self.ledger.activities), None)

    def last_words(self) -> str:
        return "\n".join(
            ["Its last lines:", *(f"  {quoted(line.text('text'))}" for line in self.output[-_LAST_LINES:])]
        )

    def pause(self) -> None:
        time.sleep(_POLL)
        raise_if_interrupted()
        process = self.operator.process
        has_exited = process and process.has_exited
        self._read()
        self._on_tick()
        if process and has_exited:
            raise Exited(process.wait())
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _read(self) -> None:
        self.ledger.read()
        for line in self._tail.new_lines():
            self.output.append(Obj(text=(text := without_colours(line.decode(errors="replace").rstrip()))))
            for activity in filter(None, map(self.ledger.activities.get, TOKEN.findall(text))):
                activity.is_awaited = False

    def settle(self, quiet: float, loop_seconds: float = float("inf")) -> None:
        """Until nothing has changed in any case for `quiet` seconds, and the operator has nothing left in its queue.

        A case that has been in a loop for `loop_seconds` is not waited for.
        """
        started = time.monotonic()
        while time.monotonic() - started < _LONGEST_STEP + 5 * quiet:
            self.pause()
            calm = [activity for activity in self.ledger.activities.values() if not activity.loop(loop_seconds)]
            now, last_change = time.monotonic(), max([started, *(activity.last_change for activity in calm)])
            if any(activity.is_awaited for activity in calm):
                needed = max(quiet, self.longest_pause)
            elif self._is_idle(min(quiet, _IDLE_SECONDS)):
                needed = quiet
            else:  # one that polls, or that retries without a pause, is never idle
                needed = min(max(quiet, self.longest_pause), 4 * quiet)
            if now - last_change >= needed and not self._runs_a_program():
                return

    def _runs_a_program(self) -> bool:
        """Such as a playbook, which may take any time before its next request."""
        size = self.operator.process.size if self.operator.process else 0
        self._fewest_processes = min(self._fewest_processes, size or self._fewest_processes)
        return size > self._fewest_processes

    def _is_idle(self, seconds: float) -> bool:
        """Rendering a chart takes seconds between two requests, which only the processor shows."""
        now, (read_at, used) = time.monotonic(), self._cpu
        if now - read_at > 3 * _POLL and self.operator.process:
            self._cpu = now, self.operator.process.cpu_seconds
            if self._cpu[1] - used > _BUSY * (now - read_at):
                self._last_busy = now
        return now - max(self._last_busy, self.ledger.last_request) >= seconds

    def clear(self) -> None:
        """Removes every case's resources, whatever holds them, and starts the operator again if it has ended."""
        self.faults.clear()
        self.ledger.activities.clear()
        if self.operator.is_running:
            with contextlib.suppress(ApiError):  # its webhooks may refuse, or it may be ending just now
                self._remove_resources()
        if self._resources() or not self.operator.is_running:
            self.stop(kill=True)
            with self._without_webhooks():
                despite(lambda error: isinstance(error, ApiError), self._remove_resources, attempts(self.cluster, 10))
            self.start_alone()
        self._read()
        self.output = []

    def _resources(self) -> list[tuple[Kind, Obj]]:
        kinds = map(defined_kind, self.crds)
        found = ((kind, item) for kind in kinds for item in self.cluster.fetch(Query(kind, metadata_only=True)))
        return [(kind, item) for kind, item in found if TOKEN.search(f"{item.namespace} {item.name}")]

    def _remove_resources(self) -> None:
        def remove(resource: tuple[Kind, Obj]) -> None:
            path = resource[0].path(resource[1].namespace, resource[1].name)
            try:
                if hasty.request("DELETE", path).texts("metadata.finalizers"):
                    hasty.request("PATCH", path, body={"metadata": {"finalizers": None}})
            except ApiError as error:
                if error.status != 404:
                    raise

        hasty = self.cluster.without_retries()
        for _ in range(3):  # it may be making some for others
            in_parallel(remove, self._resources(), at_once=4)

    @contextlib.contextmanager
    def _without_webhooks(self) -> Iterator[None]:
        found = [
            (kind, item) for kind in CONFIGURATIONS for item in self.cluster.fetch(Query(kind)) if item.name != GATE
        ]
        for kind, item in found:
            self.cluster.request("DELETE", kind.path(None, item.name))
        yield
        for kind, item in found:
            self.cluster.request("POST", kind.path(), body={**item, "metadata": {"name": item.name}})
