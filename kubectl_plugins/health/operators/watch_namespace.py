"""Whether an operator's WATCH_NAMESPACE covers the namespaces that it is to act on."""

from __future__ import annotations

import re
from collections.abc import Collection

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.codes import WATCHES_OTHER_NAMESPACES
from kubectl_plugins.health.operators.remedies import Remedies
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed

_VARIABLE = "WATCH_NAMESPACE"


def unwatched_targets(workload: Obj, targets: Collection[str], remedies: Remedies) -> Finding | None:
    """It is only a convention, and a masked or indirect value says nothing."""
    watched = watched_namespaces(workload)
    if watched is None or "" in watched or not (missed := sorted(set(targets) - watched)):
        return None
    fix = remedies.set_variable(_VARIABLE, ",".join(sorted(targets)))
    where = "the other namespaces" if "" in missed else listed(missed)
    message = (
        f"{workload.kind} {workload.name} watches only {listed(sorted(watched))}, by its {_VARIABLE}, and not {where}"
    )
    advice = f"It won't notice its resources there. To have it watch its targets{':' if fix else f', set {_VARIABLE}.'}"
    return WATCHES_OTHER_NAMESPACES.at(workload, message, advice=advice, fix=fix)


def watched_namespaces(workload: Obj) -> set[str] | None:
    """The empty name means all. None if the workload doesn't say."""
    template = workload.part("spec.template")
    entries = (entry for container in template.parts("spec.containers") for entry in container.parts("env"))
    if not (entry := next((each for each in entries if each.get("name") == _VARIABLE), None)):
        return None
    source, value = entry.text("valueFrom.fieldRef.fieldPath"), entry.text("value")
    if source == "metadata.namespace":
        value = workload.namespace
    elif annotation := re.fullmatch(r"metadata\.annotations\['(.+)'\]", source):
        value = template.annotations.get(annotation[1], "")
    elif entry.get("valueFrom") or not re.fullmatch("[a-z0-9, -]*", value) or value.startswith("masked-"):
        return None
    return {name.strip() for name in value.split(",")}
