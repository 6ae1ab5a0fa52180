"""What an OLM v1 install waits for: the spec that it wrote."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.engines.olm_v1.status.clusterextension import judge
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED, SUPERSEDED
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True, kw_only=True)
class ExtensionChange(Change):
    written: Obj  # the server's answer to our write
    needs_catalog: bool = False

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment, subject = Assessment(snapshot, now), Ref(EXTENSION.name, self.name)
        found = assessment.snapshot.list(EXTENSION, name=self.name)
        extension, source = found.first, "spec.source.catalog"
        if not assessment.need(found, EXTENSION.name):
            pass
        elif extension.uid != self.written.uid or extension.deleting:
            advice = "Find out who deleted it before you install it again."
            assessment.found(DELETED.at(subject, f"ClusterExtension {self.name} was deleted", advice=advice))
        elif extension.number("metadata.generation") < self.written.number("metadata.generation"):
            assessment.step(subject, State.PROGRESSING, "waiting for the change to show")
        elif extension.at(source) != self.written.at(source):
            message = f"someone else has changed the version, channel or catalog of ClusterExtension {self.name}"
            fix = self.resume_command(assessment.origin)
            assessment.found(SUPERSEDED.at(subject, message, advice="To follow their change:", fix=fix))
        else:
            return judge(assessment, extension, needs_catalog=self.needs_catalog)
        version = self.written.text(f"{source}.version") or None
        return assessment.report(self.name, self.namespace, self.engine, target_version=version)

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-status", self.name, "--engine", self.engine, "--wait", namespace=self.namespace)
