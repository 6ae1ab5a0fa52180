"""One resource in a namespace of its own, and what the operator makes of it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.dev.check import crashes
from kubectl_plugins.dev.check.cases import Case, Check, Symptom
from kubectl_plugins.dev.check.comparing import comparable, is_history, neutral
from kubectl_plugins.dev.check.gate import GATE, INJECTED, InjectedFault
from kubectl_plugins.dev.check.lab import Lab
from kubectl_plugins.dev.check.ledger import EXISTENCE
from kubectl_plugins.dev.sandbox.roles import NeededRule
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.operators.log_entries import errors_in
from kubectl_plugins.health.operators.logs import quoted
from kubectl_plugins.health.resources.reconcile import Reading, assess_reconcile
from kubectl_plugins.model.finding import State
from kubectl_plugins.support.errors import ApiError, Error

# A retry cures these.
_PASSING = re.compile(f'object has been modified|already exists|" not found|Precondition failed|{INJECTED}')
_RETRY = re.compile("(?i)will (retry|try again)")


class Trial:
    def __init__(self, lab: Lab, case: Case, resource: Obj, fault: InjectedFault | None = None) -> None:
        """It creates the resource. If the server refuses that, `refusal` says why."""
        if not (kind := lab.kind_of(resource)):
            raise Error(f"the sandbox serves no {resource.kind} in {resource.text('apiVersion')}")
        self.lab, self.kind, self.resource = lab, kind, resource
        self.namespace, self.activity = lab.new_activity(case)
        self.name = resource.name if kind.namespaced else self.namespace
        self.refusal = ""
        self._cluster = lab.cluster.without_retries()
        self._path = kind.path(self.namespace, self.name)
        labels = {GATE: "true"} if fault else {}
        self._cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": self.namespace, "labels": labels}})
        for companion in case.companions:
            if companions_kind := lab.kind_of(companion):
                with contextlib.suppress(ApiError):  # one without a namespace may be there already
                    self._cluster.request("POST", companions_kind.path(self.namespace), body=companion)
        if fault:
            lab.faults[self.namespace] = fault
        body = Obj(resource, metadata=resource.part("metadata") | {"name": self.name})
        self._act("POST", kind.path(self.namespace), body)
        self.activity.is_awaited = not self.refusal

    def edit(self, edited: Obj, *, dry_run: bool = False) -> None:
        """As `kubectl apply` would."""
        self._act("PATCH", self._path + ("?dryRun=All" if dry_run else ""), merge_patch(self.resource, edited))
        if not (self.refusal or dry_run):
            self.resource = edited

    def delete(self) -> None:
        self._act("DELETE", self._path)

    def delete_child(self, child: Obj) -> None:
        kind = next(kind for kind, _ in self.activity.created if kind.name == child.kind)
        self._act("DELETE", kind.path(child.namespace, child.name), {"propagationPolicy": "Background"})

    def begin_step(self) -> None:
        self.activity.begin_step()
        self._first_line = len(self.lab.output)

    def _act(self, method: str, path: str, body: object = None) -> None:
        self.begin_step()
        try:
            self._cluster.request(method, path, body=body)
            self.refusal = ""
        except ApiError as error:
            self.refusal = error.message

    def live(self) -> Obj:
        return self._cluster.get(self.kind, self.name, self.namespace)

    def spec(self) -> object:
        """With the defaults that the server, a webhook or the operator has written into it."""
        return neutral(self.live().get("spec"), self.namespace)

    def children(self) -> list[Obj]:
        """What the operator has made, and is still there."""
        return [
            item
            for (kind, namespace), names in list(self.activity.created.items())
            for item in self._cluster.fetch(Query(kind, namespace or None))
            if item.name in names and not is_history(item)
        ]

    def state(self) -> dict[str, Obj]:
        return comparable(self.children(), self.namespace)

    def verdict(self) -> Verdict:
        return assess_reconcile(self.live(), Reading(expects_status=True, columns={}))

    def errors(self) -> set[str]:
        """What has gone wrong for the operator in this step, by its own word or the server's."""
        lines = self._lines()
        own = [index for index, line in enumerate(lines) if self.namespace in line["text"]]
        logged = (error.text for error in errors_in(lines, own))
        said = [*logged, *self.activity.refusals, *self.activity.warnings]
        if (verdict := self.verdict()).state in (State.STUCK, State.FAILED):
            said.append(verdict.finding.evidence or verdict.message if verdict.finding else verdict.message)
        return {self._plain(text) for text in said if not _PASSING.search(text)}

    @property
    def promises_to_retry(self) -> bool:
        return any(self.namespace in line["text"] and _RETRY.search(line["text"]) for line in self._lines())

    def _lines(self) -> list[Obj]:
        return self.lab.output[self._first_line :]

    def _plain(self, text: str) -> str:
        return re.sub(r"\b\d+(\.\d+){3}(:\d+)?", "ADDRESS", quoted(neutral(text, self.namespace)))

    def symptoms(self, case: Case, loop_seconds: float) -> Iterator[Symptom]:
        """Those that any step can have."""
        project = self.lab.operator.project
        yield from crashes.recovered_in(self._lines(), self.namespace, str(project.root), case)
        if loop := self.activity.loop(loop_seconds):
            child = loop.child.replace(self.namespace, "NAMESPACE")
            deed = f"makes {child} anew" if loop.field == EXISTENCE else f"rewrites {loop.field} of {child}"
            message = f"the operator {deed} without end, {loop.per_minute:.0f} times a minute"
            yield Symptom(Check.LOOP, f"{child} {loop.field}".strip(), message, case=case)
        needs, self.activity.needs = self.activity.needs, set()
        yield from (lack_of(need, "a resource's namespace", project.has_markers, case) for need in needs)


def lack_of(need: NeededRule, place: str, has_markers: bool, case: Case | None = None) -> Symptom:
    where = f"{need.verbs[-1]}:{need.permission.qualified_resource}"
    advice, rule = need.remedy(has_markers)
    return Symptom(Check.RBAC, where, need.complaint(place), (advice, f"  {rule}"), case, not need.is_everywhere)
