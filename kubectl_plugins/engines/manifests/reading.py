"""Reads the manifests of -f and -k."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.files import FileError, numbered_documents, read_text
from kubectl_plugins.support.kustomizing import kustomize

_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_BYTES = 64 * 2**20
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")


def read_manifests(paths: Sequence[str], kustomizations: Sequence[str]) -> list[Manifest]:
    if not all((*paths, *kustomizations)) or not (paths or kustomizations):
        raise InvalidRequest("the name of a file or folder is empty")
    texts = [
        ("standard input" if path == "-" else path, read_text(path, limit=_MOST_BYTES))
        for given in paths
        for path in _files(given)
    ]
    texts += ((f"kubectl kustomize {folder}", kustomize(folder)) for folder in kustomizations)
    manifests = [
        manifest
        for source, text in texts
        for line, document in numbered_documents(text, source, as_kubectl=True)
        for manifest in _manifests(document, f"{source}, line {line}")
    ]
    if not manifests:
        raise FileError(", ".join(source for source, _ in texts), "it holds no Kubernetes objects")
    return manifests


def _files(path: str) -> list[str]:
    """As in kubectl, a folder's own files and not those below it."""
    if path == "-" or not os.path.isdir(path):
        return [path]
    files = sorted(file for file in Path(path).iterdir() if file.suffix.lower() in _SUFFIXES and file.is_file())
    if any(file.stem.lower() == "kustomization" for file in files):
        raise FileError(path, "it has a kustomization", fix="Give it with -k.")
    if not (names := [str(file) for file in files if not file.name.startswith(".")]):
        raise FileError(path, f"it has no {', '.join(_SUFFIXES)} file", fix="Folders inside it are not read.")
    return names


def _manifests(document: Any, position: str) -> Iterator[Manifest]:
    item = Obj(document) if isinstance(document, dict) else Obj()
    if item.kind.endswith("List") and isinstance(item.get("items"), list):
        for number, element in enumerate(item["items"], 1):
            yield from _manifests(element, f"{position}, item {number}")
        return
    if not item:
        raise FileError(position, "it is not a Kubernetes object")
    if lacking := [path for path in ("apiVersion", "kind", "metadata.name") if not item.text(path)]:
        raise FileError(position, f"it has no {' and no '.join(lacking)} as text")
    if not isinstance(item.at("metadata.namespace"), str | None):
        raise FileError(position, "its namespace is not text", fix="Put it in quotes.")
    for part in ("labels", "annotations"):
        for key, value in item.part(f"metadata.{part}").items():
            if not isinstance(value, str | None):
                raise FileError(position, f"the value of {key} is not text", fix="Put it in quotes.")
    metadata = {key: value for key, value in item.part("metadata").items() if key not in _SET_BY_THE_SERVER}
    yield Manifest(_without_placeholders(Obj(item, metadata=metadata)), position)


def _without_placeholders(item: Obj) -> Obj:
    """Controllers fill these in, and each apply would empty them again."""
    item.pop("status", None)
    if item.get("aggregationRule") and not item.get("rules"):
        item.pop("rules", None)
    for holder in (
        item.get("spec"),
        item.at("spec.conversion.webhook.clientConfig"),
        *(webhook.get("clientConfig") for webhook in item.parts("webhooks")),
    ):
        if isinstance(holder, dict) and holder.get("caBundle") in ("", "Cg=="):
            del holder["caBundle"]
    return item


def placed(manifest: Manifest, kind: Kind, default_namespace: str) -> Manifest:
    metadata = {key: value for key, value in manifest.object.part("metadata").items() if key != "namespace"}
    if kind.namespaced:
        metadata["namespace"] = manifest.object.namespace or default_namespace
    return replace(manifest, object=Obj(manifest.object, metadata=metadata))
