"""What differs between the objects of two versions, and what that does to their workloads."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.codes import IMMUTABLE_CHANGE, NO_POD
from kubectl_plugins.model.diff import Difference, Fate
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.upgrades.fields import changed_fields
from kubectl_plugins.upgrades.operands import preview_operands
from kubectl_plugins.upgrades.permissions import compare_permissions
from kubectl_plugins.upgrades.preview import Preview, compare

_POD_SPECS = ("spec.template.spec", "spec.jobTemplate.spec.template.spec")


def preview_objects(preview: Preview, old: Sequence[Obj], new: Sequence[Obj]) -> None:
    preview.differences += compare("image", _images(old), _images(new))
    preview.differences += compare("webhook", _webhooks(old), _webhooks(new))
    preview.differences += compare_permissions(preview, old, new)
    preview_workloads(preview, old, new)


def preview_workloads(preview: Preview, old: Sequence[Obj], new: Sequence[Obj]) -> None:
    before = {Ref.to(item): item for item in old}
    for item in filter(_is_workload, new):
        earlier = before.get(Ref.to(item), Obj())
        if earlier and _selector(earlier) != _selector(item):
            message = f"it changes the selector of {item.kind} {item.name}, which the server refuses"
            advice = "Uninstall the operator, which keeps its data, and install the new version."
            preview.found(IMMUTABLE_CHANGE.at(item, message, advice=advice))
        if item.at("spec.replicas") == 0 and earlier.at("spec.replicas") != 0:
            message = f"{item.kind} {item.name} would have no Pod, since its replicas are 0"
            preview.found(NO_POD.at(item, message, advice="Nothing that it serves or reconciles would work."))
        if earlier:
            preview_operands(preview, earlier, item)
        old_images = _images([earlier])
        for container, image in _images([item]).items():
            (old_name, _, old_tag), (name, _, tag) = (
                reference.partition("@")[0].rpartition(":") for reference in (old_images.get(container, ""), image)
            )
            if name == old_name:
                preview.warn_if_older(item, f"the image of {container}", old_tag, tag)


def object_difference(old: Obj, new: Obj, asked: Obj | None = None, detail: str = "") -> Difference:
    """`old` is empty for a new object. `asked` is as for `changed_fields`."""
    title = f"{new.kind} {new.name}"
    if not old:
        return Difference("object", "added", title, detail)
    effect = Fate.RESTARTS if _restarts(old, new) else None
    return Difference("object", "changed", title, detail, fields=changed_fields(old, new, asked), effect=effect)


def _is_workload(item: Obj) -> bool:
    return any(item.kind == kind.name for kind in WORKLOADS)


def _restarts(old: Obj, new: Obj) -> bool:
    is_held = new.text("spec.updateStrategy.type") == "OnDelete" or new.at("spec.paused") is True
    has_pods = 0 not in (old.at("spec.replicas"), new.at("spec.replicas"))
    return _is_workload(new) and has_pods and not is_held and old.part("spec.template") != new.part("spec.template")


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
