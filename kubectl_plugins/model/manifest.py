"""An object from the user's files, and where it stands there."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.finding import Finding


@dataclass(frozen=True, eq=False)
class Manifest:
    object: Obj
    position: str  # its file and line

    @property
    def group(self) -> str:
        return self.object.text("apiVersion").rpartition("/")[0]

    @property
    def title(self) -> str:
        return f"{self.object.kind} {self.object.name}"

    def is_a(self, *kinds: Kind) -> bool:
        return any((self.group, self.object.kind) == (kind.group, kind.name) for kind in kinds)

    def located(self, finding: Finding) -> Finding:
        return replace(finding, message=f"{self.position}: {finding.message}")
