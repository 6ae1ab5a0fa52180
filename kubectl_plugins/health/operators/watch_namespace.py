"""Whether an operator's WATCH_NAMESPACE covers the namespaces that it is to act on."""

from __future__ import annotations

from collections.abc import Collection

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.codes import WATCHES_OTHER_NAMESPACES
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.scope import WATCH_NAMESPACE, watched_namespaces


def unwatched_targets(workload: Obj, targets: Collection[str], remedies: Remedies) -> Finding | None:
    """It is only a convention, and a masked or indirect value says nothing."""
    watched = watched_namespaces(workload)
    if watched is None or "" in watched or not (missed := sorted(set(targets) - watched)):
        return None
    fix = remedies.set_variable(WATCH_NAMESPACE, ",".join(sorted(targets)))
    where = "the other namespaces" if "" in missed else listed(missed)
    title = f"{workload.kind} {workload.name}"
    message = f"{title} watches only {listed(sorted(watched))}, by its {WATCH_NAMESPACE}, and not {where}"
    advice = "It won't notice its resources there. To have it watch its targets"
    advice += ":" if fix else f", set {WATCH_NAMESPACE}."
    return WATCHES_OTHER_NAMESPACES.at(workload, message, advice=advice, fix=fix)
