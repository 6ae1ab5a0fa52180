"""Keeps the cluster's CRDs like the project's, or says that they aren't. It never deletes one."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.errors import ApiError, Error

_ESTABLISH_SECONDS = 30.0
_DATA = ("default", "example", "enum")  # in a schema, these hold the user's values, where even false and "" count


def differs(wanted: Obj, live: Obj) -> bool:
    """Conversion is left out: kustomize patches it in at deployment, so the source never shows it."""
    same_versions = _stored(wanted.at("spec.versions")) == _stored(live.at("spec.versions"))
    return not (same_versions and contains(live.get("spec"), _owned(wanted, "names", "scope")))


def _owned(crd: Obj, *keys: str) -> dict[str, Any]:
    return {key: crd.at(f"spec.{key}") for key in keys}


def _stored(node: Any, key: str = "") -> Any:
    """A part of a CRD without the empty values that the server doesn't store."""
    if key in _DATA:
        return node
    if isinstance(node, list):
        return [_stored(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {name: _stored(value, name) for name, value in node.items() if not _is_omitted(name, value)}


def _is_omitted(key: str, value: Any) -> bool:
    if key in _DATA:
        return value is None
    return value is False or value in (None, "", []) or (key in ("properties", "priority") and not value)


def discover(cluster: Cluster, api_version: str, name: str) -> Kind | None:
    """None if the server doesn't serve this kind."""
    with contextlib.suppress(ApiError):
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        for served in cluster.request("GET", path).parts("resources"):
            if served.kind == name and "/" not in served.text("name"):
                return Kind(api_version, name, served.text("name"), bool(served.get("namespaced")))
    return None


class CrdKeeper:
    def __init__(self, cluster: Cluster, say: Narrator, *, apply: bool) -> None:
        self._cluster = cluster
        self._say = say
        self._apply = apply
        self._settled: dict[str, Obj] = {}

    def update(self, crds: Mapping[str, Obj]) -> None:
        for name, wanted in crds.items():
            if self._settled.get(name) != wanted:
                try:
                    self._settle(wanted)
                except ApiError as error:
                    if self._apply:
                        raise Error(f"CRD {name} could not be applied: {error.message}", fix=error.fix) from None
                    self._say.warning(f"not checked: whether CRD {name} is like the cluster's ({error.reason})")
                self._settled[name] = wanted

    def _settle(self, wanted: Obj) -> None:
        if (version := wanted.text("apiVersion")) != CRD.api_version:
            self._say.warning(f"CRD {wanted.name} is left out: it is {version}", f"Convert it to {CRD.api_version}.")
            return
        live = self._cluster.get(CRD, wanted.name)
        if live and not differs(wanted, live):
            return
        if not self._apply:
            state = "differs from the one" if live else "is not installed"
            message = f"CRD {wanted.name} {state} in context {self._cluster.context}"
            self._say.warning(message, "Add --apply-crds to apply the project's.")
            return
        writer = Writer(self._cluster)
        if live:
            writer.patch(CRD, live, {"spec": _owned(wanted, "names", "scope", "versions")})
        else:
            metadata = {"name": wanted.name, "labels": wanted.labels, "annotations": wanted.annotations}
            writer.create(CRD, {"metadata": metadata, "spec": wanted["spec"]})
        self._await_established(wanted.name)
        self._say.success(f"CRD {wanted.name} {'updated' if live else 'installed'}")

    def _await_established(self, name: str) -> None:
        deadline = time.monotonic() + _ESTABLISH_SECONDS
        while not self._is_served(live := self._cluster.get(CRD, name)):
            refusal = live.condition("NamesAccepted", "False").text("message")
            if refusal or time.monotonic() > deadline:
                raise Error(f"CRD {name} is not served: {refusal or 'the server did not establish it in time'}")
            time.sleep(0.05)

    def _is_served(self, crd: Obj) -> bool:
        """Discovery, which an operator asks first, lags a moment behind the condition."""
        group, kind = crd.text("spec.group"), crd.text("spec.names.kind")
        versions = (version.text("name") for version in crd.parts("spec.versions") if version.get("served"))
        established = bool(crd.condition("Established", "True"))
        return established and all(discover(self._cluster, f"{group}/{version}", kind) for version in versions)
