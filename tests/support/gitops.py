"""Flux's and Argo CD's objects, in the states that their sources describe."""

from kubectl_plugins.cluster.gitops_kinds import APPLICATION, HELM_RELEASE, KUSTOMIZATION, SOURCES
from tests.support.objects import make

REPOSITORY = "https://git.example.com/fleet"


def condition(name, status="True", reason="Succeeded", message=""):
    return {
        "type": name,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }


def flux_labels(kind, name, namespace="flux-system"):
    return {f"{kind.group}/name": name, f"{kind.group}/namespace": namespace}


def git_repository(revision="main@sha1:aaa", conditions=None):
    stored = {"path": "fleet.tar.gz", "url": "http://source/fleet.tar.gz", "lastUpdateTime": "2026-01-01T00:00:00Z"}
    status = {"artifact": {"revision": revision, **stored}, "conditions": conditions or [condition("Ready")]}
    spec = {"url": REPOSITORY.replace("//", "//bot:hunter2@"), "interval": "1m"}
    return make(SOURCES["GitRepository"], "fleet", "flux-system", spec=spec, status=status)


def kustomization(*contents, conditions=None, **spec):
    ids = (f"{item.namespace}_{item.name}_{item['apiVersion'].rpartition('/')[0]}_{item.kind}" for item in contents)
    status = {
        "conditions": conditions or [condition("Ready")],
        "lastAppliedRevision": "main@sha1:aaa",
        "inventory": {"entries": [{"id": identity, "v": "v1"} for identity in ids]},
    }
    spec |= {
        "path": "./operators",
        "prune": True,
        "interval": "1m",
        "sourceRef": {"kind": "GitRepository", "name": "fleet"},
    }
    labels = flux_labels(KUSTOMIZATION, "operators")
    return make(KUSTOMIZATION, "operators", "flux-system", metadata={"labels": labels}, spec=spec, status=status)


def helm_release(name, target, conditions=None, **spec):
    chart = {"chart": name, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    spec = {"releaseName": name, "targetNamespace": target, "interval": "1m", "chart": {"spec": chart}, **spec}
    status = {"conditions": conditions or [condition("Ready")]}
    labels = flux_labels(KUSTOMIZATION, "operators")
    return make(HELM_RELEASE, name, "flux-system", metadata={"labels": labels}, spec=spec, status=status)


def helm_repository(url="https://charts.example.com"):
    return make(SOURCES["HelmRepository"], "charts", "flux-system", spec={"url": url})


def application(*contents, automated=None, **status):
    resources = [
        {
            "group": item["apiVersion"].rpartition("/")[0],
            "kind": item.kind,
            "namespace": item.namespace,
            "name": item.name,
        }
        for item in contents
    ]
    spec = {
        "project": "default",
        "source": {"repoURL": REPOSITORY, "path": "operators"},
        "destination": {"server": "https://kubernetes.default.svc"},
        "syncPolicy": {} if automated is None else {"automated": automated},
    }
    well = {"sync": {"status": "Synced"}, "health": {"status": "Healthy"}, "history": [{"revision": "aaa"}]}
    return make(APPLICATION, "operators", "argocd", spec=spec, status=well | {"resources": resources} | status)
