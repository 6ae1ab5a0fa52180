"""What a change of an operator's workload means for the resources that it looks after."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD, POD, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.health.causes.selection import BySetting, left_out_by
from kubectl_plugins.health.resources.verdict import resources_of
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.codes import LIKELY_RESTART, RESOURCES_ABANDONED
from kubectl_plugins.model.diff import Affected
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.dependents import Dependents
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.scope import settings_of
from kubectl_plugins.upgrades.preview import Preview

_NAMES_AN_IMAGE = re.compile(r"(?i)image|version|tag\b")

Resources = Sequence[tuple[Kind, Obj]]


def preview_operands(preview: Preview, old: Obj, new: Obj) -> None:
    """`old` and `new` are one workload."""
    place = {"metadata": {"namespace": old.namespace or new.namespace or preview.subject.namespace}}
    old, new = (Obj(apply_merge_patch(item, place)) for item in (old, new))
    before, after = settings_of(old), settings_of(new)
    stops = new.at("spec.replicas") == 0 and old.at("spec.replicas") != 0
    if (stops or before != after) and (resources := list(_resources_served(preview, old))):
        _abandoned(preview, new, resources, stops=stops)
        changed = {name: value for name, value in after.items() if value and value != before.get(name)}
        for name in filter(_NAMES_AN_IMAGE.search, changed):
            _restarted(preview, new, resources, name, before.get(name, ""), changed[name])


def _resources_served(preview: Preview, workload: Obj) -> Iterator[tuple[Kind, Obj]]:
    discovery = discover_operators(preview.snapshot, workload.namespace)
    for operator in (*discovery.groups, *discovery.owned):
        if Ref.to(workload) not in map(Ref.to, operator.controllers):
            continue
        for crd in (crd for name in sorted(operator.ties) for crd in preview.snapshot.list(CRD, name=name)):
            places = operator.targets_for(crd.name)
            for listing in resources_of(preview.snapshot, crd, [*places, workload.namespace]):
                served = (item for item in listing if not item.namespace or places & {"", item.namespace})
                yield from ((defined_kind(crd), item) for item in served if not _why_left_out(preview, item, workload))


def _why_left_out(preview: Preview, resource: Obj, workload: Obj) -> str:
    finding = left_out_by(preview, resource, [workload])
    return finding.facts.setting if finding and isinstance(finding.facts, BySetting) else ""


def _abandoned(preview: Preview, new: Obj, resources: Resources, *, stops: bool) -> None:
    by_reason: Mapping[str, list[tuple[Kind, Obj]]] = defaultdict(list)
    for kind, item in resources:
        by_reason["0 replicas" if stops else _why_left_out(preview, item, new)].append((kind, item))
    for reason, left in ((reason, left) for reason, left in by_reason.items() if reason):
        message = f"with {reason}, {new.kind} {new.name} no longer looks after {_named(left)}"
        advice = "They stay as they are, and nothing repairs, upgrades or cleans up after them."
        preview.found(RESOURCES_ABANDONED.at(new, message, advice=advice))
        preview.affected += (Affected(RESOURCES_ABANDONED.code, kind, Ref.to(item), {}) for kind, item in left)


def _restarted(preview: Preview, new: Obj, resources: Resources, name: str, old_value: str, value: str) -> None:
    """Not those that name the image or version themselves."""
    dependents = Dependents(preview.aside, preview.aside, lambda kind: kind in (*WORKLOADS, POD))
    present = _present_image(name, old_value, value)
    using = []
    for kind, item in resources if present else ():
        images = (image for image in _images_below(preview, dependents, kind, item) if not image.endswith(value))
        pinned = re.findall(r'[":]([\w.-]+)(?=["@])', json.dumps(item.get("spec")))
        if any(re.search(present, image) and image.rpartition(":")[2] not in pinned for image in images):
            using.append((kind, item))
    if using:
        message = f"{name} changes{f' from {old_value}' if old_value else ''} to {value}"
        advice = "Their Pods use the present one. Check that the cluster can pull the new one."
        preview.found(LIKELY_RESTART.at(new, f"{message}, which is likely to restart {_named(using)}", advice=advice))
        preview.affected += (Affected(LIKELY_RESTART.code, kind, Ref.to(item), {}) for kind, item in using)


def _present_image(name: str, old_value: str, value: str) -> str:
    """A pattern for it. If the setting is new, that is another tag of the same image, or an image named like it."""
    if old_value:
        return rf"(^|[/:]){re.escape(old_value)}($|[-:@])"
    if "/" in value:
        return rf"(^|/){re.escape(value.partition('@')[0].rpartition(':')[0] or value)}[:@]"
    words = (word for word in words_of(name) if len(word) > 3 and not _NAMES_AN_IMAGE.fullmatch(word))
    return "|".join(rf"{word}[^/]*:" for word in words if word != "default")


def _images_below(preview: Preview, dependents: Dependents, kind: Kind, resource: Obj) -> Iterator[str]:
    for child_kind, child in dependents.of(kind, resource):
        whole = preview.aside.list(child_kind, child.namespace).named(child.name)
        pod = whole.part("spec" if child_kind == POD else "spec.template.spec")
        yield from (each.text("image") for each in (*pod.parts("initContainers"), *pod.parts("containers")))


def _named(resources: Resources) -> str:
    titles = (f"{item.kind} {item.namespace and f'{item.namespace}/'}{item.name}" for _, item in resources)
    return listed(titles, 1) if len(resources) == 1 else f"{counted(len(resources), 'resource')}: {listed(titles, 5)}"
