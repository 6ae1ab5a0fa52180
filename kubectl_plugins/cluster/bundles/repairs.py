"""What collectors do to objects, undone as far as it can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from kubectl_plugins.cluster.kinds import DAEMON_SET
from kubectl_plugins.cluster.objects import Obj

REDACTED = "***HIDDEN***"
_SETTINGS = ("value", "args", "command")
_PROSE = ("message", "description", "note")


def without_redactions(node: Any, key: str = "") -> Any:
    """A setting becomes masked, as in our own dumps. Any other field is unknown, and so is left out."""
    if isinstance(node, dict):
        return {name: without_redactions(value, name) for name, value in node.items() if _is_known(value, name)}
    if isinstance(node, list):
        return [without_redactions(item, key) for item in node if _is_known(item, key)]
    return node.replace(REDACTED, "masked-hidden") if isinstance(node, str) and key in _SETTINGS else node


def _is_known(value: Any, key: str) -> bool:
    return not (isinstance(value, str) and REDACTED in value) or key in (*_SETTINGS, *_PROSE) or " " in value


def without_null_text(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: without_null_text(value) for name, value in node.items() if value != "null"}
    if isinstance(node, list):
        return ["" if item == "null" else without_null_text(item) for item in node]
    return node


def daemon_sets_of(pods: Iterable[Obj]) -> Iterator[Obj]:
    """For a bundle that has their Pods alone. Some operators run as one."""
    owned = defaultdict(list)
    for pod in pods:
        for owner in (owner for owner in pod.parts("metadata.ownerReferences") if owner.kind == DAEMON_SET.name):
            owned[pod.namespace, owner.text("name"), owner.text("uid")].append(pod)
    for (namespace, name, uid), (first, *others) in owned.items():
        labels = {
            key: value for key, value in first.labels.items() if all(pod.labels.get(key) == value for pod in others)
        }
        counts = dict.fromkeys(
            ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled"], 1 + len(others)
        )
        available = sum(bool(pod.condition("Ready", "True")) for pod in (first, *others))
        yield Obj(
            apiVersion=DAEMON_SET.api_version,
            kind=DAEMON_SET.name,
            metadata={"name": name, "namespace": namespace, "uid": uid, "labels": labels},
            spec={
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": first.get("spec")},
            },
            status={**counts, "numberAvailable": available, "observedGeneration": 0},
        )
