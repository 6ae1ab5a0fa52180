"""Saves what a judge looked at, in a form that is fit to attach to a bug report."""

from __future__ import annotations

import gzip
import hmac
import io
import json
import re
import secrets
import tarfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kubectl_plugins.cluster.bundles.contents import OWN_KEY
from kubectl_plugins.cluster.crds import fields_lacking, is_built_in
from kubectl_plugins.cluster.dumps import FORMAT_VERSION, describe_probe, describe_query
from kubectl_plugins.cluster.gitops_kinds import is_of_gitops
from kubectl_plugins.cluster.kinds import CRD, SECRET
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj, apply_merge_patch
from kubectl_plugins.cluster.probes import ReadLog
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.trimming import trimmed, without_equal_schemas
from kubectl_plugins.support.durations import format_time
from kubectl_plugins.support.files import FileError, write_private
from kubectl_plugins.support.masking import masked, masked_object, without_credentials
from kubectl_plugins.support.yaml_writing import to_yaml

_PLAIN_VARIABLES = ("WATCH_NAMESPACE", "ENABLE_WEBHOOKS")  # verdicts depend on their values
_ENGINE_GROUPS = ("operators.coreos.com", "olm.operatorframework.io", "kudo.dev", "cert-manager.io")
_GITOPS_SETTINGS = [
    "values",
    "postBuild",
    "postRenderers",
    "patches",
    "helm",
    "kustomize",
    "plugin",
    "directory",
    "generators",
    "template",
    "info",
]
_NAMING_KEY = re.compile(
    "name|namespace|kind|group|apiGroup|apiVersion|optional|port|replicas|instances|paused?|suspend(ed)?"
    "|.*([sS]ecret|[cC]onfigMap|[cC]laim|[aA]ccount|[cC]lass)Name|.*[cC]lass"
)
_KEYS = ("f:data", "f:stringData", "f:binaryData")
_PROBE_FAILURE = re.compile(r"(Liveness|Readiness|Startup) probe (failed|errored): ")
_EVENTS_WITH_OUTPUT = ("Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook")
_HEAD = 2048  # in bytes, with room for the header of an archive
_SHORTEST_VALUE_TO_SEEK = 6  # in messages; shorter ones would match ordinary words


class Extras(NamedTuple):
    """What --with-logs adds to a dump."""

    shown: str  # all that the report says of what is in trouble. A value that it quotes is no longer private
    troubled: Collection[tuple[str, str, str]]  # the kind, namespace and name of each resource whose spec stays


def write_dump(path: Path, dump: Mapping[str, Any]) -> None:
    is_archive = path.name.endswith((".tar.gz", ".tgz"))
    if path.is_file() and path.stat().st_size and not _is_a_dump(path, is_archive):
        raise FileError(path, "it exists, and is not a dump", fix="Give the dump another name.")
    if not is_archive:
        write_private(path, json.dumps(dump, indent=1) if path.suffix == ".json" else to_yaml(dump))
        return
    data, packed, entry = json.dumps(dump, indent=1).encode(), io.BytesIO(), tarfile.TarInfo("dump.json")
    entry.size, entry.mode = len(data), 0o600
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(data))
    write_private(path, packed.getvalue())


def _is_a_dump(path: Path, is_archive: bool) -> bool:
    try:
        with gzip.open(path) if is_archive else path.open("rb") as file:
            head = file.read(_HEAD)
    except (OSError, EOFError, zlib.error):
        return False
    return OWN_KEY.encode() in head and b"formatVersion" in head


def dump_of(
    snapshot: Snapshot,
    namespace: str,
    now: float,
    question: Mapping[str, Any] | None = None,
    extras: Extras | None = None,
) -> dict[str, Any]:
    asked = snapshot.asked.items()
    lists = {query: listing for query, listing in asked if not query.probe and (extras or query.kind != SECRET)}
    objects: dict[tuple[str, str, str, str], Obj] = {}
    for query, listing in sorted(lists.items(), key=lambda asked: (not asked[0].metadata_only, asked[0].with_managers)):
        for item in listing:  # whole bodies come last, and so replace metadata
            objects[query.kind.group, item.kind, item.namespace, item.name] = (
                _with_brief_managers(item) if query.with_managers else item
            )
    troubled = extras.troubled if extras else ()
    shared = (
        item if key[1:] in troubled and not is_of_gitops(*key[:2]) else _fit_to_share(key[0], item)
        for key, item in objects.items()
    )
    probes = [(query.probe, listing) for query, listing in asked if query.probe]
    live = {item.name: item for item in objects.values() if item.kind == CRD.name and item.is_whole}
    of_charts = (crd for _, listing in probes for answer in listing for crd in answer.parts("crds"))
    differing = {crd.name for crd in of_charts if crd.name in live and fields_lacking(live[crd.name], crd)}
    probes = [(probe, without_equal_schemas(listing, differing)) for probe, listing in probes]
    kept, masker = list(trimmed(list(shared), differing)), _Masker(extras.shown if extras else "")
    masker.mask(kept)  # a first pass learns the values, which messages may quote
    about = {
        "formatVersion": FORMAT_VERSION,
        "context": snapshot.origin.context,
        "namespace": namespace,
        "takenAt": format_time(now),
        **({"question": dict(question)} if question else {}),
        "queries": [describe_query(query, listing.gap) for query, listing in lists.items()],
        "probes": [describe_probe(probe, listing) for probe, listing in probes if not probe.is_private],
    }
    about = masked_object(about)
    logs = ((probe, listing) for probe, listing in probes if extras and isinstance(probe, ReadLog))
    about["probes"] += (describe_probe(probe, masker.mask_log(listing)) for probe, listing in logs)
    items = [_without_credentials(item) for item in masker.mask(kept)]
    return {"apiVersion": "v1", "kind": "List", OWN_KEY: about, "items": items}


