"""The verdict on an operator from plain manifests. Pure."""

from __future__ import annotations

import json
from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.discovered import parts_of
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import version_of
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import is_same


def judge(snapshot: Snapshot, found: Discovered, now: float, options: StatusOptions) -> Report:
    assessment, version = Assessment(snapshot, now, options.detail), version_of(found.controllers[0])
    assess_operator(
        assessment, parts_of(assessment, found, remedies=lambda workload: _Edits(snapshot.origin, workload)), 0
    )
    if options.version and not is_same(version, options.version):
        assessment.step(
            Ref("Version", options.version), State.PROGRESSING, f"{version or 'an unknown one'} is installed"
        )
    return assessment.report(
        found.name, found.namespace, NAME, version=version or None, target_version=options.version or version or None
    )


@dataclass(frozen=True)
class _Edits(Remedies):
    origin: Origin
    workload: Obj

    def set_variable(self, name: str, value: str) -> ShellCommand:
        return self._kubectl("set", "env", f"{self.workload.kind.lower()}/{self.workload.name}", f"{name}={value}")

    def set_field(self, pointer: str, value: object) -> ShellCommand:
        for key in reversed(["spec", *pointer.split("/")[1:]]):
            value = {key: value}
        return self._kubectl("patch", self.workload.kind.lower(), self.workload.name, "-p", json.dumps(value))

    def _kubectl(self, *words: str) -> ShellCommand:
        return self.origin.kubectl(*words, namespace=self.workload.namespace)
