"""Which namespaces a workload says that it watches."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.objects import Obj

WATCH_NAMESPACE = "WATCH_NAMESPACE"


def watched_namespaces(workload: Obj) -> set[str] | None:
    """The empty name means all. None if the workload doesn't say."""
    template = workload.part("spec.template")
    entries = (entry for container in template.parts("spec.containers") for entry in container.parts("env"))
    if not (entry := next((variable for variable in entries if variable.get("name") == WATCH_NAMESPACE), None)):
        return None
    source, value = entry.text("valueFrom.fieldRef.fieldPath"), entry.text("value")
    if source == "metadata.namespace":
        value = workload.namespace
    elif annotation := re.fullmatch(r"metadata\.annotations\['(.+)'\]", source):
        value = template.annotations.get(annotation[1], "")
    elif entry.get("valueFrom") or not re.fullmatch("[a-z0-9, -]*", value) or value.startswith("masked-"):
        return None
    return {name.strip() for name in value.split(",")}
