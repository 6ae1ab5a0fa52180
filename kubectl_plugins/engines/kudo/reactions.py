"""What a plan may do once an Instance changes. Only KUDO can render its templates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import BLINDING
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo.api import INSTANCE, INSTANCE_LABEL, OPERATOR_VERSION, family_of, version_of
from kubectl_plugins.model.effects import AtRisk, Effect, Unseen, written

_DELETING_TASKS = ("Delete", "Toggle")


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    new_versions = [after for kind, _, after in written(effects) if kind == OPERATOR_VERSION]
    for kind, before, after in written(effects):
        if kind == INSTANCE and before and not before.deleting and before.get("spec") != after.get("spec"):
            for instance in family_of(snapshot, after):  # it passes parameters on
                yield from _at_risk(snapshot, instance, [*new_versions, *version_of(snapshot, instance)])


def _at_risk(snapshot: Snapshot, instance: Obj, versions: Sequence[Obj]) -> Iterator[Effect]:
    if any(task.kind in _DELETING_TASKS for version in versions for task in version.parts("spec.tasks")):
        yield AtRisk(INSTANCE, instance, may_go=True)
    for kind in (SECRET, CONFIG_MAP):
        found = snapshot.list(kind, instance.namespace, labels=Selector.parse(f"{INSTANCE_LABEL}={instance.name}"))
        yield from [Unseen(kind, instance.namespace, found.gap)] if found.gap in BLINDING else ()
        yield from (AtRisk(kind, item) for item in found)
