"""A discovered operator, as the parts that `health` judges."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kubectl_plugins.cluster.kinds import DEPLOYMENT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.parts import Parts, taken_over_by
from kubectl_plugins.health.operators.webhooks import admission_webhooks
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import release_of


def parts_of(notes: Assessment, found: Discovered, more_crds: Mapping[str, str] | None = None, **known: Any) -> Parts:
    """`more_crds` says for each how it is known to be the operator's."""
    reasons = {**(more_crds or {}), **{name: tie.sign.words for name, tie in found.ties.items()}}
    workloads = found.workloads
    workloads += [
        server
        for server in _webhook_servers(notes, found, reasons)
        if server.uid not in {workload.uid for workload in workloads}
    ]
    places = {place for name in found.ties for place in found.targets_for(name)}
    return Parts(
        workloads=workloads,
        may_be_idle={workload.name for workload in workloads if workload not in found.controllers},
        taken_over_by=next(filter(None, map(taken_over_by, found.controllers)), ""),
        crds=sorted(reasons),
        ties=reasons,
        acts_in=sorted(places - {""}),
        **known,
    )


def _webhook_servers(notes: Assessment, found: Discovered, crds: Collection[str]) -> Iterator[Obj]:
    """The neighbours behind a webhook for its resources."""
    groups = {name.partition(".")[2] for name in crds}
    endpoints = {
        webhook.endpoint
        for webhook in admission_webhooks(notes)
        if webhook.endpoint.namespace == found.namespace
        and any(groups.intersection(rule.texts("apiGroups")) for rule in webhook.entry.parts("rules"))
    }
    for endpoint in sorted(endpoints):
        server = endpoint.leads_to(notes, notes.snapshot.list(DEPLOYMENT, found.namespace))
        if server and not (release_of(server) or server.parts("metadata.ownerReferences")):
            yield server
