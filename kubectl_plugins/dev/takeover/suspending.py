"""The webhooks of a copy that is taken over. With no Pod behind them, they would refuse every write."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.retrying import despite_conflicts
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.dev.records import format_record, parse_record
from kubectl_plugins.dev.sandbox.webhooks import CONFIGURATIONS
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.writing import write_to_cluster
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.webhooks import Webhook, admission_webhooks, conversion_webhook
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.model.writes import Patch

SUSPENDED = "kubectl-op/suspended"


class Suspension:
    """A suspended webhook has the failure policy Ignore. The same write records that on its configuration."""

    def __init__(self, cluster: Cluster, settings: Settings, signature: Mapping[str, str], say: Narrator) -> None:
        self._cluster, self._settings, self._signature, self._say = cluster, settings, signature, say
        self._wanted: list[Webhook] = []
        self._held: set[tuple[Kind, str]] = set()

    def find_own(self) -> None:
        """Those that a killed op-dev of this project left."""
        for kind in CONFIGURATIONS:
            found = self._cluster.fetch(Query(kind, metadata_only=True))
            self._held |= {
                (kind, configuration.name)
                for configuration in found
                if _record(configuration).get("run") == self._signature["run"]
            }

    def offer(self, deployments: Sequence[Obj], crds: Collection[str]) -> None:
        webhooks, unseen = gather(self._cluster, lambda snapshot: _served_by(snapshot, deployments, crds))
        if unseen:
            self._say.note(f"Not checked: whether it serves webhooks, since we cannot list {unseen}")
        self._held |= {_key(webhook) for webhook in webhooks if _record(webhook.owner)}
        blocking = [webhook for webhook in webhooks if not (webhook.converts or webhook.is_ignored)]
        of_olm = [webhook for webhook in blocking if "olm.owner" in webhook.owner.labels]
        if converted := listed(webhook.name for webhook in webhooks if webhook.converts):
            message = f"it converts CRD {converted}, so other versions than the stored one will fail while it is down"
            self._say.warning(
                message, "Conversion cannot be suspended without losing fields. --sandbox --webhooks has it."
            )
        if names := listed(webhook.name for webhook in blocking):
            self._say.warning(f"it serves webhook {names}, so while it is down, writes will fail and deletes may hang")
        if of_olm:
            self._say.note(
                "OLM would put those back at once, so they cannot be suspended. --sandbox --webhooks runs yours."
            )
        elif blocking and (
            self._settings.yes or self._say.ask("Suspend them until op-dev exits? Writes then go unchecked.")
        ):
            self._wanted = blocking
        elif blocking:
            self._say.note("They stay as they are. --yes suspends them until op-dev exits.")

    def begin(self) -> None:
        for key in dict.fromkeys(map(_key, self._wanted)):
            names = [webhook.name for webhook in self._wanted if _key(webhook) == key]
            self._held.add(key)
            despite_conflicts(self._cluster, partial(self._set, *key, names))
            self._say.success(f"webhook {listed(names)} is suspended until op-dev exits")
        self._wanted = []

    def end(self) -> None:
        for kind, name in sorted(self._held, key=lambda key: (key[0].name, key[1])):
            despite_conflicts(self._cluster, partial(self._set, kind, name, []))
            self._held.remove((kind, name))
            self._say.success(f"{kind.name} {name} is restored")

    def _set(self, kind: Kind, name: str, suspend: list[str]) -> None:
        """With nothing to `suspend`, it restores."""
        if not (current := self._cluster.get(kind, name)):
            return
        earlier = _record(current).texts("webhooks")
        policies = dict.fromkeys(suspend, "Ignore") if suspend else dict.fromkeys(earlier, "Fail")
        entries = [
            webhook | ({"failurePolicy": policies[webhook["name"]]} if webhook["name"] in policies else {})
            for webhook in current.parts("webhooks")
        ]
        record = format_record({**self._signature, "webhooks": sorted({*earlier, *suspend})}) if suspend else None
        write_to_cluster(
            self._cluster,
            Patch(kind, current, {"metadata": {"annotations": {SUSPENDED: record}}, "webhooks": entries}),
            self._say,
        )


def _served_by(snapshot: Snapshot, deployments: Sequence[Obj], crds: Collection[str]) -> tuple[list[Webhook], str]:
    assessment = Assessment(snapshot, 0.0)
    webhooks = admission_webhooks(assessment)
    webhooks += filter(None, (conversion_webhook(snapshot.list(CRD, name=name).first) for name in crds))
    ours = [webhook for webhook in webhooks if webhook.endpoint.leads_to(assessment, deployments)]
    return ours, listed(dict.fromkeys(plural(gap.kind) for gap in not_checked(assessment.snapshot)))


def _key(webhook: Webhook) -> tuple[Kind, str]:
    return next(kind for kind in CONFIGURATIONS if kind.name == webhook.owner.kind), webhook.owner.name


def _record(configuration: Obj) -> Obj:
    return parse_record(configuration.annotations.get(SUSPENDED, ""))
