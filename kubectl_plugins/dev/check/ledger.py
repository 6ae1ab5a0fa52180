"""What has happened in each case's namespace, by the audit log."""

from __future__ import annotations

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import EVENT, LEASE, Kind
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.dev.check.cases import Case, WritePoint
from kubectl_plugins.dev.check.comparing import TIMESTAMP
from kubectl_plugins.dev.sandbox.audit_log import WRITES, Tail
from kubectl_plugins.dev.sandbox.controlplane import ADMIN_USER
from kubectl_plugins.dev.sandbox.roles import NeededRule
from kubectl_plugins.health.operators.churn import HEARTBEAT_A_MINUTE, changed_paths

TOKEN = re.compile(r"check-\d{5}")  # the name of a case's namespace
_INTO_A_POD = ("exec", "attach", "portforward", "proxy")
_REFUSALS = (400, 403, 422)
_WRITES_OF_A_LOOP = 10
_HEARTBEAT = 60 / HEARTBEAT_A_MINUTE
EXISTENCE = ""  # in place of a field, where an object is made again and again


class Loop(NamedTuple):
    child: str
    field: str
    per_minute: float


class Activity:
    """Of one namespace. All but `created` and `needs` count from the start of the present step."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.created: dict[tuple[Kind, str], set[str]] = defaultdict(set)  # the operator's, by kind and namespace
        self.needs: set[NeededRule] = set()
        self.is_awaited = False  # its resource is there, and the operator has given no sign of having seen it
        self.calls_pods = False
        self.was_touched = False  # by a write
        self._bodies: dict[tuple[str, str], Obj] = {}
        self.begin_step()

    def begin_step(self) -> None:
        self.started = self.last_change = time.monotonic()
        self.longest_pause = 0.0
        self.refusals: list[str] = []  # the server's, of the operator's writes
        self.warnings: list[str] = []  # the operator's Events
        self.written: set[str] = set()  # by kind and name, even if to no effect
        self._writes: Counter[tuple[str, str]] = Counter()
        self.points: list[WritePoint] = []  # the writes that changed something
        self._rewrites: dict[tuple[str, str], list[float]] = defaultdict(list)

    def note_change(self) -> None:
        now = time.monotonic()
        self.longest_pause, self.last_change = max(self.longest_pause, now - self.last_change), now

    def note_write(self, event: Obj) -> None:
        """One of the operator's that succeeded. It is a change unless it stored nothing new, or is a heartbeat."""
        target, result = event.part("objectRef"), event.part("responseObject")
        resource, is_new = target.text("resource"), event.number("responseStatus.code") == 201
        operation = "DELETE" if event.text("verb").startswith("delete") else "CREATE" if is_new else "UPDATE"
        point = operation, "/".join(filter(None, [resource, target.text("subresource")]))
        self._writes[point] += 1
        if operation == "DELETE":
            changes: dict[str, object] | None = None
        elif is_new:
            group_version = "/".join(filter(None, [target.text("apiGroup"), target.text("apiVersion")]))
            kind = Kind(group_version, result.kind, resource, bool(result.namespace))
            self.created[kind, result.namespace].add(result.name)
            changes = {EXISTENCE: None}
        else:
            changes = self._changes(self._bodies.get((resource, result.name)), result, target)
        if result:
            self.written.add(f"{result.kind} {result.name}")
            self._bodies[resource, result.name] = result
        child = f"{result.kind} {result.text('metadata.generateName') or result.name}"
        heartbeats = [self._is_heartbeat(child, field, value) for field, value in (changes or {}).items()]
        if changes is None or not all(heartbeats):
            self.points.append(WritePoint(*point, self._writes[point]))
            self.note_change()

    def _changes(self, before: Obj | None, after: Obj, target: Obj) -> dict[str, object] | None:
        """None if we have not seen it before."""
        if before is None:
            return None
        is_status = target.text("subresource") == "status"
        may_have_status = is_status or not is_built_in(target.text("apiGroup"))
        return {
            ".".join(path): value
            for path, value in changed_paths(before, after)
            if (may_have_status if path[0] == "status" else not is_status)
        }

    def _is_heartbeat(self, child: str, field: str, value: object) -> bool:
        """It also counts the write."""
        moments = self._rewrites[child, field]
        moments.append(time.monotonic())
        is_slow = moments[-1] - (moments[-2] if moments[1:] else self.started) > _HEARTBEAT
        return is_slow and (len(moments) > 2 or bool(TIMESTAMP.fullmatch(str(value))))

    def loop(self, seconds: float) -> Loop | None:
        """A field that has been rewritten for that long, and still is."""
        now, loops = time.monotonic(), []
        for (child, field), moments in self._rewrites.items():
            lasted = moments[-1] - moments[0]
            if len(moments) >= _WRITES_OF_A_LOOP and lasted >= seconds:
                pause = lasted / (len(moments) - 1)
                if pause < _HEARTBEAT and now - moments[-1] < max(1.0, 2 * pause):
                    loops.append(Loop(child, field, 60 / pause))
        # A status follows what is done to the rest.
        return min(loops, key=lambda loop: (loop.field.startswith("status"), loop.child, loop.field), default=None)


class Ledger:
    """`lacking_for` gives what a call needs that the operator's roles don't allow."""

    def __init__(self, log: Path) -> None:
        self.lacking_for: Callable[[Obj], Sequence[NeededRule]] = lambda event: ()
        self.activities: dict[str, Activity] = {}
        self.needs: set[NeededRule] = set()  # of calls that are about no case
        self.listed: set[str] = set()  # the resources that the operator has begun to follow
        self.last_request = 0.0
        self._log = Tail(log)

    def read(self) -> None:
        for line in self._log.new_lines():
            event = parse_object(line)
            target, result = event.part("objectRef"), event.part("responseObject")
            owners = (owner.text("name") for owner in result.parts("metadata.ownerReferences"))
            token = TOKEN.search(" ".join([target.text("namespace"), target.text("name"), *owners]))
            activity = self.activities.get(token[0]) if token else None
            if event.text("user.username") != ADMIN_USER:
                if activity or not token:
                    (activity or self).needs.update(self.lacking_for(event))
                self._note_call(event, activity)
            elif activity and target.text("resource") != EVENT.plural and event.number("responseStatus.code") < 300:
                activity.note_change()

    def _note_call(self, event: Obj, activity: Activity | None) -> None:
        target, verb, code = event.part("objectRef"), event.text("verb"), event.number("responseStatus.code")
        resource, result = target.text("resource"), event.part("responseObject")
        if resource == LEASE.plural:
            return
        if verb == "list" or event.text("stage") == "ResponseStarted":
            self.listed.add(resource)
        if verb != "watch":
            self.last_request = time.monotonic()
        if activity:
            activity.is_awaited = False
            if target.text("subresource") in _INTO_A_POD:
                activity.calls_pods = True
                activity.warnings.append("it has tried to reach a Pod through the API server")
        if not activity or verb not in WRITES or "dryRun=" in event.text("requestURI"):
            return
        activity.was_touched = True
        if resource == EVENT.plural:
            if result.text("type") == "Warning":
                activity.warnings.append(result.text("message") or result.text("note"))
        elif target.text("subresource") not in ("", "status") or resource.endswith("reviews"):
            return
        elif code in _REFUSALS:
            activity.refusals.append(event.text("responseStatus.message") or result.text("message"))
        elif code < 300:
            activity.note_write(event)
