"""One revision of a release, reduced at once to what holds none of its values."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from kubectl_plugins.cluster.cache import CacheKey
from kubectl_plugins.cluster.helm_records import decode_release, number_of
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, ROLE, SECRET, VOLUME, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, flattened
from kubectl_plugins.cluster.probes import refused
from kubectl_plugins.cluster.queries import Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP
from kubectl_plugins.support.files import FileError, decode, parse_documents
from kubectl_plugins.support.masking import without_values
from kubectl_plugins.support.yaml_writing import to_yaml

_SPEC = re.compile(r"(?s)\nspec:\n.*?(?=\n[^\s#]|\Z)")


@dataclass(frozen=True, kw_only=True)
class ReadRelease(Probe):
    """The answer has its `status`, `description`, `chart`, `objects`, `crds`, `rbac` and hooks."""

    kind = Kind("v1", "ReleaseRecord", "secrets")
    is_constant = True
    is_read = True

    release: str
    revision: int
    state: str  # of the Secret, as a CacheKey has it

    @property
    def cache_key(self) -> CacheKey | None:
        is_cached = self.state and not self.is_private
        return CacheKey(f"{self.kind.name}/{self.namespace}/{self.release}", self.state) if is_cached else None

    def request(self) -> tuple[str, Any]:
        labels = f"owner=helm,name={self.release},version={self.revision}"
        return f"{SECRET.path(self.namespace)}?{urlencode({'labelSelector': labels})}", None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        return Listing(tuple(_digest(secret.text("data.release")) for secret in reply.document.parts("items")))

    def to_dict(self) -> dict[str, Any]:
        """A dump has no Secrets to tell the revision by."""
        return {"kind": self.kind.name, "namespace": self.namespace, "release": self.release}


@dataclass(frozen=True, kw_only=True)
class ReadHistory(ReadRelease):
    """The same, for every revision that Helm still has."""

    revision: int = 0
    state: str = ""

    def request(self) -> tuple[str, Any]:
        return f"{SECRET.path(self.namespace)}?{urlencode({'labelSelector': f'owner=helm,name={self.release}'})}", None


@dataclass(frozen=True, kw_only=True)
class ReadWhole(ReadRelease):
    """The answer is the record itself, values and all."""

    is_private = True

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        return Listing(tuple(decode_release(secret.text("data.release")) for secret in reply.document.parts("items")))

    def to_dict(self) -> dict[str, Any]:
        return Probe.to_dict(self)


def read_record(snapshot: Snapshot, namespace: str, name: str, revision: Obj) -> Listing:
    state = CacheKey.of(revision).state if revision else ""
    return snapshot.probe(ReadRelease(namespace=namespace, release=name, revision=number_of(revision), state=state))


def read_whole(snapshot: Snapshot, namespace: str, name: str, revision: Obj) -> Listing:
    return snapshot.probe(
        ReadWhole(namespace=namespace, release=name, revision=number_of(revision), state=revision.resource_version)
    )


def _digest(encoded: str) -> Obj:
    release = decode_release(encoded)
    try:
        objects = _without_schemas(release.text("manifest"))
        files = (file for file in release.parts("chart.files") if is_crd_file(file.text("name")))
        crds = [crd for file in files for crd in crds_in(decode(base64.b64decode(file.text("data")), ""), "")]
    except (FileError, ValueError):
        release = Obj()
    if not release:
        return Obj(damaged=True)
    failed = (hook for hook in release.parts("hooks") if hook.text("last_run.phase") == "Failed")
    deleting = (hook for hook in release.parts("hooks") if {"pre-delete", "post-delete"} & set(hook.texts("events")))
    return Obj(
        revision=release.number("version"),
        status=release.text("info.status"),
        isServerSide=release.get("apply_method") == "ssa",
        description=without_values(release.text("info.description"), release.part("config")),
        chart={key: release.text(f"chart.metadata.{key}") for key in ("name", "version", "appVersion")},
        objects=[_reference(item) for item in objects],
        failedHooks=[{"kind": hook.kind, "name": hook.text("name")} for hook in failed],
        deleteHooks=[{"kind": hook.kind, "name": hook.text("name")} for hook in deleting],
        crds=crds,
        rbac=[_rbac_part(item) for item in objects if item.text("apiVersion") == ROLE.api_version],
    )


def _without_schemas(manifest: str) -> list[Obj]:
    """The specs of its CRDs can be megabytes, which take seconds to parse."""
    documents = manifest.split("\n---\n")
    lean = (_SPEC.sub("", text) if _is_a_crd(text) else text for text in documents)
    try:
        return objects_in("\n---\n".join(lean), "the release")
    except FileError:  # such as for an anchor in there
        return objects_in(manifest, "the release")


def is_crd_file(path: str) -> bool:
    return path.startswith("crds/") and path.endswith((".yaml", ".yml", ".json"))


def objects_in(text: str, source: str) -> list[Obj]:
    """Helm takes a key that appears twice, and so real charts have some."""
    try:
        parts = (
            (_parsed_crd if _is_a_crd(part) else _parsed)(part, source="") for part in re.split(r"(?m)^---\n", text)
        )
        documents = [document for part in parts for document in part]
    except FileError:  # for the line that it is in
        documents = _parsed(text, source)
    return [item if item == whole else _in_list(item, whole) for whole in documents for item in flattened([whole])]


def _parsed(text: str, source: str) -> list[Obj]:
    return [Obj(item) for item in parse_documents(text, source, repeats_allowed=True) if isinstance(item, dict)]


_parsed_crd = lru_cache(maxsize=256)(_parsed)  # they take seconds, and two revisions have most in common


def _is_a_crd(document: str) -> bool:
    return f"\nkind: {CRD.name}\n" in document and "\n---" not in document


def _in_list(item: Obj, document: Obj) -> Obj:
    """Helm looks for the mark to keep something on the document, and not on its items."""
    return Obj(apply_merge_patch(item, {"metadata": {"annotations": {KEEP: document.annotations.get(KEEP)}}}))


def identity(item: Obj, namespace: str) -> tuple[str, ...]:
    """Of an object in the manifest of a release in that namespace."""
    place = "" if item.kind in (CRD.name, NAMESPACE.name, VOLUME.name) else item.namespace or namespace
    return item.text("apiVersion").rpartition("/")[0], item.kind, place, item.name


def crds_in(text: str, source: str) -> list[Obj]:
    return [item for item in objects_in(text, source) if item.kind == CRD.name]


def is_marked_to_keep(item: Obj) -> bool:
    """For an uninstall. `item` is of a manifest, or of a record's outline."""
    return bool(item.get("kept")) or item.annotations.get(KEEP, "").strip().lower() == "keep"


def as_hook(item: Obj) -> Obj:
    """As a record has it."""
    events, policies = (
        [word.strip().lower() for word in item.annotations.get(key, "").split(",") if word]
        for key in ("helm.sh/hook", "helm.sh/hook-delete-policy")
    )
    return Obj(kind=item.kind, manifest=to_yaml(item), events=events, delete_policies=policies)


def _reference(item: Obj) -> Obj:
    return Obj(
        apiVersion=item.text("apiVersion"),
        kind=item.kind,
        metadata={"name": item.name, "namespace": item.namespace},
        kept=is_marked_to_keep(item),
    )


def _rbac_part(item: Obj) -> Obj:
    return Obj(_reference(item), **{key: item[key] for key in ("rules", "roleRef", "subjects") if key in item})
