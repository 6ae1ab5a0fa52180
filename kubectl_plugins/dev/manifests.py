"""What a project's own manifests say: its CRDs, and how it is deployed."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubectl_plugins.cluster.crds import converts_by_webhook
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, flattened
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, parse_documents, read_documents
from kubectl_plugins.support.kustomizing import kustomize

_SUFFIXES = (".yaml", ".yml", ".json")
_CRD_FOLDERS = ("config/crd/bases", "config/crd", "config/crds", "deploy/crds", "crds", "crd")
_MIXED_FOLDERS = ("config/manager", "deploy", "manifests", ".")  # these hold other files too, templates among them
_OTHER_FOLDERS = ("config/rbac", "config/webhook")
_KUSTOMIZATION = "config/default/kustomization.yaml"


@dataclass(frozen=True)
class Manifests:
    crds: dict[str, Obj] = field(default_factory=dict)
    deployment: Obj = field(default_factory=Obj)
    source: str = ""  # the file of the Deployment
    kustomization: Obj = field(default_factory=Obj)  # what is yet to be applied to the names here
    objects: Sequence[Obj] = ()
    converted: Collection[str] = ()  # the CRDs that have a conversion webhook once they are deployed
    is_rendered: bool = False  # from config/default

    def of_kind(self, *kinds: Kind) -> list[Obj]:
        return [manifest for manifest in self.objects if manifest.kind in (kind.name for kind in kinds)]

    @property
    def account(self) -> str:
        return self.deployment.text("spec.template.spec.serviceAccountName") or "default"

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
    ranked = sorted(
        containers, key=lambda container: (container.get("name") != default, "proxy" in container.text("name"))
    )
    return ranked[0] if ranked else Obj()


def may_be_manifest(relative: Path) -> bool:
    folder = relative.parent.as_posix()
    is_rendered = folder.startswith(("config/default", "config/crd", *_OTHER_FOLDERS))
    return relative.suffix in _SUFFIXES and (is_rendered or folder in (*_CRD_FOLDERS, *_MIXED_FOLDERS))


def fingerprint(root: Path) -> str:
    """Of all that `read_manifests` may read."""
    paths = [
        *root.glob("config/**/*"),
        *(path for folder in (*_CRD_FOLDERS, *_MIXED_FOLDERS) for path in (root / folder).glob("*")),
    ]
    found = hashlib.sha256()
    for path in sorted(path for path in set(paths) if path.suffix in (*_SUFFIXES, ".env")):
        with contextlib.suppress(OSError):
            found.update(bytes(path) + path.read_bytes())
    return found.hexdigest()


def read_manifests(root: Path, on_failure: Callable[[str], object] = lambda why: None) -> Manifests:
    """As config/default renders them. `on_failure` is told why the plain files have to do instead."""
    plain = _plain_manifests(root)
    if not any(map(plain.kustomization.get, ("resources", "bases", "components"))):
        return plain
    try:
        documents = parse_documents(kustomize(root / "config/default"), "config/default")
        objects = [Obj(document) for document in documents if isinstance(document, dict)]
    except Error as error:
        on_failure(error.message)
        return plain
    crds = {manifest.name: manifest for manifest in objects if manifest.kind == CRD.name}
    deployments = (manifest for manifest in objects if manifest.kind == DEPLOYMENT.name and main_container(manifest))
    deployment = min(
        deployments, key=lambda candidate: not candidate.name.endswith(plain.deployment.name), default=None
    )
    return Manifests(
        plain.crds | {name: _without_conversion(crd) for name, crd in crds.items()},
        *(
            (deployment, "config/default", Obj())
            if deployment
            else (plain.deployment, plain.source, plain.kustomization)
        ),
        objects=objects,
        converted={name for name, crd in crds.items() if converts_by_webhook(crd)},
        is_rendered=True,
    )


def _plain_manifests(root: Path) -> Manifests:
    found = list(_objects(root, (*_CRD_FOLDERS, *_MIXED_FOLDERS, *_OTHER_FOLDERS)))
    crds: dict[str, Obj] = {}
    deployments = []
    for path, manifest in found:
        if manifest.kind == CRD.name and manifest.at("spec.names"):  # not a kustomize patch
            crds.setdefault(manifest.name, manifest)
        elif manifest.kind == DEPLOYMENT.name and main_container(manifest):
            deployments.append((manifest, path.relative_to(root).as_posix()))
    # A Deployment that nothing marks as the operator's may be an example, and must not be mistaken for it.
    own = (
        (deployment, file)
        for deployment, file in deployments
        if re.search("manager|operator|controller", f"{deployment.name} {file}")
    )
    converted = {crd.name for crd in (*crds.values(), *_crd_patches(root)) if converts_by_webhook(crd)}
    objects = [manifest for _, manifest in found]
    return Manifests(crds, *next(own, (Obj(), "")), _first(root / _KUSTOMIZATION), objects, converted)


def _crd_patches(root: Path) -> list[Obj]:
    listed = _first(root / "config/crd/kustomization.yaml")
    paths = [*listed.texts("patchesStrategicMerge"), *(patch.text("path") for patch in listed.parts("patches"))]
    return [_first(root / "config/crd" / path) for path in paths]


def _first(path: Path) -> Obj:
    return next(documents_in(path), Obj()) if path.is_file() else Obj()


def _without_conversion(crd: Obj) -> Obj:
    return Obj(apply_merge_patch(crd, {"spec": {"conversion": None}}))


def _objects(root: Path, folders: Iterable[str]) -> Iterator[tuple[Path, Obj]]:
    for folder in folders:
        for path in sorted((root / folder).glob("[!.]*")):
            if path.suffix in _SUFFIXES and path.is_file():
                try:
                    yield from ((path, manifest) for manifest in list(documents_in(path)))
                except FileError:
                    if folder in _CRD_FOLDERS or folder.startswith("config/") or "crd" in path.name:
                        raise


def documents_in(path: Path) -> Iterator[Obj]:
    for document in read_documents(path):
        if isinstance(document, dict):
            yield from flattened([document])
