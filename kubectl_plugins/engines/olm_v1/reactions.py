"""OLM v1 has no plan to read, so all that an extension has is at risk once its source changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.effects import AtRisk, Effect, written


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    for kind, before, after in written(effects):
        if kind == EXTENSION and before and before.at("spec.source") != after.at("spec.source"):
            yield AtRisk(EXTENSION, before, may_go=True)