def _without_credentials(item: dict[str, Any]) -> Any:
    """What is left out above is only what verdicts can do without. A schema and labels hold names, and no values."""
    as_they_are = {"metadata": {"labels": Obj(item).at("metadata.labels")}}
    if item.get("kind") == CRD.name:
        as_they_are["spec"] = {"versions": Obj(item).at("spec.versions")}
    return apply_merge_patch(masked_object(item), as_they_are)


def _with_brief_managers(item: Obj) -> Obj:
    """Who wrote the spec, the status and each key of its data, and when. Further down, managedFields quote values."""
    entries: list[dict[str, Any]] = [
        entry | {"fieldsV1": {key: part if key in _KEYS else {} for key, part in entry.part("fieldsV1").items()}}
        for entry in item.parts("metadata.managedFields")
    ]
    return Obj(item, metadata=item.part("metadata") | {"managedFields": entries})


def _fit_to_share(group: str, item: Obj) -> Obj:
    if is_of_gitops(group, item.kind):
        return Obj(_without_settings(item))
    return item if is_built_in(group) or group.endswith(_ENGINE_GROUPS) else _without_spec(item)


def _without_settings(node: Any) -> Any:
    """Argo CD repeats them in several places of its status."""
    if isinstance(node, dict):
        return {key: _without_settings(value) for key, value in node.items() if key not in _GITOPS_SETTINGS}
    if isinstance(node, list):
        return list(map(_without_settings, node))
    return without_credentials(node) if isinstance(node, str) and " " not in node else node


def _without_spec(resource: Obj) -> Obj:
    """Any field of an operator's resource can hold a password. Only what a verdict goes by stays."""
    kept = Obj({key: resource[key] for key in ("apiVersion", "kind", "metadata", "status") if key in resource})
    return Obj(kept, spec=spec) if "spec" in resource and (spec := _names_in(resource["spec"], "")) else kept


def _names_in(node: Any, key: str) -> Any:
    """Its references, selectors, counts of replicas and pauses. None where there are none."""
    if key.endswith("Selector"):
        return node
    if isinstance(node, dict):
        kept = {name: value for name, child in node.items() if (value := _names_in(child, name)) is not None}
        return kept or None
    if isinstance(node, list):
        return [value for item in node if (value := _names_in(item, key)) is not None] or None
    return node if _NAMING_KEY.fullmatch(key) else None


class _Masker:
    """Equal values get equal masks, so the verdict stays the same. The key is thrown away, so none can be guessed."""

    def __init__(self, shown: str) -> None:
        self._shown = shown
        self._key = secrets.token_bytes(32)
        self._masks: dict[str, str] = {}

    def mask(self, node: Any, key: str = "") -> Any:
        if isinstance(node, list):
            return [self.mask(item, key) for item in node]
        if isinstance(node, dict):
            return {
                name: self._hide(value)
                if _is_private(node, key, name) and not self._is_shown(key, value)
                else self.mask(value, name)
                for name, value in node.items()
                if name != LAST_APPLIED
            }
        if isinstance(node, str) and node.lstrip().startswith(("{", "[")):  # such as a plan's manifests
            try:
                embedded = json.loads(node)
            except (ValueError, RecursionError):
                return node
            masked = self.mask(embedded)
            return node if masked == embedded else json.dumps(masked)
        if isinstance(node, str) and key in ("command", "args") and " " in node:  # a script
            return self._hide(node)
        return self._without_hidden(node) if isinstance(node, str) and key == "message" else node

    def mask_log(self, lines: Listing) -> Listing:
        """As one text, since a key takes many lines."""
        texts = masked(self._without_hidden("\n".join(line.text("text") for line in lines))).split("\n")
        return replace(lines, items=tuple(Obj(line, text=text) for line, text in zip(lines, texts, strict=False)))

    def _is_shown(self, parent: str, value: Any) -> bool:
        if not (self._shown and isinstance(value, str)):
            return False
        return (parent == "env" and value.lower() in ("true", "false")) or value.strip() in self._shown

    def _without_hidden(self, text: str) -> str:
        for value, mask in self._masks.items():
            text = (
                text.replace(value, mask)
                if len(value) >= _SHORTEST_VALUE_TO_SEEK and value not in self._shown
                else text
            )
        return text

    def _hide(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._hide(item) for name, item in value.items()}
        if value in ("", None):
            return value
        if failure := _PROBE_FAILURE.match(str(value)):  # which probe it was decides the cause
            return failure[0] + self._hide(value[failure.end() :])
        digest = hmac.new(self._key, str(value).encode(errors="replace"), "sha256").hexdigest()
        return self._masks.setdefault(str(value), f"masked-{digest[:10]}")


def _is_private(node: dict[str, Any], parent: str, name: str) -> bool:
    if node.get("kind") in ("Secret", "ConfigMap"):  # or a plan's step that creates one
        return name in ("data", "stringData", "binaryData", "manifest")
    if parent == "parameters":  # a map of values, or one of a list of definitions
        return name == "default" if "name" in node and "required" in node else True
    if parent in ("env", "httpHeaders") and name == "value":
        return node.get("name") not in _PLAIN_VARIABLES
    return name == "templates" or (name == "message" and (parent == "terminated" or _quotes_a_probe(node)))


def _quotes_a_probe(event: dict[str, Any]) -> bool:
    """Such an Event ends with what a container's probe or hook printed."""
    return event.get("kind") == "Event" and event.get("reason") in _EVENTS_WITH_OUTPUT
