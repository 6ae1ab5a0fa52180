"""What a project's own manifests say: its CRDs, and how it is deployed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.files import FileError, read_documents

_SUFFIXES = (".yaml", ".yml", ".json")
_CRD_FOLDERS = ("config/crd/bases", "config/crd", "config/crds", "deploy/crds", "crds", "crd")
_MIXED_FOLDERS = ("config/manager", "deploy", "manifests", ".")  # these hold other files too, templates among them
_KUSTOMIZATION = "config/default/kustomization.yaml"


@dataclass(frozen=True)
class Manifests:
    crds: dict[str, Obj] = field(default_factory=dict)
    deployment: Obj = field(default_factory=Obj)
    source: str = ""  # the file of the Deployment
    kustomization: Obj = field(default_factory=Obj)

    @property
    def container(self) -> Obj:
        return main_container(self.deployment)

    @property
    def deployed_name(self) -> str:
        affixes = self.kustomization.text("namePrefix"), self.kustomization.text("nameSuffix")
        return self.deployment.name.join(affixes) if self.deployment else ""

    @property
    def deployed_namespace(self) -> str:
        return self.kustomization.text("namespace") or self.deployment.namespace

    def environment(self, namespace: str) -> tuple[dict[str, str], list[str]]:
        """The container's variables, as far as they can be known here, and the names of the others."""
        known: dict[str, str] = {}
        unknown = ["envFrom"] if self.container.get("envFrom") else []
        for variable in self.container.parts("env"):
            name, value = variable.text("name"), variable.get("value")
            if variable.text("valueFrom.fieldRef.fieldPath") == "metadata.namespace":
                known[name] = namespace
            elif variable.get("valueFrom"):
                unknown.append(name)
            elif value is None or isinstance(value, str):
                known[name] = re.sub(r"\$\$|\$\((\w+)\)", lambda ref: _resolve(ref, known), value or "")
            else:
                raise FileError(self.source, f"the value of {name} is not text", fix="Put it in quotes.")
        return known, unknown


def _resolve(reference: re.Match[str], known: dict[str, str]) -> str:
    return known.get(reference[1], reference[0]) if reference[1] else "$"


def main_container(deployment: Obj) -> Obj:
    containers = deployment.parts("spec.template.spec.containers")
    default = deployment.part("spec.template").annotations.get("kubectl.kubernetes.io/default-container", "manager")
    ranked = sorted(containers, key=lambda each: (each.get("name") != default, "proxy" in each.text("name")))
    return ranked[0] if ranked else Obj()


def may_be_manifest(relative: Path) -> bool:
    return relative.suffix in _SUFFIXES and relative.parent.as_posix() in (*_CRD_FOLDERS, *_MIXED_FOLDERS)


def read_manifests(root: Path) -> Manifests:
    crds: dict[str, Obj] = {}
    deployments = []
    for path, manifest in _objects(root, (*_CRD_FOLDERS, *_MIXED_FOLDERS)):
        if manifest.kind == "CustomResourceDefinition" and manifest.at("spec.names"):  # not a kustomize patch
            crds.setdefault(manifest.name, manifest)
        elif manifest.kind == "Deployment" and main_container(manifest):
            deployments.append((manifest, path.relative_to(root).as_posix()))
    # A Deployment that nothing marks as the operator's may be an example, and must not be mistaken for it.
    own = (each for each in deployments if re.search("manager|operator|controller", f"{each[0].name} {each[1]}"))
    kustomization = next(_documents(root / _KUSTOMIZATION), Obj()) if (root / _KUSTOMIZATION).is_file() else Obj()
    return Manifests(crds, *next(own, (Obj(), "")), kustomization)


def _objects(root: Path, folders: Iterable[str]) -> Iterator[tuple[Path, Obj]]:
    for folder in folders:
        for path in sorted((root / folder).glob("[!.]*")):
            if path.suffix in _SUFFIXES and path.is_file():
                try:
                    yield from ((path, manifest) for manifest in list(_documents(path)))
                except FileError:
                    if folder in _CRD_FOLDERS or folder == "config/manager" or "crd" in path.name:
                        raise


def _documents(path: Path) -> Iterator[Obj]:
    for document in read_documents(path):
        if isinstance(document, dict):
            yield from Obj(document).parts("items") if document.get("kind") == "List" else [Obj(document)]
