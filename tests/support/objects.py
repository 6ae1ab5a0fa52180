"""Objects for a World, in a line each."""

import base64
import gzip
import itertools
import json

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Reply
from kubectl_plugins.cluster.resource_types import ListTypes
from kubectl_plugins.engines.helm.record import ReadRelease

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


def definition(kind, **options):
    group, _, version = kind.api_version.partition("/")
    versions = [{"name": version, "served": True, "storage": True, "subresources": {"status": {}}}]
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
    spec = {"selector": {"matchLabels": {"app": name}}, "template": {"spec": {"serviceAccountName": name}}}
    return make(kind, name, namespace, spec=spec, status={"readyReplicas": 1}, **options)


def release_record(name, namespace, objects):
    """The Secret in which Helm keeps a deployed release of these objects."""
    manifest = "".join(
        f"---\n{{apiVersion: {item['apiVersion']}, kind: {item.kind}, metadata: {{name: {item.name}}}}}\n"
        for item in objects
    )
    release = {"name": name, "version": 1, "info": {"status": "deployed"}, "manifest": manifest}
    encoded = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    labels = {"owner": "helm", "name": name, "status": "deployed", "version": "1"}
    secret_name = f"sh.helm.release.v1.{name}.v1"
    return make(kinds.SECRET, secret_name, namespace, metadata={"labels": labels}, data={"release": encoded})


def discoverable(world):
    """The world, which also answers API discovery for its CRDs and the built-in kinds, and has Helm's records."""
    built_in = [kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)]
    custom = [defined_kind(crd) for crd in world.by_kind.get((kinds.CRD.group, kinds.CRD.name), ())]

    def entry(kind):
        scope = "Namespaced" if kind.namespaced else "Cluster"
        resource = {
            "resource": kind.plural,
            "responseKind": {"kind": kind.name},
            "scope": scope,
            "verbs": ["list", "delete"],
        }
        version = {"version": kind.api_version.rpartition("/")[2], "resources": [resource]}
        return {"metadata": {"name": kind.group}, "versions": [version]}

    def answer(probe):
        if isinstance(probe, ReadRelease):
            secrets = world.list(kinds.SECRET, probe.namespace)
            records = [secret for secret in secrets if secret.labels.get("name") == probe.release]
            return probe.answer(Reply(200, json.dumps({"items": records}).encode()))
        if not isinstance(probe, ListTypes):
            return Listing(gap=Gap.SKIPPED)
        items = [entry(kind) for kind in (*built_in, *custom) if bool(kind.group) == (probe.root == "/apis")]
        return probe.answer(Reply(200, json.dumps({"items": items}).encode()))

    world.probes = answer
    return world
