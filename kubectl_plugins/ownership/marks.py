"""What the labels and annotations of an object say about who put it there. A mark is a hint, and outlives its maker."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.versions import parse_version

RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
REVISION = "deployment.kubernetes.io/revision"  # of a Deployment, and of each of its ReplicaSets
_OLM_PACKAGE = "operators.coreos.com/"
_NAMING_AN_INSTALL = ("olm.operatorframework.io/owner-name", "kudo.dev/instance")
_OF_DECLARED_ENGINES = ("olm.owner", "olm.operatorframework.io/owner-kind", "kudo.dev/instance")
_PROJECT_LABELS = tuple(f"app.kubernetes.io/{key}" for key in ("instance", "part-of", "name"))


class InstallName(NamedTuple):
    namespace: str  # empty where a mark doesn't say
    name: str


def is_hook(item: Obj) -> bool:
    return "helm.sh/hook" in item.annotations


def release_of(item: Obj) -> InstallName | None:
    """The label that says Helm manages it proves nothing, since `helm template` prints that too."""
    annotations = item.annotations
    name = annotations.get(RELEASE_NAME)
    return InstallName(annotations.get(RELEASE_NAMESPACE, ""), name) if name else None


def came_together(one: Obj, other: Obj) -> bool:
    """By their release, or by a label that names a project."""
    if release_of(one) and release_of(one) == release_of(other):
        return True
    labels, other_labels = one.labels, other.labels
    return any(key in labels and labels[key] == other_labels.get(key) for key in _PROJECT_LABELS)


def olm_packages_of(item: Obj) -> list[InstallName]:
    labels = (key.removeprefix(_OLM_PACKAGE) for key in item.labels if key.startswith(_OLM_PACKAGE))
    return [InstallName(label.rpartition(".")[2], label.rpartition(".")[0]) for label in labels]


def installs_named_by(item: Obj) -> set[InstallName]:
    labels = item.labels
    installs = {InstallName("", labels[key]) for key in _NAMING_AN_INSTALL if key in labels}
    installs.update(olm_packages_of(item))
    if "olm.owner" in labels:
        installs.add(InstallName(labels.get("olm.owner.namespace", ""), labels["olm.owner"]))
    if release := release_of(item):
        installs.add(release)
    return installs


def has_declared_owner(workload: Obj) -> bool:
    """Whether it is an operand, or a part of an install that OLM, OLM v1 or KUDO has a record of."""
    return bool(workload.owner_uids) or has_engines_label(workload)


def has_engines_label(workload: Obj) -> bool:
    return not workload.labels.keys().isdisjoint(_OF_DECLARED_ENGINES)


def is_of_an_engine(crd_name: str) -> bool:
    """OLM and KUDO run as administrators, which ties them to no CRD."""
    return crd_name.endswith((".operators.coreos.com", ".olm.operatorframework.io", ".kudo.dev"))


def managing_tool(item: Obj) -> str:
    """The tool above its engine, which would undo a change that is made in the cluster."""
    marks = item.labels | item.annotations
    if "argocd.argoproj.io/tracking-id" in marks or "argocd.argoproj.io/instance" in marks:
        return "Argo CD"
    if any(key.endswith(".toolkit.fluxcd.io/name") for key in marks):
        return "Flux"
    if RELEASE_NAME in marks or marks.get("app.kubernetes.io/managed-by") == "Helm":
        return "Helm"
    return "Argo CD or a tool like it" if "app.kubernetes.io/instance" in marks else ""  # its label before 3.0


def applied_by(item: Obj) -> str:
    """The tool that applies it from Git by itself, and not as a part of a Helm release."""
    if "argocd.argoproj.io/tracking-id" in item.annotations:
        return "Argo CD"
    return "Flux" if "kustomize.toolkit.fluxcd.io/name" in item.labels else ""


def programs_of(workload: Obj) -> set[str]:
    """Its images, whatever their registries and versions, less the proxy that many operators run beside them."""
    images = (container.text("image") for container in workload.parts("spec.template.spec.containers"))
    return {re.split("[:@]", image.rpartition("/")[2])[0] for image in images if "rbac-proxy" not in image}


def claimed_by(item: Obj) -> str:
    """Who else says that it is theirs, in words. The labels that any manifest may carry don't count."""
    if release := release_of(item):
        return f"Helm release {release.name} in {release.namespace}"
    if packages := olm_packages_of(item):
        return f"OLM package {packages[0].name} in {packages[0].namespace}"
    if installs := installs_named_by(item):
        return f"the operator {min(installs).name}"
    if owners := item.parts("metadata.ownerReferences"):
        return f"{owners[0].kind} {owners[0].text('name')}"
    if (tool := managing_tool(item)) in ("Argo CD", "Flux"):
        return tool
    tool = "kapp" if "kapp.k14s.io/app" in item.labels else item.labels.get("app.kubernetes.io/managed-by", "")
    return "" if tool.lower() in ("helm", "kustomize", "kubectl") else tool  # these only render manifests


def version_of(workload: Obj) -> str:
    """Of the program that it runs."""
    images = (
        container.text("image").partition("@")[0].rpartition("/")[2]
        for container in workload.parts("spec.template.spec.containers")
    )
    candidates = [workload.labels.get("app.kubernetes.io/version", ""), *(image.partition(":")[2] for image in images)]
    return next((candidate.removeprefix("v") for candidate in candidates if parse_version(candidate)), "")
