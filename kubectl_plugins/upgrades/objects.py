"""What differs between the objects of two versions: images, webhooks and permissions."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.codes import IMMUTABLE_CHANGE
from kubectl_plugins.upgrades.permissions import compare_permissions
from kubectl_plugins.upgrades.preview import Preview, compare

_POD_SPECS = ("spec.template.spec", "spec.jobTemplate.spec.template.spec")


def preview_objects(preview: Preview, old: Sequence[Obj], new: Sequence[Obj]) -> None:
    preview.differences += compare("image", _images(old), _images(new))
    preview.differences += compare("webhook", _webhooks(old), _webhooks(new))
    preview.differences += compare_permissions(preview, old, new)
    before = {(item.kind, item.namespace, item.name): item for item in old}
    for item in (item for item in new if item.kind in (kind.name for kind in WORKLOADS)):
        earlier = before.get((item.kind, item.namespace, item.name), item)
        if _selector(earlier) != _selector(item):
            message = f"it changes the selector of {item.kind} {item.name}, which the server refuses"
            advice = "Uninstall the operator, which keeps its data, and install the new version."
            preview.found(IMMUTABLE_CHANGE.at(item, message, advice=advice))


def _selector(workload: Obj) -> object:
    return workload.table("spec.selector.matchLabels"), workload.parts("spec.selector.matchExpressions")


def _images(objects: Sequence[Obj]) -> dict[str, str]:
    return {
        f"{item.name}/{container.text('name')}": container.text("image")
        for item in objects
        for spec in _POD_SPECS
        for container in (*item.parts(f"{spec}.initContainers"), *item.parts(f"{spec}.containers"))
    }


def _webhooks(objects: Sequence[Obj]) -> dict[str, str]:
    types = {MUTATING_WEBHOOKS.name: "mutating", VALIDATING_WEBHOOKS.name: "validating"}
    return {
        f"{entry.text('name')} ({types[item.kind]})": _what_it_intercepts(entry)
        for item in objects
        if item.kind in types
        for entry in item.parts("webhooks")
    }


def _what_it_intercepts(entry: Obj) -> str:
    operations, resources = (
        ",".join(sorted({word for rule in entry.parts("rules") for word in rule.texts(key)}))
        for key in ("operations", "resources")
    )
    policy = ", ignored if down" if entry.get("failurePolicy") == "Ignore" else ""
    return f"{operations} of {resources}{policy}"
