"""A server-side dry run of one manifest: what it would change, and whose fields those are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.field_sets import in_words, without
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import try_apply
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.engines.manifests.applying.managers import conflicts, controller_of, dropped_since, leaving_alone
from kubectl_plugins.model.codes import FIELD_LEFT, FIELD_TAKEN
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.ownership.fields import Field, by_manager


@dataclass(frozen=True)
class TriedManifest(Written):
    """`wanted` is without the fields that are left to their controllers."""

    findings: Sequence[Finding] = ()

    @cached_property
    def is_changed(self) -> bool:
        """Its status and the server's bookkeeping don't count."""

        def content(item: Obj) -> Obj:
            return Obj(
                item,
                status=None,
                metadata=[item.labels, item.annotations, item.texts("metadata.finalizers"), item.owner_uids],
            )

        return not self.before or content(self.before) != content(self.after)


def try_out(cluster: Cluster, kind: Kind, wanted: Obj, live: Obj) -> TriedManifest:
    """It may raise ApiError."""
    applied = try_apply(cluster, kind, wanted)
    found = conflicts(live, applied)
    controllers = gather(cluster, lambda seen: [controller_of(seen, conflict, wanted) for conflict in found])
    left = [conflict._replace(manager=name) for conflict, name in zip(found, controllers, strict=True) if name]
    if left:
        wanted = leaving_alone(wanted, live, left)
        applied = try_apply(cluster, kind, wanted)
    title = f"{wanted.kind} {wanted.name}"
    findings = [
        FIELD_LEFT.at(wanted, f"{fields} of {title} is left to {manager}", advice="Leave that out of the manifest.")
        for manager, fields in _by_manager(left).items()
    ]
    findings += (
        FIELD_TAKEN.at(wanted, f"it overwrites {fields} of {title}, which {manager} has set")
        for manager, fields in _by_manager(conflicts(live, applied)).items()
    )
    dropped = dropped_since(live, applied, wanted)
    return TriedManifest(wanted, live, without(applied, dropped) if dropped else applied, findings)


def _by_manager(found: Sequence[Field]) -> dict[str, str]:
    return {name: ", ".join(in_words(field.path) for field in fields) for name, fields in by_manager(found).items()}
