"""Which namespaces a workload says that it watches."""

from __future__ import annotations

import itertools
import re

from kubectl_plugins.cluster.objects import Obj

WATCH_NAMESPACE = "WATCH_NAMESPACE"
_NARROWING = re.compile(
    r"(?i)class|selector|shard|filter|scope|(controller|instance|operator)[-_]?id"
    r"|(watch|watched|deny|allow|allowed|target|exclude|include)[-_]?namespace|namespaces$|^-+namespace$"
)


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


def narrowing_settings(workload: Obj) -> dict[str, str]:
    """The flags and variables with which it may leave some resources to others, by name."""
    settings = {}
    for container in workload.parts("spec.template.spec.containers"):
        words = [*container.texts("command"), *container.texts("args")]
        for word, following in itertools.pairwise([*words, "-"]):
            name, equals, value = word.partition("=")
            if word.startswith("-"):
                settings[name] = value if equals or following.startswith("-") else following
        for variable in container.parts("env"):
            own = workload.namespace if variable.text("valueFrom.fieldRef.fieldPath") == "metadata.namespace" else ""
            settings[variable.text("name")] = variable.text("value") or own
    return {name: value for name, value in settings.items() if value and _NARROWING.search(name)}
