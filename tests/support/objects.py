"""Objects for a World, in a line each."""

import base64
import functools
import gzip
import itertools
import json
import re

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.probes import Discover, ReadObject
from kubectl_plugins.cluster.queries import Gap, Listing, Reply
from kubectl_plugins.cluster.resource_types import ListTypes
from kubectl_plugins.engines.helm.record import ReadRelease
from kubectl_plugins.engines.kudo.api import INSTANCE
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, CSV, INSTALL_PLAN, SUBSCRIPTION
from kubectl_plugins.engines.olm_v1.api import EXTENSION
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.removal import UninstallOptions
from kubectl_plugins.safety.gate import clear
from kubectl_plugins.upgrades.resources import CheckResources

_uids = itertools.count()
CONTROLLER_VERBS = ["get", "list", "watch", "update", "patch"]


def make(kind, name, namespace="", *, owners=(), metadata=None, **body):
    identity = {"name": name, "uid": f"uid-{next(_uids)}", **({"namespace": namespace} if namespace else {})}
    if owners:
        identity["ownerReferences"] = [
            {"apiVersion": owner["apiVersion"], "kind": owner.kind, "name": owner.name, "uid": owner.uid}
            for owner in owners
        ]
    return Obj(apiVersion=kind.api_version, kind=kind.name, metadata=identity | (metadata or {}), **body)


def definition(kind, fields=None, **options):
    group, _, version = kind.api_version.partition("/")
    versions = [{"name": version, "served": True, "storage": True, "subresources": {"status": {}}}]
    if fields:
        spec = {"type": "object", "properties": {name: {"type": "integer"} for name in fields}}
        versions[0]["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {
        "group": group,
        "names": names,
        "versions": versions,
        "scope": "Namespaced" if kind.namespaced else "Cluster",
    }
    return make(kinds.CRD, kind.resource, spec=spec, **options)


def rule(group, resources, verbs=CONTROLLER_VERBS):
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}


def controls(kind):
    return rule(kind.group, [kind.plural, f"{kind.plural}/status"])


def granted(subject, rules, place=""):
    """A role and its binding, in one namespace or else across the cluster."""
    role = make(kinds.ROLE if place else kinds.CLUSTER_ROLE, f"role-{next(_uids)}", place, rules=rules)
    binding_kind = kinds.ROLE_BINDING if place else kinds.CLUSTER_ROLE_BINDING
    return [
        role,
        make(binding_kind, role.name, place, roleRef={"kind": role.kind, "name": role.name}, subjects=[subject]),
    ]


def account(workload):
    return {"kind": "ServiceAccount", "name": workload.name, "namespace": workload.namespace}


def workload(name, namespace, kind=kinds.DEPLOYMENT, **options):
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"spec": {"serviceAccountName": name, "containers": [{"name": "main"}]}},
    }
    return make(kind, name, namespace, spec=spec, status={"readyReplicas": 1}, **options)


def as_manifest(item):
    metadata = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace")}
    return Obj({key: value for key, value in item.items() if key != "status"}, metadata=metadata)


def release_record(name, namespace, objects, revision=1, status="deployed"):
    """The Secret in which Helm keeps a release of these objects."""
    marks = ({"helm.sh/resource-policy": Obj(item).annotations.get("helm.sh/resource-policy")} for item in objects)
    manifests = (
        apply_merge_patch(as_manifest(item), {"metadata": {"annotations": mark}} if any(mark.values()) else {})
        for item, mark in zip(objects, marks, strict=True)
    )
    manifest = "".join(f"---\n{json.dumps(item)}\n" for item in manifests)
    release = {"name": name, "version": revision, "info": {"status": status}, "manifest": manifest}
    encoded = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    labels = {"owner": "helm", "name": name, "status": status, "version": str(revision)}
    secret_name = f"sh.helm.release.v1.{name}.v{revision}"
    return make(kinds.SECRET, secret_name, namespace, metadata={"labels": labels}, data={"release": encoded})


def discoverable(world):
    """The world, which also answers API discovery for the built-in kinds and its own, and reads of single paths."""
    built_in = [kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)]
    custom = [defined_kind(crd) for crd in world.by_kind.get((kinds.CRD.group, kinds.CRD.name), ())]
    engines = [CSV, SUBSCRIPTION, INSTALL_PLAN, CATALOG_SOURCE, INSTANCE, EXTENSION]
    served = list(dict.fromkeys([*built_in, *engines, *custom]))

    def entry(kind):
        scope = "Namespaced" if kind.namespaced else "Cluster"
        resource = {"resource": kind.plural, "responseKind": {"kind": kind.name}, "scope": scope}
        version = {
            "version": kind.api_version.rpartition("/")[2],
            "resources": [resource | {"verbs": ["list", "delete"]}],
        }
        return {"metadata": {"name": kind.group}, "versions": [version]}

    def document(probe):
        if isinstance(probe, ListTypes):
            return {"items": [entry(kind) for kind in served if bool(kind.group) == (probe.root == "/apis")]}
        if isinstance(probe, Discover):
            of_api = (kind for kind in served if kind.api_version == probe.api)
            return {
                "resources": [
                    {"kind": kind.name, "name": kind.plural, "namespaced": kind.namespaced} for kind in of_api
                ]
            }
        if isinstance(probe, ReadRelease):
            wanted = {"name": probe.release, "version": str(probe.revision)}
            return {"items": [item for item in stored(kinds.SECRET) if wanted.items() <= item.labels.items()]}
        if isinstance(probe, CheckResources):
            return {"items": stored(kind_at(probe.path))}
        kind = kind_at(probe.path.rpartition("/")[0])
        return next((item for item in stored(kind) if kind.path(item.namespace, item.name) == probe.path), None)

    def stored(kind):
        return world.by_kind.get((kind.group, kind.name), [])

    def kind_at(path):
        root, _, plural = re.sub("/namespaces/[^/]+(?=/)", "", path).rpartition("/")
        return next(
            kind for kind in served if kind.plural == plural and root.endswith(kind.group + root[root.rfind("/") :])
        )

    @functools.cache
    def answer(probe):
        if not isinstance(probe, ListTypes | Discover | ReadRelease | CheckResources | ReadObject):
            return Listing(gap=Gap.SKIPPED)
        if isinstance(probe, ReadRelease) and (gap := world.hidden.get(kinds.SECRET.name)):
            return Listing(gap=gap)
        if isinstance(probe, CheckResources | ReadObject):
            path = probe.path if isinstance(probe, CheckResources) else probe.path.rpartition("/")[0]
            if gap := world.hidden.get(kind_at(path).name):
                return Listing(gap=gap)
        found = document(probe)
        return probe.answer(Reply(404 if found is None else 200, json.dumps(found).encode()))

    world.probes = answer
    return world


def cleared(world, plan_uninstall, *, force=False, delete_volumes=False, finalizers=None, **options):
    """An uninstall's plan, as the gate lets it through."""
    consent, world = Consent(force=force, delete_volumes=delete_volumes, finalizers=finalizers), discoverable(world)
    return clear(world, plan_uninstall(world, UninstallOptions(consent=consent, **options)), consent).plan
