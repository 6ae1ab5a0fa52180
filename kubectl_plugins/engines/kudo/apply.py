"""KUDO's objects among a user's manifests. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.engines.kudo import runs
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, OPERATOR_VERSION, version_of
from kubectl_plugins.engines.kudo.install.change import InstanceChange
from kubectl_plugins.engines.kudo.status import findings
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.manifest import Manifest


class KudoApplier(Applier):
    engine, title, operator_kind = NAME, "KUDO", INSTANCE

    def check(self, snapshot: Snapshot, everything: Sequence[Manifest]) -> Iterator[Finding]:
        given = {manifest.object.name for manifest in everything if manifest.is_a(OPERATOR_VERSION)}
        for manifest in everything:
            if not manifest.is_a(INSTANCE):
                continue
            instance = manifest.object
            if instance.text("spec.operatorVersion.name") not in given and version_of(snapshot, instance).absent:
                yield manifest.located(findings.version_missing(instance))

    def check_result(self, snapshot: Snapshot, tried: Written) -> Finding | None:
        """With no webhook, a change would be stored and never carried out, and then read as done for ever."""
        terms = ("spec.parameters", "spec.operatorVersion.name")
        if (
            tried.before
            and any(tried.before.at(path) != tried.after.at(path) for path in terms)
            and not runs.scheduled(tried.after)
        ):
            return findings.webhook_missing(snapshot.origin, tried.before, "this change would start no plan")
        return None

    def follow(self, snapshot: Snapshot, together: Sequence[Written], now: float) -> list[Change]:
        return [
            InstanceChange(
                name=written.after.name,
                namespace=written.after.namespace,
                engine=NAME,
                uid=written.after.uid,
                resource_version=written.after.resource_version,
                written_at=now,
                version=version_of(snapshot, written.after).first.text("spec.version"),
                run=runs.scheduled(written.after),
                earlier=runs.known_uids(written.before),
            )
            for written in together
        ]


APPLIER = KudoApplier()
