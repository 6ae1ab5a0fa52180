"""Reads the manifests of -f and -k."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.backups import is_backup
from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, items_of
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.files import FileError, count_values, numbered_documents, read_text
from kubectl_plugins.support.kustomizing import kustomize

_SUFFIXES = (".yaml", ".yml", ".json")
# For all files together. The largest operators' manifests have a fifteenth of that, or less.
_MOST_BYTES, _MOST_VALUES, _MOST_OBJECTS = 64 * 2**20, 2_000_000, 50_000
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")


def read_manifests(paths: Sequence[str], kustomizations: Sequence[str]) -> list[Manifest]:
    if not all((*paths, *kustomizations)) or not (paths or kustomizations):
        raise InvalidRequest("the name of a file or folder is empty")
    manifests: list[Manifest] = []
    sources, size, values = [], 0, 0
    for source, text in _texts(paths, kustomizations):
        sources.append(source)
        if (size := size + len(text)) > _MOST_BYTES:
            raise _too_much(source, f"{_MOST_BYTES // 2**20} MiB")
        if (values := values + count_values(text, source, _MOST_VALUES)) > _MOST_VALUES:
            raise _too_much(source, f"{_MOST_VALUES:,} keys and values")
        for line, document in numbered_documents(text, source, as_kubectl=True):
            manifests += _manifests(document, f"{source}, line {line}")
            if len(manifests) > _MOST_OBJECTS:
                raise _too_much(source, f"{_MOST_OBJECTS:,} objects")
    if not manifests:
        raise FileError(", ".join(sources), "it holds no Kubernetes objects")
    return manifests


def _texts(paths: Sequence[str], kustomizations: Sequence[str]) -> Iterator[tuple[str, str]]:
    for given in paths:
        for path in _files(given):
            text = read_text(path, limit=_MOST_BYTES)
            # A backup that lies among manifests would undo all that was done since.
            yield (
                "standard input" if path == "-" else path,
                "" if path != given and is_backup(Path(path), text) else text,
            )
    yield from ((f"kubectl kustomize {folder}", kustomize(folder)) for folder in kustomizations)


def _too_much(source: str, limit: str) -> FileError:
    return FileError(source, f"with it, the manifests pass the limit of {limit}", fix="Apply them in several parts.")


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
    if (elements := items_of(item)) is not None:
        for number, element in enumerate(elements, 1):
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
    # A key that is applied as stringData would stay when the file no longer has it.
    yield Manifest(with_stored_data(_without_placeholders(Obj(item, metadata=metadata))), position)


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
