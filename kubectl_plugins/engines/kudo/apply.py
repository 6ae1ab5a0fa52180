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
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.report import Finding


class KudoApplier(Applier):
    engine, title, operator_kind = NAME, "KUDO", INSTANCE

    def check(self, snapshot: Snapshot, everything: Sequence[Manifest]) -> Iterator[Finding]:
        given = {each.object.name for each in everything if each.is_a(OPERATOR_VERSION)}
        for each in (each for each in everything if each.is_a(INSTANCE)):
            if each.object.text("spec.operatorVersion.name") not in given and version_of(snapshot, each.object).absent:
                yield each.located(findings.version_missing(each.object))

    def check_result(self, snapshot: Snapshot, tried: Written) -> Finding | None:
        """With no webhook, a change would be stored and never carried out, and then read as done for ever."""
        terms = ("spec.parameters", "spec.operatorVersion.name")
        if (
            tried.before
            and any(tried.before.at(each) != tried.after.at(each) for each in terms)
            and not runs.scheduled(tried.after)
        ):
            return findings.webhook_missing(snapshot.origin, tried.before, "this change would start no plan")
        return None

    def follow(self, snapshot: Snapshot, together: Sequence[Written], now: float) -> list[Change]:
        return [
            InstanceChange(
                name=each.after.name,
                namespace=each.after.namespace,
                engine=NAME,
                uid=each.after.uid,
                resource_version=each.after.resource_version,
                written_at=now,
                version=version_of(snapshot, each.after).first.text("spec.version"),
                run=runs.scheduled(each.after),
                earlier=runs.known_uids(each.before),
            )
            for each in together
        ]


APPLIER = KudoApplier()
