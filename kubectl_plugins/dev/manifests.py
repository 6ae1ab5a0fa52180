"""What a project's own manifests say: its CRDs, and how it is deployed."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from kubectl_plugins.cluster.crds import converts_by_webhook
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, SERVICE, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, flattened
from kubectl_plugins.dev.charts import CHART_FOLDERS, operator_chart, render
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, parse_documents, read_documents
from kubectl_plugins.support.kustomizing import kustomize

_SUFFIXES = (".yaml", ".yml", ".json")
_CRD_FOLDERS = ("config/crd/bases", "config/crd", "config/crds/bases", "config/crds", "deploy/crds", "crds", "crd")
_MIXED_FOLDERS = ("config/manager", "deploy", "manifests", ".")  # these hold other files too, templates among them
_OTHER_FOLDERS = ("config/rbac", "config/webhook")
_KUSTOMIZATION = "config/default/kustomization.yaml"


@dataclass(frozen=True)
class ProjectManifests:
    crds: dict[str, Obj] = field(default_factory=dict)
    deployment: Obj = field(default_factory=Obj)
    source: str = ""  # the file of the Deployment
    kustomization: Obj = field(default_factory=Obj)  # what is yet to be applied to the names here
    objects: Sequence[Obj] = ()
    converted: Collection[str] = ()  # the CRDs that have a conversion webhook once they are deployed
    is_rendered: bool = False  # from config/default or a chart
    failure: str = ""  # why those could not be rendered, so that the plain files have to do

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
        pod = {
            "metadata.namespace": namespace,
            "metadata.name": self.deployed_name,
            "spec.serviceAccountName": self.account,
            "status.podIP": "127.0.0.1",
        }
        unknown = ["envFrom"] if self.container.get("envFrom") else []
        for variable in self.container.parts("env"):
            name, value = variable.text("name"), variable.get("value")
            if (about_its_pod := variable.text("valueFrom.fieldRef.fieldPath")) in pod:
                known[name] = pod[about_its_pod]
            elif variable.get("valueFrom"):
                unknown.append(name)
            elif value is None or isinstance(value, str):
                known[name] = expanded(value or "", known)
            else:
                raise FileError(self.source, f"the value of {name} is not text", fix="Put it in quotes.")
        return known, unknown


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """As the kubelet does it."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda named: variables.get(named[1], named[0]) if named[1] else "$", text)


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
    is_rendered |= relative.parts[0] in CHART_FOLDERS or "crd" in folder
    return relative.suffix in (*_SUFFIXES, ".tpl") and (is_rendered or folder in _MIXED_FOLDERS)


def fingerprint(root: Path) -> str:
    """Of all that `read_manifests` may read."""
    paths = [
        *(path for folder in ("config", *CHART_FOLDERS) for path in root.glob(f"{folder}/**/*")),
        *(path for folder in (*_crd_folders(root), *_MIXED_FOLDERS) for path in (root / folder).glob("*")),
    ]
    found = hashlib.sha256()
    for path in sorted(path for path in set(paths) if path.suffix in (*_SUFFIXES, ".env", ".tpl")):
        with contextlib.suppress(OSError):
            found.update(bytes(path) + path.read_bytes())
    return found.hexdigest()


def read_manifests(root: Path) -> ProjectManifests:
    """As config/default or the project's chart renders them. That takes long, so only when a file has changed."""
    return _read_manifests(root, fingerprint(root))


@lru_cache(maxsize=1)
def _read_manifests(root: Path, fingerprint: object) -> ProjectManifests:
    plain = _plain_manifests(root)
    try:
        if any(map(plain.kustomization.get, ("resources", "bases", "components"))):
            source = "config/default"
            documents = parse_documents(kustomize(root / source), source)
            objects = [Obj(document) for document in documents if isinstance(document, dict)]
        elif not plain.deployment and (chart := operator_chart(root)):
            source, objects = chart.relative_to(root).as_posix(), render(chart)
        else:
            return plain
    except Error as error:
        return replace(plain, failure=error.message)
    crds = {manifest.name: manifest for manifest in objects if manifest.kind == CRD.name}
    workloads = (each for each in objects if each.kind in (DEPLOYMENT.name, STATEFUL_SET.name) and main_container(each))
    deployment = min(
        workloads, key=lambda each: (not each.name.endswith(plain.deployment.name), len(each.name)), default=None
    )
    return ProjectManifests(
        plain.crds | {name: _without_conversion(crd) for name, crd in crds.items()},
        *((deployment, source, Obj()) if deployment else (plain.deployment, plain.source, plain.kustomization)),
        objects=[each for each in objects if not (deployment and _is_served_by_another(each, deployment, objects))],
        converted={name for name, crd in crds.items() if converts_by_webhook(crd)},
        is_rendered=True,
    )


def _is_served_by_another(configuration: Obj, deployment: Obj, objects: Sequence[Obj]) -> bool:
    """Whether it is of webhooks that have a Deployment of their own."""
    names = {webhook.text("clientConfig.service.name") for webhook in configuration.parts("webhooks")}
    selectors = [each.table("spec.selector") for each in objects if each.kind == SERVICE.name and each.name in names]
    serving = [
        each
        for each in objects
        if any(selector and selector.items() <= each.part("spec.template").labels.items() for selector in selectors)
    ]
    return bool(serving) and deployment not in serving


def crd_files(root: Path) -> list[Path]:
    """Those with a schema, and not the patches and kustomizations beside them."""
    paths = {path for folder in ("config", *_crd_folders(root)) for path in root.glob(f"{folder}/**/*.y*ml")}
    return [path for path in paths if path.is_file() and b"openAPIV3Schema" in path.read_bytes()]


def _crd_folders(root: Path) -> list[str]:
    """The usual ones, or else the first that is named for CRDs."""
    usual = [folder for folder in _CRD_FOLDERS if (root / folder).is_dir()]
    others = (path for path in sorted(root.glob("[!.]*/*crd*/")) if path.parent.name not in ("test", "tests", "vendor"))
    return usual or [path.relative_to(root).as_posix() for path in others if any(path.glob("*.yaml"))][:1]


def _plain_manifests(root: Path) -> ProjectManifests:
    found = list(_objects(root, (*_crd_folders(root), *_MIXED_FOLDERS, *_OTHER_FOLDERS)))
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
    return ProjectManifests(crds, *next(own, (Obj(), "")), _first(root / _KUSTOMIZATION), objects, converted)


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
