"""What a plan may do once an Instance changes. Only KUDO can render its templates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET
from kubectl_plugins.cluster.queries import BLINDING
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo.api import INSTANCE, INSTANCE_LABEL, OPERATOR_VERSION, version_of
from kubectl_plugins.model.effects import AtRisk, Effect, Unseen, written

_DELETING_TASKS = ("Delete", "Toggle")


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    new_versions = [after for kind, _, after in written(effects) if kind == OPERATOR_VERSION]
    for kind, before, after in written(effects):
        if kind != INSTANCE or not before or before.deleting or before.get("spec") == after.get("spec"):
            continue
        tasks = (
            task for version in (*new_versions, *version_of(snapshot, after)) for task in version.parts("spec.tasks")
        )
        if any(task.kind in _DELETING_TASKS for task in tasks):
            yield AtRisk(INSTANCE, before, may_go=True)
        for data in (SECRET, CONFIG_MAP):
            found = snapshot.list(data, before.namespace, labels=Selector.parse(f"{INSTANCE_LABEL}={before.name}"))
            yield from [Unseen(data, before.namespace, found.gap)] if found.gap in BLINDING else ()
            yield from (AtRisk(data, item) for item in found)
