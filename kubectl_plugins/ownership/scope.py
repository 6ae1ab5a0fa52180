"""Which namespaces a workload says that it watches."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from kubectl_plugins.cluster.objects import Obj

WATCH_NAMESPACE = "WATCH_NAMESPACE"
_SHORTEST_SETTING = 8  # shorter values would match ordinary words
_NARROWING = re.compile(
    r"(?i)class|selector|shard|filter|scope|(controller|instance|operator)[-_]?id"
    r"|(watch|watched|deny|allow|allowed|target|exclude|include)[-_]?namespace|namespaces$|^-+namespace$"
)
_LIST_OF_NAMESPACES = re.compile(
    r"(?i)-*(?:(?:watch|watched|allow|allowed|include|target)[-_]?|(?P<negation>deny|exclude)[-_]?|(?<=-))namespaces?"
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
    return {
        name: value
        for name, value in settings_of(workload).items()
        if value and "masked-" not in value and _NARROWING.search(name)
    }


def setting_that_leaves_out(workload: Obj, namespace: str) -> str:
    """Its list of namespaces to watch or to skip, as NAME=VALUE, if that excludes this one."""
    watched = watched_namespaces(workload)
    if watched is not None and watched.isdisjoint({"", namespace}):
        return f"{WATCH_NAMESPACE}={','.join(sorted(watched))}"
    for name, value in narrowing_settings(workload).items():
        if (match := _LIST_OF_NAMESPACES.fullmatch(name)) and re.fullmatch(r"[a-z0-9, -]+", value):
            is_listed = namespace in re.split(r"\s*,\s*", value)
            if is_listed == bool(match["negation"]):
                return f"{name}={value}"
    return ""


def settings_of(workload: Obj) -> dict[str, str]:
    """Its flags and variables, by name. A flag that stands alone has the empty value."""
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
    return settings


def setting_in(error: str, containers: Iterable[Obj]) -> str:
    """A flag or variable that the error names, or whose value it quotes."""
    for container in containers:
        flags = [word.partition("=")[::2] for word in container.texts("args") if word.startswith("--")]
        variables = [(variable.text("name"), variable.text("value")) for variable in container.parts("env")]
        for name, value in (*flags, *variables):
            is_telling = len(value) >= _SHORTEST_SETTING and not re.fullmatch("[a-z-]+", value)
            if (name and re.search(rf"(?<![\w-]){re.escape(name)}\b", error)) or (is_telling and value in error):
                return name
    return ""
