"""A scene is a namespace whose resources are healthy. Each trial gets a copy of one, and never touches the original."""

import json
from collections import defaultdict

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj

SETTINGS = (kinds.SECRET, kinds.CONFIG_MAP)
PARTS = (*SETTINGS, *kinds.WORKLOADS, kinds.REPLICA_SET, kinds.JOB, kinds.POD, kinds.SERVICE, kinds.VOLUME_CLAIM)
_STATE_FIELDS = ("phase", "state", "health", "stageStatus", "updateStatus")


def scenes_in(lab, listing):
    crds = {(crd.text("spec.group"), crd.text("spec.names.kind")): defined_kind(crd) for crd in lab.list(kinds.CRD)}
    places = defaultdict(list)
    for entry in listing.parts("resources"):
        places[entry.text("namespace")].append(entry)
    for place, entries in sorted(places.items()):
        if place and all(entry["state"] in ("Ready", "Unknown") for entry in entries):
            operators = {
                crds[entry["apiVersion"].partition("/")[0], entry.kind]: entry["operator"] for entry in entries
            }
            yield Scene(lab, place, operators)
        elif place:
            print(f"namespace {place} is left out, since some of its resources are not healthy")


class Scene:
    def __init__(self, lab, namespace, operators):
        self.namespace, self._lab, self._kinds = namespace, lab, [*operators, *PARTS]
        self.operators = {kind.name: operator for kind, operator in operators.items()}
        self.objects = self.look(namespace)
        roots = [item for item in self.objects if not item.owner_uids]
        self.resources = [item for item in roots if item.kind in self.operators]
        self.handmade = [item for item in roots if item.kind in ("Secret", "ConfigMap") and _is_handmade(item)]
        self.seconds = 0.0  # that a copy takes to become healthy

    def look(self, namespace):
        return [item for kind in self._kinds for item in self._lab.list(kind, namespace)]

    def kind_of(self, item):
        return next(kind for kind in self._kinds if kind.name == item.kind)

    def manifests(self, items, namespace):
        def manifest(item):
            marks = {key: value for key, value in item.annotations.items() if key != LAST_APPLIED}
            metadata = {"name": item.name, "namespace": namespace, "labels": item.labels, "annotations": marks}
            text = json.dumps({key: value for key, value in item.items() if key != "status"} | {"metadata": metadata})
            return Obj(json.loads(text.replace(f'"{self.namespace}"', f'"{namespace}"')))

        return list(map(manifest, items))

    def is_as_well(self, resource, objects):
        """As the original, by what a user sees with kubectl. None of our own judgement goes into it."""
        copy = next((item for item in objects if (item.kind, item.name) == (resource.kind, resource.name)), None)
        return bool(copy) and _signs(resource, self.objects) <= _signs(copy, objects)

    def outputs_of(self, resource):
        settings = (item for item in self.objects if item.kind in ("Secret", "ConfigMap") and item not in self.handmade)
        return {
            item.name
            for item in settings
            if resource.uid in item.owner_uids or resource.name in item.annotations.values()
        }

    def downstream_of(self, resource):
        """Itself, and the resources that name it or what it makes, however indirectly."""
        found = [resource]
        for needed in found:
            names = {needed.name, *self.outputs_of(needed)}
            for other in self.resources:
                inputs = {value for _, value in texts_in(other.get("spec"))} - {other.name, *self.outputs_of(other)}
                if other not in found and names & inputs:
                    found.append(other)
        return found


def texts_in(node, path=("spec",)):
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from texts_in(child, (*path, key))


def descendants_of(item, objects):
    children = [other for other in objects if item.uid in other.owner_uids]
    return children + [below for child in children for below in descendants_of(child, objects)]


def _signs(resource, objects):
    status, parts = resource.part("status"), descendants_of(resource, objects)
    ready = sum(bool(part.condition("Ready", "True")) for part in parts if part.kind == "Pod")
    return {
        *((entry["type"], entry["status"]) for entry in status.parts("conditions")),
        *((field, status.text(field)) for field in _STATE_FIELDS),
        *(("part", part.kind) for part in parts if part.kind != "Job"),
        *(("ready Pod", number) for number in range(ready)),
    }


def _is_handmade(item):
    return any(entry.text("manager").startswith(("kubectl", "helm")) for entry in item.parts("metadata.managedFields"))
