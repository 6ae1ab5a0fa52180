"""How a refusal of a manifest reads."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.model.codes import WRITE_DENIED
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.support.errors import ApiError
from kubectl_plugins.support.quoting import NO_COMMAND


def denial(manifest: Manifest, error: ApiError) -> Finding:
    evidence, failure = error.message, classify(error.message)
    if manifest.is_a(SECRET) and failure.reason not in (Reason.NOT_AUTHORIZED, Reason.QUOTA_EXCEEDED):
        evidence = error.reason + (failure.by and f": {failure.by}")  # the rest may quote what it refuses
    return manifest.located(WRITE_DENIED.at(manifest.object, f"the server refuses {manifest.title}", evidence=evidence))


def in_terms_of(manifest: Manifest, finding: Finding) -> Finding:
    """Advice to run another install would go behind the manifest's back."""
    if finding.fix.runs("kubectl", "op-install") or finding.fix.runs("kubectl", "op-groups", "set-targets"):
        finding = replace(finding, advice="Correct that in the manifests.", fix=NO_COMMAND)
    return manifest.located(finding)
